"""Checks that a user's own device gives the right physics."""
