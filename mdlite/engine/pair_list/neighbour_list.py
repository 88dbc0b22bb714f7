"""The full neighbour list of a many-body potential. It checks itself at every step, so it has no place in the State."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from mdlite.backends.neighbour_list import NeighbourSearch
from mdlite.engine.state import State, load_box
from mdlite.formula import Number, Value, Vector, floor, maximum, minimum, parameter, select, to_float, to_int, trace
from mdlite.formula.functions import multiply_high
from mdlite.plan import Array, Rows, for_each

SKIN = 0.07  # nm; it leaves out graphene's third neighbours
FIRST_CAPACITY, LARGEST_CAPACITY = 32, 256  # candidates of an atom; diamond has 16
SLOTS_PER_ATOM = 4  # in the hash table
_GOLDEN = 0x9E3779B1  # 2^32 over the golden ratio, for multiplicative hashing


class NeighbourList:
    def __init__(
        self, state: State, periodic: bool, cutoff: Callable[[Value, Value], Number], reach: float, overflows: int
    ) -> None:
        """`cutoff(i, j)` is at most `reach` (nm). The capacity doubles with each of the `overflows`."""
        self._state, self._periodic, self._cutoff, self._reach = state, periodic, cutoff, reach
        atoms, capacity = state.atoms, min(FIRST_CAPACITY << overflows, LARGEST_CAPACITY)
        self.can_grow, pitch, slots = capacity < LARGEST_CAPACITY, atoms + -atoms % 16, SLOTS_PER_ATOM * atoms
        self.search = NeighbourSearch(
            trace(self._first_slot, "float", "float"),
            trace(self._gap, "float", "float"),
            *(SKIN, atoms, pitch, capacity, slots, state.current.positions, state.current.box),
            listed_positions=Rows("listed_positions", atoms),
            listed_box=Rows("listed_box", 3),
            stale=Array("stale_candidates", 2, np.int32),
            claims=Array("slot_claims", slots, np.int32),
            slot_atoms=Array("slot_atoms", slots, np.int32),
            candidates=Array("candidates", capacity * pitch),
            counts=Array("candidate_counts", pitch, np.int32),
        )
        self.search.stale.initial = np.ones(2, np.int32)
        self.check = for_each("check_candidates", atoms, self._check_atom)  # due before the backend's search

    def separation(self, i: Value, j: Value) -> Vector:
        """r_ij. For padding it lies beyond the cut-off."""
        x, y, z = self._state.box().separation(self._state.position(i), self._state.position(j))
        return Vector(select(i.equals(j), parameter(2 * self._reach), x), y, z)

    def _check_atom(self, atom: Value) -> None:
        """No separation has changed by more than two atoms' moves and the change of three of each box vector."""
        lists, position, box = self.search, self._state.current.positions[atom], self._state.box()
        move, allowed = position - lists.listed_positions[atom], SKIN
        if self._periodic:
            listed = load_box(lists.listed_box)
            exact = reduce(minimum, (listed.a.x, listed.b.y, listed.c.z)) / 2  # the range of a minimum image
            strain = sum((now - then).length() for now, then in zip(box, listed))
            move, allowed = box.minimum_image(move), minimum(SKIN, exact - parameter(self._reach)) - 3 * strain
        finite = position.dot(position) < 1e30  # a run that has blown up is not worth a search
        lists.stale.raise_flag(0, finite & ~(2.01 * move.length() < allowed))
        for slot in range(SLOTS_PER_ATOM):
            lists.claims[atom * SLOTS_PER_ATOM + slot] = 0

    def _first_slot(self, atom: Value, nearby: Value) -> list[Number]:
        position, width = self._state.current.positions[to_int(atom)], parameter(1.001 * (self._reach + SKIN))
        thirds = [floor((nearby + 0.5) / 3**axis) for axis in range(4)]
        key: Number = 0
        for axis, (coordinate, across) in enumerate(zip(position, self._state.box().reciprocal())):
            step = thirds[axis] - 3 * thirds[axis + 1] - 1
            if self._periodic:
                count = maximum(floor(1 / (across.length() * width)), 1.0)
                cell = floor(position.dot(across) * count) + step
                cell = cell - count * floor((cell + 0.5) / count)
            else:
                cell = floor(coordinate / width) + step
            key = (key + to_int(minimum(maximum(cell, -1e9), 1e9))) * _GOLDEN
            key = key ^ key >> 15
        return [to_float(multiply_high(key * _GOLDEN, parameter(SLOTS_PER_ATOM * self._state.atoms)))]

    def _gap(self, *atoms: Value) -> list[Number]:
        (i, j), positions = map(to_int, atoms), self._state.current.positions
        r_ij = positions[j] - positions[i]
        r_ij = self._state.box().minimum_image(r_ij) if self._periodic else r_ij
        return [select(i.equals(j), 1.0, r_ij.length() - self._cutoff(i, j))]
