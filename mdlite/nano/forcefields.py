"""From a Structure to a System and its Settings."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mdlite.errors import InputError
from mdlite.io.defaults import fitting_cutoff, without_mesh
from mdlite.io.text import suggest
from mdlite.nano.rigid_water import WATER_NAMES, water_molecules, with_rigid_water
from mdlite.nano.structure import Structure
from mdlite.nano.tersoff import apply_tersoff, apply_tersoff_with_lennard_jones
from mdlite.nano.uff import apply_uff
from mdlite.physics.tersoff import longest_bond
from mdlite.settings import Settings
from mdlite.system import System

# Each adds its interactions to a System that holds only the structure's atoms, and gives notes for the log.
FORCEFIELDS: dict[str, Callable[[Structure, System], tuple[System, list[str]]]] = {
    "uff": apply_uff,
    "tersoff": apply_tersoff,
    "tersoff-lj": apply_tersoff_with_lennard_jones,
}

USUAL_CUTOFF = Settings.coulomb_cutoff  # nm
GAP = 2.0  # nm of empty space beyond the cut-off, in a direction without a period
DEFAULTS_NOTE = "Defaults:"


def parameterize(structure: Structure, forcefield: str, *, cutoff: float | None = None) -> tuple[System, Settings]:
    """What `Simulation`, `minimize` and `evaluate` take.

    A structure without a cell is in vacuum, with no cut-off unless one is given (nm).
    In a cell with three periods, water is rigid SPC/E.
    """
    if forcefield.lower() not in FORCEFIELDS:
        remedy = suggest(forcefield, FORCEFIELDS, f"Choose from {', '.join(FORCEFIELDS)}.")
        raise InputError(f"there is no force field '{forcefield}' for a structure. {remedy}")
    if len(structure) == 0:
        raise InputError("the structure has no atoms.")
    system, notes = FORCEFIELDS[forcefield.lower()](structure, bare_system(structure, cutoff or USUAL_CUTOFF))
    if not np.array_equal(system.positions, structure.positions):
        notes.append("The structure is turned to put its first period along x and its second in the xy plane.")
    if cutoff is None and system.box.any() and len(system.tersoff) and not system.c6.any():
        cutoff = longest_bond(system)  # nothing reaches further
    if cutoff is None:
        cutoff = fitting_cutoff(system.box)
    waters = water_molecules(structure)
    flexible = np.delete(structure.elements, waters.ravel())
    step = 0.0005 if "H" in flexible else 0.001 if len(flexible) else 0.002
    usual = Settings(time_step=step, coulomb_cutoff=cutoff, vdw_cutoff=cutoff)
    if len(waters):
        system, settings = with_rigid_water(system, waters), usual
        notes.append(f"{len(waters)} waters are rigid SPC/E (Berendsen et al. 1987), with PME.")
    else:
        settings = without_mesh(usual)
    place = "periodic" if system.box.any() else "vacuum"
    reach = "no cut-off" if cutoff == math.inf else f"a cut-off of {cutoff:g} nm"
    notes.append(f"{DEFAULTS_NOTE} {place}, {reach}, steps of {1000 * step:g} fs, V-rescale at 300 K.")
    return system, replace(settings, notes=tuple(notes))


def bare_system(structure: Structure, cutoff: float = USUAL_CUTOFF) -> System:
    """The atoms, with no interactions. Each part is a residue and a group, and each water is a residue."""
    count, waters = len(structure), water_molecules(structure)
    orientation, box = _boxed(structure, cutoff) if structure.cell.any() else (np.eye(3), structure.cell)
    atom_names, residue_names, residues = structure.elements.astype("U5"), np.full(count, "MOL"), structure.parts + 1
    atom_names[waters], residue_names[waters] = WATER_NAMES, "SOL"
    residues[waters] = np.delete(residues, waters.ravel()).max(initial=0) + 1 + np.arange(len(waters))[:, None]
    parts = {f"part{part}": structure.select(part=part) for part in np.unique(structure.parts)}
    return System(
        positions=structure.positions @ orientation,
        orientation=orientation,
        box=box.copy(),
        masses=structure.masses,
        charges=np.zeros(count),
        atom_types=np.zeros(count, np.int32),
        c6=np.zeros((1, 1)),
        c12=np.zeros((1, 1)),
        atom_names=atom_names,
        residue_names=residue_names,
        residue_numbers=residues,
        title=repr(structure).strip("<>"),
        links=structure.bonds.astype(np.int32),
        groups={name: atoms.astype(np.int32) for name, atoms in {"System": np.arange(count), **parts}.items()},
    )


def _boxed(structure: Structure, cutoff: float) -> tuple[np.ndarray, np.ndarray]:
    """A rotation and a lower triangular box. The atoms are turned only if the lattice has no such basis as it lies."""
    box, periodic = structure.cell.copy(), structure.cell.any(axis=1)
    for row in np.flatnonzero(~periodic):
        across = np.eye(3) - np.linalg.pinv(box) @ box  # projects off the vectors so far
        direction = max(across, key=lambda vector: round(vector @ vector, 6))
        direction = direction / np.linalg.norm(direction)
        box[row] = direction * (max(np.ptp(structure.positions @ direction), cutoff) + cutoff + GAP)
    vectors = np.array(sorted(itertools.product(range(-3, 4), repeat=3), key=lambda shift: np.abs(shift).sum())) @ box
    rows = []
    for axis in range(3):
        fitting = vectors[(np.abs(vectors[:, axis + 1 :]) < 1e-7).all(axis=1) & (vectors[:, axis] > 1e-7)]
        rows += sorted(fitting, key=lambda vector: round(vector[axis], 7))[:1]
    if np.triu(box, 1).any() or (box.diagonal() <= 0).any():
        if len(rows) == 3 and math.isclose(np.linalg.det(rows), abs(np.linalg.det(box)), rel_tol=1e-6):
            return np.eye(3), np.tril(rows)
        box[2] *= np.sign(np.linalg.det(box))  # a rotation, never a mirror
        upright = np.linalg.cholesky(box @ box.T)
        return np.linalg.solve(box, upright), upright
    return np.eye(3), box
