"""Sort the atoms into constraint clusters: small sets that constraints tie together, each moved by one item."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from mdlite.engine.constraints.selection import Constraints, adjacency
from mdlite.formula import Number, Vector
from mdlite.physics import lincs, settle
from mdlite.physics.end_states import mass_changes
from mdlite.settings import Settings
from mdlite.system import Interactions, System

MOST_BONDS = 4  # in a cluster, as in methane; larger sets are coupled constraints
MOST_SWEEPS = 64  # in a cluster; floats have converged by then
CONVERGED = 1e-5  # of a step's impulses, which change a length by under 1%: what is left is a float's last bit


class Solution(NamedTuple):
    """What constraints do to one item's atoms."""

    corrections: Sequence[Vector]  # nm, to add to each atom's move
    separations: Sequence[Vector] = ()  # the virial is the sum of separation x impulse / dt^2
    impulses: Sequence[Vector] = ()  # u nm
    broken: Sequence[Number] = ()  # whether each constraint has failed
    stretches: Sequence[Number] = ()  # nm, of each separation from state A to state B, if any is perturbed


# (separations from the first atom, moves, inverse masses along each axis, the cluster's parameters)
Solver = Callable[[Sequence[Vector], Sequence[Vector], Sequence[Vector], Sequence[Number]], Solution]


@dataclass(frozen=True)
class Clusters:
    """All clusters of one kind."""

    name: str
    atoms: np.ndarray  # (count, atoms in each)
    parameters: np.ndarray  # (count, parameters of each)
    solve: Solver | None = None
    stretches: np.ndarray | None = None  # like `parameters`, which are then lengths: to those of state B
    cost: int = 4  # of moving one: 4 for each atom that may have bonded forces, and 1 for each impulse


def find_clusters(system: System, settings: Settings, constraints: Constraints) -> tuple[list[Clusters], Interactions]:
    """The clusters of each kind, and the bonds of the sets that are too large to be clusters."""
    waters, bonds = constraints.waters, constraints.bonds
    geometry = settle.geometry(*system.masses[waters.atoms[:, :2].T], *waters.parameters.T)
    lone = system.masses > 0
    lone[waters.atoms] = lone[bonds.atoms] = False
    kinds = [
        Clusters("waters", waters.atoms, geometry, _solve_water, cost=5),
        lone_atoms("atoms", np.flatnonzero(lone)),
    ]

    set_of_bond = constraints.sets[bonds.atoms[:, 0]]
    order, sizes = np.argsort(set_of_bond, kind="stable"), np.bincount(set_of_bond)[set_of_bond]
    for size in range(1, MOST_BONDS + 1):
        members = order[sizes[order] == size].reshape(-1, size)
        kinds += _by_shape(bonds.atoms[members], bonds.parameters[members], constraints.free, system, settings)
    large = Interactions(bonds.atoms[sizes > MOST_BONDS], bonds.parameters[sizes > MOST_BONDS])
    return [clusters for clusters in kinds if len(clusters.atoms)], large


def lone_atoms(name: str, atoms: np.ndarray) -> Clusters:
    return Clusters(name, atoms[:, None], np.zeros((len(atoms), 0)))


def sweeps_for(pairs: np.ndarray, settings: Settings) -> int:
    linked = adjacency(pairs, pairs.max() + 1)
    return lincs.sweeps(settings.lincs_order, settings.lincs_iterations, (linked @ linked).multiply(linked).nnz > 0)


def _sweeps_to_converge(links: np.ndarray, masses: np.ndarray, most: int) -> int:
    """At any angles between the bonds. `masses` is (clusters, atoms in each).

    An error in one impulse causes one in a neighbouring bond's of at most w / (w + w'), where w is the inverse mass of
    the atom that they share, and w' that of the neighbour's other end. So a lone bond takes one sweep, and CH3 four.
    """
    ends = np.eye(masses.shape[1])[links].sum(axis=1)  # (bonds, atoms)
    shared = np.einsum("ia,sa,ja->sij", ends, 1 / masses, ends)
    coupling = (shared / np.einsum("sii->si", shared)[..., None]).max(axis=0) - np.eye(len(links))
    errors = np.ones(len(links))
    for sweep in range(1, most):
        for link in range(len(links)):
            errors[link] = coupling[link] @ errors
        if errors.max() < CONVERGED:
            return sweep
    return most


