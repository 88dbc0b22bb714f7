"""Helpers that name the atoms and the force at fault. They work on the host in FP64, as FP32 may overflow."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from mdlite.formula import Vector
from mdlite.physics.box import Box
from mdlite.system import Interactions, System

DISPLACEMENT = 1e-7  # nm, for finite differences

Source = Literal["nonbonded", "bonded", "user", "wall"]  # it decides the advice


class LargestForce(NamedTuple):
    size: float  # kJ/mol/nm; infinite if it has no value
    source: Source
    name: str  # of its energy
    atoms: tuple[int, ...]
    distance: float | None = None  # nm, if there are two atoms


def describe_atom(system: System, atom: int) -> str:
    return f"{system.atom_names[atom]} of {system.residue_names[atom]} {system.residue_numbers[atom]}"


def largest_pair_forces(
    system: System, suspects: np.ndarray, forces: Callable[[int, np.ndarray, np.ndarray], dict[str, np.ndarray]]
) -> Iterable[LargestForce]:
    """`forces(atom, others, distances)` gives the sizes of the pair forces, by the names of their energies."""
    for atom in suspects.tolist() if len(system) > 1 else ():
        others = np.flatnonzero(np.arange(len(system)) != atom)
        separations = Vector(*(system.positions[others] - system.positions[atom]).T)
        distances = Box.of(system.box).minimum_image(separations).length()
        for name, force in forces(atom, others, distances).items():
            worst = int(np.argmax(sizes := np.nan_to_num(np.abs(force))))
            pair = tuple(sorted((atom, int(others[worst]))))
            yield LargestForce(float(sizes[worst]), "nonbonded", name, pair, float(distances[worst]))


def listed_energies(energy: Callable, parameters: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The energy of each instance of a term. `vectors` is (vectors of an instance, 3, instances)."""
    parts = energy(*(Vector(*vector) for vector in vectors), *parameters.T)
    return np.zeros(len(parameters)) + (sum(parts) if isinstance(parts, tuple) else parts)


def largest_listed_force(
    system: System, suspects: np.ndarray, listed: Interactions, energy: Callable, source: Source, name: str
) -> Iterable[LargestForce]:
    """`energy` takes the separations along an instance's atoms, or a lone atom's position, and then its parameters."""
    near = np.isin(listed.atoms, suspects).any(axis=1)
    if not near.any():
        return
    atoms, box = listed.atoms[near], Box.of(system.box)
    points = system.positions[atoms].transpose(1, 2, 0)  # (atoms of each, 3, instances)
    vectors = np.array([[*box.minimum_image(Vector(*bond))] for bond in np.diff(points, axis=0)] or points)
    total = partial(listed_energies, energy, listed.parameters[near])
    shifts = np.eye(3 * len(vectors)).reshape(-1, len(vectors), 3, 1) * DISPLACEMENT
    gradient = np.array([total(vectors + shift) - total(vectors - shift) for shift in shifts]) / (2 * DISPLACEMENT)
    sizes = np.linalg.norm(gradient.reshape(len(vectors), 3, -1), axis=1).max(axis=0)
    worst = int(np.argmax(sizes := np.where(np.isnan(sizes), np.inf, sizes)))
    distance = float(np.linalg.norm(vectors[0, :, worst])) if atoms.shape[1] == 2 else None
    yield LargestForce(float(sizes[worst]), source, name, tuple(atoms[worst].tolist()), distance)
