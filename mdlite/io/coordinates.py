"""The coordinate files that go with a topology."""

from pathlib import Path

from mdlite.io.g96 import read_g96
from mdlite.io.gro import Configuration, read_gro
from mdlite.io.pdb import read_pdb_configuration

GROMACS_SUFFIXES = ".gro", ".g96"  # these hold no elements or bonds, so no other reader takes them


def read_configuration(path: Path) -> Configuration:
    """By the file's suffix. Any but .pdb and .g96 stands for .gro."""
    return {".pdb": read_pdb_configuration, ".g96": read_g96}.get(path.suffix.lower(), read_gro)(path)
