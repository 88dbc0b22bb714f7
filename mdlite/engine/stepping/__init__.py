"""The host's side of a run: batches of steps, recovery from those that fail, and saving."""
