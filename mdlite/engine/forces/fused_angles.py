"""Fuse the six angles at a tetrahedral atom, and its bonds, into one item: it has five atoms, where they have 26."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from mdlite.engine.forces.fused_terms import WORTHWHILE, FusedTerms, Slot, fuse
from mdlite.formula import Number, Vector
from mdlite.system import Interactions, System

ANGLES = "harmonic_angle", "cosine_angle", "urey_bradley"  # the same from either end
BOND = "harmonic_bond"  # with parameters of zero it adds nothing, as an empty slot must
ARMS = 4
CORNERS = [*combinations(range(ARMS), 2)]  # the arms of each angle


def fuse_angles(instances: dict[str, Interactions], system: System) -> list[FusedTerms]:
    """Takes what it fuses out of `instances`. An item's atoms are the centre and then the ends of its arms."""
    fused = []
    for name in [name for name in ANGLES if len(instances.get(name, ())) >= WORTHWHILE * len(system)]:
        found = list(_tetrahedral_centres(instances[name].atoms))
        if len(CORNERS) * len(found) < WORTHWHILE * len(system):
            continue
        atoms, angles = (np.array([each[part] for each in found], np.int32) for part in range(2))
        slots = {name: angles}
        if BOND in instances:
            slots[BOND] = _bond_slots(instances[BOND].atoms, atoms)
        fused.append(fuse(instances, atoms, slots, [(0, 1 + arm) for arm in range(ARMS)], _energies))
    return fused


def _energies(arms: Sequence[Vector], angles: Sequence[Slot], bonds: Sequence[Slot] = ()) -> tuple[Number, ...]:
    of_angles = sum(angle(-arms[first], arms[second]) for angle, (first, second) in zip(angles, CORNERS))
    if not bonds:
        return (of_angles,)
    # The angles have only the first arm's opposite, so its bond takes that too, and they share its length.
    return of_angles, sum(bond(arm) for bond, arm in zip(bonds, [-arms[0], *arms[1:]]))


def _tetrahedral_centres(angles: np.ndarray) -> Iterator[tuple[list[int], list[int]]]:
    """An item's atoms, and the angle in each of its slots."""
    at: dict[int, dict[tuple[int, int], int]] = defaultdict(dict)
    for number, (first, centre, last) in enumerate(angles.tolist()):
        at[centre].setdefault((min(first, last), max(first, last)), number)
    for centre, numbers in at.items():
        ends = sorted({end for pair in numbers for end in pair})
        if len(ends) == ARMS and numbers.keys() == {*combinations(ends, 2)}:
            yield [centre, *ends], [numbers[pair] for pair in combinations(ends, 2)]


def _bond_slots(bonds: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """The bond along each arm, or -1 if there is none or an earlier item has it."""
    unclaimed = {frozenset(bond): number for number, bond in enumerate(bonds.tolist())}
    return np.array([[unclaimed.pop(frozenset((centre, end)), -1) for end in ends] for centre, *ends in atoms.tolist()])
