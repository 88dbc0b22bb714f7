"""The sources of force, each one object behind `interface.Force`."""
