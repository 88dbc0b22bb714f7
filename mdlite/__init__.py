"""mdlite: fast molecular dynamics from GROMACS files."""

__version__ = "0.1.0"
