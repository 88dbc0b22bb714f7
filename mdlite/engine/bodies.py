"""Sort the atoms into bodies: sets that constraints tie together, which one item of a launch moves as a whole."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mdlite.errors import InputError
from mdlite.formula import Number, Vector
from mdlite.physics import settle
from mdlite.system import System

# (arms from the first atom, moves, the body's parameters) -> corrections to the moves
Solver = Callable[[Sequence[Vector], Sequence[Vector], Sequence[Number]], list[Vector]]


@dataclass(frozen=True)
class Bodies:
    """All bodies of one kind."""

    name: str
    atoms: np.ndarray  # (count, atoms in each)
    parameters: np.ndarray  # (count, parameters of each)
    solve: Solver | None


def find_bodies(system: System) -> list[Bodies]:
    if len(system.constraints):
        raise InputError("not implemented: constraints other than [ settles ].")
    waters = system.settles.atoms
    oxygen, first, second = system.masses[waters.T]
    if not np.allclose(first, second):
        raise InputError("[ settles ] needs two hydrogens of equal mass; use [ constraints ] for this molecule.")
    free = np.setdiff1d(np.flatnonzero(system.masses > 0), waters)
    kinds = [
        Bodies("waters", waters, settle.geometry(oxygen, first, *system.settles.parameters.T), settle.settle),
        Bodies("atoms", free[:, None], np.zeros((len(free), 0)), None),
    ]
    return [bodies for bodies in kinds if len(bodies.atoms)]


def degrees_of_freedom(system: System) -> np.ndarray:
    """Of each atom, with each constraint shared between its two ends."""
    freedom = 3.0 * (system.masses > 0)
    freedom[system.settles.atoms] -= 1
    return freedom - np.bincount(system.constraints.atoms.ravel(), minlength=len(system)) / 2
