"""Fuse all dihedrals about one bond, and the 1-4 pairs between their ends, into one item.

Nine torsions about a bond between two tetrahedral atoms have eight atoms and six planes between them, so that item
costs a third of what they do apart.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from mdlite.engine.forces.fused_terms import WORTHWHILE, FusedTerms, Slot, fuse
from mdlite.formula import Number, Vector
from mdlite.physics.box import Box
from mdlite.physics.terms import TERMS
from mdlite.system import Interactions, System

WIDTHS = 2, 3  # atoms at each end of the bond


def fuse_dihedrals(instances: dict[str, Interactions], system: System) -> list[FusedTerms]:
    """Takes what it fuses out of `instances`. An item's atoms are the bond's two, and then the ends at each."""
    fused = []
    for name in [name for name in instances if TERMS[name].torsion]:
        for width in WIDTHS if len(instances[name]) >= WORTHWHILE * len(system) else ():
            found = list(_bonds_that_fit(instances[name].atoms, width))
            atoms, torsions = (np.array([each[part] for each in found], np.int32) for part in range(2))
            if (torsions >= 0).sum() < WORTHWHILE * len(system):
                continue
            slots = {name: torsions}
            if "pair" in instances:
                slots["pair"] = _pair_slots(instances["pair"].atoms, atoms, width, system)
            fused.append(fuse(instances, atoms, slots, _links(width), _energies))
    return fused


def _links(width: int) -> list[tuple[int, int]]:
    return [(0, 1), *((2 + end, 0) for end in range(width)), *((1, 2 + width + end) for end in range(width))]


def _energies(
    separations: Sequence[Vector], torsions: Sequence[Slot], pairs: Sequence[Slot] = ()
) -> tuple[Number, ...]:
    axis, *arms = separations
    ends = [*product(arms[: len(arms) // 2], arms[len(arms) // 2 :])]
    of_torsions = [torsion(first, axis, last) for torsion, (first, last) in zip(torsions, ends)]
    of_pairs = [pair(first + axis + last) for pair, (first, last) in zip(pairs, ends)]  # Lennard-Jones and Coulomb
    return sum(of_torsions), *map(sum, zip(*of_pairs))


def _bonds_that_fit(torsions: np.ndarray, width: int) -> Iterator[tuple[list[int], list[int]]]:
    """An item's atoms, and the torsion in each of its slots, or -1. Over a third of the slots are filled."""
    about: dict[tuple[int, int], dict[tuple[int, int], int]] = defaultdict(dict)
    for number, chain in enumerate(torsions.tolist()):
        first, start, end, last = chain if chain[1] < chain[2] else chain[::-1]
        about[start, end].setdefault((first, last), number)
    for bond, numbers in about.items():
        firsts, lasts = (sorted(set(ends)) for ends in zip(*numbers))
        distinct = len({*bond, *firsts, *lasts}) == 2 + len(firsts) + len(lasts)  # not so in a ring of three
        if distinct and max(len(firsts), len(lasts)) <= width and 3 * len(numbers) > width**2:
            unclaimed = dict(numbers)
            firsts, lasts = (firsts * width)[:width], (lasts * width)[:width]
            yield [*bond, *firsts, *lasts], [unclaimed.pop(ends, -1) for ends in product(firsts, lasts)]


def _pair_slots(pairs: np.ndarray, atoms: np.ndarray, width: int, system: System) -> np.ndarray:
    """The pair in each slot, or -1. None goes where the way along the bonds might not lead to the nearest image."""
    starts, ends = (system.positions[atoms[:, places]].T for places in zip(*_links(width)))
    lengths = Box.of(system.box).minimum_image(Vector(*(ends - starts))).length()
    short = 3 * lengths.max(axis=0) < 0.4 * (system.box.diagonal().min() or np.inf)
    unclaimed = {frozenset(pair): number for number, pair in enumerate(pairs.tolist())}
    return np.array(
        [
            [unclaimed.pop(frozenset(pair), -1) if fits else -1 for pair in product(row[2:-width], row[-width:])]
            for row, fits in zip(atoms.tolist(), short)
        ]
    )
