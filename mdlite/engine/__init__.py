"""From a system and settings to a plan of launches, and from the plan to batches of steps."""
