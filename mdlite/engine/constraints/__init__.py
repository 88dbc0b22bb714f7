"""Rigid waters, fixed distances and frozen atoms."""
