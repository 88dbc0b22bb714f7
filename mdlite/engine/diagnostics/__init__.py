"""Checks before and during a run, and the words that explain a run or its failure."""
