"""Measure ns/day and µs/step."""
