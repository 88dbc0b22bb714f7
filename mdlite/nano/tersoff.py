"""Give a structure the Tersoff potential, alone or with Lennard-Jones between its parts."""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from mdlite.errors import InputError
from mdlite.nano.elements import OUTER_ELECTRONS
from mdlite.nano.structure import Structure
from mdlite.physics.many_body import potential_of
from mdlite.physics.tersoff import ELEMENTS, Tersoff
from mdlite.system import ManyBody, System

# UFF's (Rappe et al. 1992), as in ELEMENTS: the distance of the minimum in nm, and its depth in kJ/mol.
_DISTANCES, _DEPTHS = np.array([0.3851, 0.4295]), 4.184 * np.array([0.105, 0.402])
MOST_PARTS = 1000  # the table of types grows with their square


def apply_tersoff(structure: Structure, system: System) -> tuple[System, list[str]]:
    for atom in np.flatnonzero(~np.isin(structure.elements, ELEMENTS))[:1]:
        element = structure.elements[atom]
        if set(structure.elements.tolist()) <= OUTER_ELECTRONS.keys():
            remedy = "Build it with passivate=False, or use uff." if element == "H" else "Use uff."
        else:
            remedy = "No built-in force field has all these elements: give a topology with --top."
        raise InputError(f"atom {atom + 1} is {element}, and Tersoff knows only {' and '.join(ELEMENTS)}. {remedy}")
    notes = ["Tersoff's potential (Phys. Rev. B 39, 5566, 1989). Its short cut-off inflates breaking forces."]
    system = replace(system, many_body=ManyBody(Tersoff.name, structure.elements.copy()))
    potential_of(system)  # refuses a cell that is too small
    return system, notes


def apply_tersoff_with_lennard_jones(structure: Structure, system: System) -> tuple[System, list[str]]:
    """A structure of one part, such as a file gives, is split into the pieces that its bonds hold together."""
    system, notes = apply_tersoff(structure, system)
    parts, count = structure.parts, len(structure)
    if not np.ptp(parts):
        bonds = coo_matrix((np.ones(len(structure.bonds)), structure.bonds.T), (count, count))
        parts = connected_components(bonds, directed=False)[1]
    if (found := len(np.unique(parts))) > MOST_PARTS:
        raise InputError(f"there are {found} parts, and tersoff-lj takes {MOST_PARTS}. Use tersoff, or fewer parts.")
    kinds, types = np.unique(2 * parts + (structure.elements == ELEMENTS[1]), return_inverse=True)
    part, element = np.divmod(kinds, 2)
    depth = np.sqrt(np.outer(_DEPTHS[element], _DEPTHS[element])) * (part[:, None] != part)
    sixth = np.outer(_DISTANCES[element], _DISTANCES[element]) ** 3
    notes.append(f"UFF's Lennard-Jones acts between the {found} parts." if found > 1 else "There is only one part.")
    return replace(system, atom_types=types.astype(np.int32), c6=2 * depth * sixth, c12=depth * sixth**2), notes