def _by_shape(
    pairs: np.ndarray, lengths: np.ndarray, free: np.ndarray, system: System, settings: Settings
) -> list[Clusters]:
    """A kind for each shape among sets of equally many bonds. `pairs` and `lengths` are (sets, bonds, 2 or 1)."""
    count, size = lengths.shape[:2]
    ends = pairs.reshape(count, 2 * size).astype(np.int64)
    # Atoms with more bonds come first, so that all stars have one shape.
    keys = ends - ((ends[:, :, None] == ends[:, None, :]).sum(axis=2) << 32)
    ordered = np.sort(keys, axis=1)
    is_new = np.diff(ordered, axis=1, prepend=ordered[:, :1] - 1) > 0
    places = ((ordered[:, None, :] < keys[:, :, None]) & is_new[:, None, :]).sum(axis=2)
    codes = np.sort(places.reshape(count, size, 2), axis=2) @ [size + 1, 1]
    lengths, codes = np.take_along_axis(lengths, np.argsort(codes, axis=1)[..., None], axis=1), np.sort(codes, axis=1)

    shapes, shape_of_set = np.unique(codes, axis=0, return_inverse=True)
    kinds = []
    for number, shape in enumerate(shapes):
        alike, links = shape_of_set.ravel() == number, np.stack(np.divmod(shape, size + 1), axis=1)
        atoms = (ordered[alike][is_new[alike]] % 2**32).reshape(alike.sum(), -1)
        sweeps = min(sweeps_for(links, settings), MOST_SWEEPS)
        if free[atoms].all():  # with a frozen axis, an impulse moves an atom aside as well, and even one bond iterates
            in_a, changes = system.masses[atoms], mass_changes(system, settings)[atoms]
            sweeps = _sweeps_to_converge(links, np.vstack([in_a, in_a + changes]), sweeps)
        name, solve = f"clusters_of_{atoms.shape[1]}", partial(_solve_cluster, links.tolist(), sweeps)
        stretches = lengths[alike, :, 1] if lengths[alike, :, 1:].any() else None
        cost = 4 * atoms.shape[1] + sweeps * size
        kinds.append(Clusters(name, atoms, lengths[alike, :, 0], solve, stretches, cost))
    return kinds


def _solve_water(
    separations: Sequence[Vector], moves: Sequence[Vector], mobilities: Sequence[Vector], geometry: Sequence[Number]
) -> Solution:
    """A water that cannot be made rigid gets NaNs, so it needs no check of its own."""
    corrections = settle.settle(separations, moves, geometry)
    return Solution(corrections, separations, [shift / mobility.x for shift, mobility in zip(corrections, mobilities)])


def _solve_cluster(
    links: list[list[int]],
    sweeps: int,
    separations: Sequence[Vector],
    moves: Sequence[Vector],
    mobilities: Sequence[Vector],
    lengths: Sequence[Number],
) -> Solution:
    """As in SHAKE, each impulse acts before the next is computed. That takes half the sweeps of LINCS."""
    old = [separations[end] - separations[start] for start, end in links]
    moved = [bond + (moves[end] - moves[start]) for bond, (start, end) in zip(old, links)]
    directions = [bond.unit() for bond in old]
    masses = [lincs.reduced_mass(unit, mobilities[a] + mobilities[b]) for unit, (a, b) in zip(directions, links)]
    corrections, impulses = [Vector()] * len(separations), [Vector()] * len(links)

    def bond(link: int) -> Vector:
        return moved[link] + (corrections[links[link][1]] - corrections[links[link][0]])

    for _ in range(sweeps):
        for link, (start, end) in enumerate(links):
            impulse = lincs.impulse(directions[link], bond(link), lengths[link], masses[link])
            impulses[link] += impulse
            corrections[start] -= impulse.times(mobilities[start])
            corrections[end] += impulse.times(mobilities[end])
    return Solution(
        corrections, old, impulses, [lincs.is_broken(bond(link), lengths[link]) for link in range(len(links))]
    )
