"""A run's files: outputs, backups, the lock, checkpoints, and the loop that writes them."""
