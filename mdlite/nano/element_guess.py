"""Guess the elements of a System, which a GROMACS topology does not keep."""

import re

import numpy as np

from mdlite.nano.elements import MASSES, element_of
from mdlite.system import System

SAME_MASS = 0.011  # u: force fields round the atomic weights, and CH2 is 0.02 from nitrogen


def elements_of(system: System) -> np.ndarray:
    """(N,) symbols: its own, or else guessed. A virtual site has an empty one."""
    if system.elements is not None:
        return system.elements
    atoms = list(zip(system.atom_names.tolist(), system.masses.tolist()))
    guesses = {atom: _guess(*atom) for atom in set(atoms)}
    return np.array([guesses[atom] for atom in atoms], str)


def element_by_name(name: str, residue_name: str) -> str:
    """Where no mass is known. CA is carbon unless it is an ion, which is named as its residue is; Ca is calcium."""
    letters = "".join(re.findall("[A-Za-z]+", name)[:1])
    whole = element_of(letters) if letters in MASSES or name == residue_name else None
    return whole or element_of(letters[:1]) or ""


def _guess(name: str, mass: float) -> str:
    """By the mass. For a united atom, or with mass moved to the hydrogens, by the name's first letter."""
    nearest = min(MASSES, key=lambda symbol: abs(MASSES[symbol] - mass))
    if abs(MASSES[nearest] - mass) < SAME_MASS:
        return nearest
    initial = name.lstrip("0123456789")[:1].upper()
    return initial if mass and initial in MASSES else ""
