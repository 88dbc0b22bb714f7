"""Each atom's share of the energy and the virial of listed terms and of pairs, computed on the host in FP64.

As in LAMMPS, the atoms of a term or a pair share it equally.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from mdlite.backends.interface import VIRIAL_PAIRS
from mdlite.engine.diagnostics.diagnosis import listed_energies
from mdlite.formula import Number, Vector
from mdlite.physics.box import Box, is_skewed, wrapped
from mdlite.physics.long_separations import shortest_image
from mdlite.system import Interactions, System

STRAIN = 1e-6  # for finite differences
PAIRS_AT_ONCE = 200_000


class PerAtom(NamedTuple):
    energies: np.ndarray  # (N,) kJ/mol
    virials: np.ndarray  # (N, 3, 3) kJ/mol: -1/2 r x F


def no_shares(atoms: int) -> PerAtom:
    return PerAtom(np.zeros(atoms), np.zeros((atoms, 3, 3)))


def add_listed(shares: PerAtom, system: System, listed: Interactions, energy: Callable[..., Number]) -> None:
    """`energy` takes the separations along an instance's atoms, or a lone atom's position, and then its parameters.

    The virial is half the energy's derivative by a strain. What acts on a lone atom comes from outside, and has none.
    """
    total, box = partial(listed_energies, energy, listed.parameters), Box.of(system.box)

    def add(target: np.ndarray, values: np.ndarray) -> None:
        width = listed.atoms.shape[1]
        target += np.bincount(listed.atoms.ravel(), values.repeat(width), len(system)) / width

    points = system.positions[listed.atoms].transpose(1, 2, 0)  # (atoms of each, 3, instances)
    if len(points) == 1:
        add(shares.energies, total(points))
        return
    separations = [box.minimum_image(Vector(*bond)) for bond in np.diff(points, axis=0)]
    if is_skewed(system.box):
        separations = [shortest_image(each, box) for each in separations]
    vectors = np.array([[*each] for each in separations])
    add(shares.energies, total(vectors))
    for a, b in VIRIAL_PAIRS:
        shift = np.zeros_like(vectors)
        shift[:, b] = STRAIN * vectors[:, a]
        add(shares.virials[:, a, b], (total(vectors + shift) - total(vectors - shift)) / (4 * STRAIN))
        shares.virials[:, b, a] = shares.virials[:, a, b]


def add_pairs(
    shares: PerAtom,
    system: System,
    cutoff: float,
    interact: Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
) -> None:
    """`interact(first, second, squared, included)` gives the force over the distance, and the energy."""
    count = len(system)
    excluded = np.sort(np.concatenate([system.exclusions @ [count, 1], system.exclusions @ [1, count], [count**2]]))
    for first, second, separations in _pairs(system, cutoff):
        keys, squared = first * count + second, np.einsum("ij,ij->j", separations, separations)
        force, energy = interact(first, second, squared, excluded[excluded.searchsorted(keys)] != keys)
        shares.energies[:] += np.bincount(first, energy / 2, count)
        for a, b in VIRIAL_PAIRS:
            shares.virials[:, a, b] -= np.bincount(first, force * separations[a] * separations[b] / 4, count)
            shares.virials[:, b, a] = shares.virials[:, a, b]


def _pairs(system: System, cutoff: float) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each pair from both ends, with its (3, pairs) separations, a few at a time."""
    from scipy.spatial import KDTree  # slow to import

    positions, atoms = wrapped(system.positions, system.box)[0], np.arange(len(system))
    images, owners = positions, atoms
    if system.box.any():
        shifts = np.array([*itertools.product(range(-2, 3), repeat=3)]) @ system.box
        half = system.box.diagonal() / 2
        near = [atoms[(abs(positions + shift - half) < half + cutoff).all(axis=1)] for shift in shifts]
        images, owners = np.concatenate([positions[own] + shift for own, shift in zip(near, shifts)]), np.hstack(near)
    tree = KDTree(images)
    most = tree.query_ball_point(positions[:: len(atoms) // 100 + 1], cutoff, return_length=True).max()
    for some in np.array_split(atoms, min(len(atoms), len(atoms) * most // PAIRS_AT_ONCE + 1)):
        found = KDTree(positions[some]).sparse_distance_matrix(tree, cutoff, output_type="ndarray")
        found = found[some[found["i"]] != owners[found["j"]]]
        first, image = some[found["i"]], found["j"]
        yield first, owners[image], images.T[:, image] - positions.T[:, first]
