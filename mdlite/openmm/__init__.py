"""OpenMM's systems as they are, and a system that is ready to run from a PDB file. Needs the `openmm` extra."""

from importlib.util import find_spec

from mdlite.errors import InputError

if not find_spec("openmm"):
    raise InputError('this needs OpenMM, which is not installed. Run: pip install "mdlite[openmm]"')

from mdlite.openmm.conversion import from_openmm
from mdlite.openmm.preparation import prepare

__all__ = ["from_openmm", "prepare"]
