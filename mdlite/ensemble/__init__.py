"""Many replicas: independent seeds, temperatures or free-energy windows, with or without exchange."""
