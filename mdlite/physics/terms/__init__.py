"""Bonded terms. Each is a function that gives only the energy; the engine derives the forces and the virial.

To add one, decorate its formula with `term`, and list its instances in `System.terms` under the formula's name.
"""

from mdlite.physics.terms import angles, bonds, cmap, dihedrals, internal_restraints, pairs, restraints, uff
from mdlite.physics.terms.registry import TERMS, Term, term

__all__ = [
    "TERMS",
    "Term",
    "angles",
    "bonds",
    "cmap",
    "dihedrals",
    "internal_restraints",
    "pairs",
    "restraints",
    "term",
    "uff",
]
