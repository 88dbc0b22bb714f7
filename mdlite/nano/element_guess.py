"""The elements of a System, which a GROMACS topology does not keep."""

import numpy as np

from mdlite.nano.elements import MASSES
from mdlite.system import System

SAME_MASS = 0.011  # u: force fields round the atomic weights, and CH2 is 0.02 from nitrogen


def elements_of(system: System) -> np.ndarray:
    """(N,) symbols: its own, or else guessed. A virtual site has an empty one."""
    if system.elements is not None:
        return system.elements
    atoms = list(zip(system.atom_names.tolist(), system.masses.tolist()))
    guesses = {atom: _guess(*atom) for atom in set(atoms)}
    return np.array([guesses[atom] for atom in atoms], str)


def _guess(name: str, mass: float) -> str:
    """By the mass. For a united atom, or with mass moved to the hydrogens, by the name's first letter."""
    nearest = min(MASSES, key=lambda symbol: abs(MASSES[symbol] - mass))
    if abs(MASSES[nearest] - mass) < SAME_MASS:
        return nearest
    initial = name.lstrip("0123456789")[:1].upper()
    return initial if mass and initial in MASSES else ""
