"""Build structures that come with no topology, and give them a force field. Lengths are in nm."""

from mdlite.nano.structure import Structure

__all__ = ["Structure"]
