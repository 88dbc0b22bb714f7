"""From a Structure to a System and its Settings."""

import itertools
import math
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mdlite.arguments import ArgumentError, checked
from mdlite.errors import InputError, warn
from mdlite.io.default_groups import indices_by_value
from mdlite.io.defaults import SOLID_COMPRESSIBILITY, fitting_cutoff, without_mesh
from mdlite.io.text import suggest
from mdlite.io.whole import Unwrapper
from mdlite.nano.calculators import apply_calculator, is_calculator
from mdlite.nano.jigs import transformed
from mdlite.nano.many_body import apply_file, apply_lindsay_broido, apply_tersoff, with_lennard_jones
from mdlite.nano.rigid_water import MODEL, WATER_NAMES, dissolved_ions, water_molecules, with_solvent
from mdlite.nano.structure import Structure
from mdlite.nano.uff import apply_uff
from mdlite.physics import tersoff
from mdlite.settings import Settings
from mdlite.system import System

# Each adds its interactions to a System that holds only the structure's atoms, and gives notes for the log.
Apply = Callable[[Structure, System], tuple[System, list[str]]]
FORCEFIELDS: dict[str, Apply] = {
    "uff": lambda structure, system: apply_uff(_with_chloride(structure), system),
    "tersoff": apply_tersoff,
    "tersoff-lj": apply_tersoff,
    "lindsay-broido": apply_lindsay_broido,
    "lindsay-broido-lj": apply_lindsay_broido,
    "none": lambda _, system: (system, ["There is no force field: the atoms feel only the terms that are added."]),
}
WITH_LENNARD_JONES = ("tersoff-lj", "lindsay-broido-lj")  # between the parts

USUAL_CUTOFF = Settings.coulomb_cutoff  # nm
GAP = 2.0  # nm of empty space beyond the cut-off, in a direction without a period
THINNEST_FLUID = 0.6  # nm; in a smaller cell, bonds to an atom's own images go unseen
DEFAULTS_NOTE = "Defaults:"


@checked
def parameterize(
    structure: Structure, forcefield: str | Path | Any, *, cutoff: float | None = None
) -> tuple[System, Settings]:
    """What `Simulation`, `minimize` and `evaluate` take. `forcefield` is a name, a potential's file, or one
    of ASE's calculators.

    A structure without a cell is in vacuum, with no cut-off unless one is given (nm).
    In a cell with three periods, water is rigid SPC/E, and formal charges beside it are point charges.
    """
    name, apply = forcefield.lower() if isinstance(forcefield, str) else "", _forcefield(forcefield)
    if len(structure) == 0:
        raise InputError("the structure has no atoms.")
    system, notes = apply(structure, bare_system(structure, cutoff or USUAL_CUTOFF))
    has_solvent = "" in system.many_body.elements if system.many_body else name != "none" and not system.calculators
    waters = water_molecules(structure) if has_solvent else np.zeros((0, 3), int)
    ions, own = dissolved_ions(structure, waters), np.array([system.c6.diagonal(), system.c12.diagonal()])
    if system.many_body and (has_solvent or name in WITH_LENNARD_JONES):
        system, own, note = with_lennard_jones(structure, system, name in WITH_LENNARD_JONES)
        notes.append(note)
    if not np.array_equal(system.positions, structure.positions):
        notes.append("The structure is turned to put its first period along x and its second in the xy plane.")
    has_pairs = system.needs_cutoffs or len(waters) > 0
    if cutoff is None and system.box.any() and not has_pairs:
        cutoff = _unused_cutoff(system)
    if cutoff is None:
        cutoff = fitting_cutoff(system.box)
    flexible = np.delete(structure.elements, np.append(waters, ions))
    step = 0.0005 if "H" in flexible else 0.001 if len(flexible) else 0.002
    usual = Settings(time_step=step, coulomb_cutoff=cutoff, vdw_cutoff=cutoff)
    usual = replace(usual, compressibility=_compressibility(system, len(waters) > 0))
    if len(waters):
        system, settings = with_solvent(system, structure.formal_charges, waters, ions, own), usual
        notes.append(f"{len(waters)} waters are rigid SPC/E (Berendsen et al. 1987), with PME.")
    else:
        settings = without_mesh(usual)
    notes += [] if system.calculators else _charge_notes(structure.formal_charges, len(waters) > 0, ions)
    if structure.built_periods:
        settings = replace(settings, built_box=tuple(system.box.ravel().tolist()))
    place = "periodic" if system.box.any() else "vacuum"
    reach = "no cut-off" if cutoff == math.inf else f"a cut-off of {cutoff:g} nm"
    reach = reach if has_pairs else "the potential's own cut-off"
    notes.append(f"{DEFAULTS_NOTE} {place}, {reach}, steps of {1000 * step:g} fs, V-rescale at 300 K.")
    return system, replace(settings, notes=tuple(notes))


