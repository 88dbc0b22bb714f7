"""Diamond and silicon, cut to a shape and passivated with hydrogen."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from mdlite.arguments import checked
from mdlite.errors import InputError
from mdlite.nano.cell import close_pairs, shortest
from mdlite.nano.graph import Graph
from mdlite.nano.lattice import neighbour_counts, periodic_axes, tiled, without_dangling
from mdlite.nano.springs import relaxed
from mdlite.nano.structure import Structure, lengths

Shape = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

LATTICE_CONSTANTS = {"C": 0.3567, "Si": 0.5431}  # nm
HYDROGEN_LENGTHS = {"C": 0.109, "Si": 0.148}  # nm
HYDROGEN_GAP = 0.22  # nm; closer hydrogens push each other apart
_FACE_CENTERED = np.array([[0, 0, 0], [0, 2, 2], [2, 0, 2], [2, 2, 0]])
BASIS = np.concatenate([_FACE_CENTERED, _FACE_CENTERED + 1]) / 4
# In coordinates that run from -1 to 1 over the size.
SHAPES: dict[str, Shape] = {
    "box": lambda x, y, z: np.ones(len(x), bool),
    "cylinder": lambda x, y, z: x**2 + y**2 <= 1,
    "sphere": lambda x, y, z: x**2 + y**2 + z**2 <= 1,
}


@checked
def diamond(size: ArrayLike, shape: str | Shape = "box", *, periodic: str = "", passivate: bool = True) -> Structure:
    """A crystal within (x, y, z) nm about the origin, with its cube axes along x, y and z.

    `shape` is "box", "sphere", "cylinder" (along z), or a function of x, y and z in nm that is True inside.
    `periodic` names the axes that repeat. Passivation pairs the atoms of (100) faces into dimers, and adds hydrogen.
    """
    return _crystal("C", size, shape, periodic, passivate)


@checked
def silicon(size: ArrayLike, shape: str | Shape = "box", *, periodic: str = "", passivate: bool = True) -> Structure:
    """As `diamond`."""
    return _crystal("Si", size, shape, periodic, passivate)


def _crystal(element: str, size: ArrayLike, shape: str | Shape, periodic: str, passivate: bool) -> Structure:
    if isinstance(shape, str) and shape not in SHAPES:
        raise InputError(f"there is no shape '{shape}'. Choose from {', '.join(SHAPES)}.")
    size, repeats, constant = lengths("size", size), periodic_axes(periodic, "xyz"), LATTICE_CONSTANTS[element]
    counts = np.where(repeats, np.rint(size / constant).clip(1), 2 * np.ceil(size / constant / 2) + 2)
    points = constant * (tiled(BASIS, np.ones(3), counts) - counts // 2)
    sites = Structure(np.full(len(points), element), points, orders=1, cell=constant * counts * repeats)
    scaled = 2 * points / size * ~repeats
    inside = SHAPES[shape](*scaled.T) if isinstance(shape, str) else shape(*points.T)
    kept = without_dangling(sites.bonds, inside & (np.abs(scaled) <= 1 + 1e-9).all(axis=1))
    return _passivated(sites, kept, constant * np.sqrt(3) / 4) if passivate else sites[kept]


def _passivated(sites: Structure, kept: np.ndarray, bond_length: float) -> Structure:
    """A hydrogen points at each empty site next to an atom. Where two would meet, a dimer or a new atom forms."""
    while (vacancies := ~kept & (neighbour_counts(sites.bonds, kept) > 2)).any():
        kept = kept | vacancies
    cut = sites.bonds[kept[sites.bonds].sum(axis=1) == 1]
    cut = np.where(kept[cut[:, :1]], cut, cut[:, ::-1])  # the atom, then the empty site
    cut = cut[np.argsort(cut[:, 1], kind="stable")]
    shared = np.flatnonzero(np.diff(cut[:, 1]) == 0)
    candidates = np.column_stack([shared, shared + 1])  # for dimers: two cut bonds that lead to one empty site
    paired = candidates[_dimers(cut[candidates, 0], np.bincount(cut[:, 0]))]
    parents, empty = np.delete(cut, paired.ravel(), axis=0).T

    hydrogen_length, numbers = HYDROGEN_LENGTHS[sites.elements[0]], np.cumsum(kept) - 1
    offsets = shortest(sites.positions[empty] - sites.positions[parents], sites.cell) * hydrogen_length / bond_length
    core = sites[kept]
    whole = core + Structure(np.full(len(parents), "H"), sites.positions[parents] + offsets, bonds=[])
    to_hydrogen = np.column_stack([numbers[parents], len(core) + np.arange(len(parents))])
    bonds = np.concatenate([core.bonds, numbers[cut[paired, 0]], to_hydrogen])
    whole = replace(whole, bonds=bonds, orders=np.ones(len(bonds)), parts=np.zeros(len(whole)))
    return _with_surface_relaxed(whole, bond_length, hydrogen_length) if len(candidates) else whole


def _dimers(candidates: np.ndarray, missing: np.ndarray) -> list[int]:
    """Which of these pairs of atoms to join: those that each miss two bonds, going along their rows."""
    chosen: list[int] = []
    taken: set[int] = set()
    for index in np.argsort(candidates.min(axis=1), kind="stable").tolist():
        if (missing[candidates[index]] == 2).all() and taken.isdisjoint(candidates[index].tolist()):
            chosen.append(index)
            taken.update(candidates[index].tolist())
    return chosen


def _with_surface_relaxed(crystal: Structure, bond_length: float, hydrogen_length: float) -> Structure:
    """Draw bonds and angles to their tetrahedral values, and push the hydrogens apart."""
    is_hydrogen = crystal.elements == "H"
    arms = np.where(is_hydrogen, hydrogen_length, bond_length)
    across = np.array([pair for around in Graph(crystal).neighbours for pair in combinations(sorted(around), 2)])
    spans = np.sqrt((arms[across] ** 2).sum(axis=1) + 2 / 3 * arms[across].prod(axis=1))
    hydrogens = np.flatnonzero(is_hydrogen)
    found = close_pairs(crystal.positions[hydrogens], crystal.positions[hydrogens], crystal.cell, 1.5 * HYDROGEN_GAP)
    near = hydrogens[np.column_stack(found[:2])[found[0] < found[1]]]
    near = near[~np.isin(near @ [len(crystal), 1], across @ [len(crystal), 1])]
    springs: list[tuple[np.ndarray, ArrayLike, ArrayLike, bool]] = [
        # pairs, rest lengths, stiffness, and whether they pull as well as push
        (crystal.bonds, arms[crystal.bonds].min(axis=1), 1.0, True),
        (across, spans, np.where(is_hydrogen[across].all(axis=1), 1.0, 0.2), True),
        (near, HYDROGEN_GAP, 0.15, False),
    ]
    columns = zip(*((pairs, *(np.broadcast_to(value, len(pairs)) for value in rest)) for pairs, *rest in springs))
    return replace(crystal, positions=relaxed(crystal.positions, crystal.cell, *map(np.concatenate, columns)))
