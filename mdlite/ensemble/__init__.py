"""Many replicas: independent seeds, or temperature replica exchange."""