def _forcefield(given: Any) -> Apply:
    if is_calculator(given):
        return partial(apply_calculator, given)
    if not isinstance(given, str | os.PathLike):
        wanted = "text or a path or one of ASE's calculators"
        raise ArgumentError(f"parameterize: forcefield must be {wanted}, not {repr(given)[:80]}.")
    if isinstance(given, str) and given.lower() in FORCEFIELDS:
        return FORCEFIELDS[given.lower()]
    if isinstance(given, str) and not any(mark in given for mark in "./\\") and not os.path.isfile(given):
        remedy = suggest(given, FORCEFIELDS, f"Choose from {', '.join(FORCEFIELDS)}, or give a potential's file.")
        raise InputError(f"there is no force field '{given}' for a structure. {remedy}")
    return partial(apply_file, Path(given))


def _unused_cutoff(system: System) -> float:
    """For the settings of a potential that acts alone. Stored runs of the built-in Tersoff have its reach."""
    if not system.many_body or system.many_body.parameters:
        return USUAL_CUTOFF
    built_in = tersoff.parameters_of_1989(np.unique(system.many_body.elements).tolist())
    return round(float(tersoff.entries(built_in).cutoff.max()), 6)


def _with_chloride(structure: Structure) -> Structure:
    """In place of each ion, since UFF has no sodium. The solvent's own parameters replace what they are given."""
    if not len(ions := dissolved_ions(structure, water_molecules(structure))):
        return structure
    elements, charges = structure.elements.copy(), structure.formal_charges.copy()
    elements[ions], charges[ions] = "Cl", -1
    return replace(structure, elements=elements, formal_charges=charges)


def _charge_notes(formal_charges: np.ndarray, in_water: bool, ions: np.ndarray) -> list[str]:
    notes = [f"{len(ions)} ions have the parameters of {MODEL.ions.source}."] if len(ions) else []
    if count := np.count_nonzero(np.delete(formal_charges, ions)):
        effect = "are point charges in water, with no partial charges around" if in_water else "exert no Coulomb force"
        notes.append(warn(f"The formal charges of {count} atoms {effect}. A topology gives true electrostatics."))
    if in_water and formal_charges.sum():
        net = f"The net charge is {formal_charges.sum():+d} e, which a uniform background cancels."
        notes.append(warn(f"{net} solvate can neutralise it with ions."))
    return notes


def _compressibility(system: System, in_water: bool) -> tuple[float, ...]:
    """In x and y, then z. Bonds that go right round the box make a solid. In water, only those axes are stiff."""
    if not system.box.any():
        return Settings.compressibility
    first, second = Unwrapper(system)(system.positions, system.box)[system.links.T]
    is_thin = (system.box.diagonal() < THINNEST_FLUID) & bool(system.many_body)
    x, y, z = np.rint((second - first) @ np.linalg.inv(system.box)).any(axis=0) | is_thin
    across, along = (x or y, z) if in_water else (x or y or z,) * 2
    liquid = Settings.compressibility[0]
    return SOLID_COMPRESSIBILITY if across else liquid, SOLID_COMPRESSIBILITY if along else liquid


def bare_system(structure: Structure, cutoff: float = USUAL_CUTOFF) -> System:
    """The atoms, with no interactions. Each part is a residue and a group, and each water and ion is a residue."""
    count, waters = len(structure), water_molecules(structure)
    orientation, box = _boxed(structure, cutoff) if structure.cell.any() else (np.eye(3), structure.cell)
    atom_names, residue_names, residues = structure.elements.astype("U5"), np.full(count, "MOL"), structure.parts + 1
    atom_names[waters], residue_names[waters] = WATER_NAMES, "SOL"
    ions = dissolved_ions(structure, waters)
    atom_names[ions] = residue_names[ions] = np.char.upper(structure.elements[ions])
    first = np.delete(residues, np.append(waters, ions)).max(initial=0) + 1
    residues[waters] = first + np.arange(len(waters))[:, None]
    residues[ions] = first + len(waters) + np.arange(len(ions))
    parts = {f"part{part}": atoms for part, atoms in sorted(indices_by_value(structure.parts).items())}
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
        jigs=transformed(structure.jigs, orientation),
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
