"""Lists of each atom's neighbours, periodic images included.

A list checks itself at every step, and is searched again before a neighbour could be missed. Its entries are sorted, so
no result depends on when that was, and it needs no place in the State.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mdlite.engine.forces.many_body.search import CellGrid, sort
from mdlite.engine.forces.many_body.supercell import TYPE_BITS, VACUUM, Supercell, load_integers
from mdlite.engine.state import load_box
from mdlite.formula import Number, Value, Variable, Vector, longest, loop, minimum, parameter, select, sqrt, when
from mdlite.physics.box import Box
from mdlite.physics.strain import strain_for
from mdlite.plan import Array, Launch, Rows, Slots, for_each

if TYPE_CHECKING:
    from mdlite.engine.forces.many_body.atoms import Atoms

DENSITY, SPARE = 200.0, 16  # a new list has room for so many atoms/nm^3, and so many more; diamond has 176
REQUESTED, SEARCHED = 0, 1  # whether a search is wanted, and whether the latest step had one
LEFT_OUT = -1  # the count of an atom that had blown up at the search. No list has it, should the run go back.

Cutoff = float | Callable[[Number, Number], Number]  # nm, or by the types of the atom and its neighbour


class Neighbour(NamedTuple):
    """In a small cell an atom has several images among another's neighbours, and among its own."""

    slot: Number
    atom: Value
    type: Number
    r: Vector  # nm, to this image


class Neighbours(ABC):
    def __init__(self, atoms: "Atoms", capacity: int) -> None:
        self._atoms, self.capacity = atoms, capacity
        self._counts = Slots("neighbour_counts", 1, atoms.count, np.int32)  # past the capacity after an overflow
        self._entries = Slots("neighbours", capacity + 1, atoms.count, np.int32)  # the last takes what does not fit

    def count(self, atom: Value) -> Value:
        return minimum(self._counts[0, atom], parameter(self.capacity))

    def of(self, atom: Value) -> Iterator[Neighbour]:
        """A loop over an atom's neighbours."""
        at = self.reader(atom)
        for slot in loop(self.count(atom)):
            yield at(slot)

    def at(self, atom: Value, slot: Number) -> Neighbour:
        """The neighbour in a slot. Past the count it is some atom at some distance, which may be 0."""
        return self.reader(atom)(slot)

    @abstractmethod
    def reader(self, atom: Value) -> Callable[[Number], Neighbour]:
        """`at` for one atom, which loads what its neighbours share only once."""

    def _append(self, atom: Value, count: Variable, entry: Value, condition: Value) -> None:
        self._entries[minimum(count.value, parameter(self.capacity)), atom] = entry
        count.add(select(condition, 1, 0))

    def _finish(self, atom: Value, count: Value) -> Value:
        self._counts[0, atom] = count
        self._atoms.overflow_if(count > parameter(self.capacity), atom)
        return minimum(count, parameter(self.capacity))

    def _type_in(self, label: Value) -> Number:
        return label & (1 << TYPE_BITS) - 1 if len(self._atoms.elements) > 1 else 0


class NeighbourList(Neighbours):
    """A buffered list, whose entries are rows of the supercell. Those beyond `reach` must add exactly nothing."""

    def __init__(self, atoms: "Atoms", reach: float, skin: float) -> None:
        self.supercell = supercell = Supercell(atoms, reach, skin)
        room = (SPARE + DENSITY * 4 / 3 * math.pi * (reach + skin) ** 3) * atoms.growth
        super().__init__(atoms, min(int(room), supercell.size))
        self._state, self.reach, self._skin = atoms.context.state, reach, skin
        self._grid = CellGrid(supercell, atoms.context.system.positions[atoms.members], reach + skin)
        self._status = Array("neighbour_search", 2, np.int32)
        self._status.initial = np.array([1, 0], np.int32)
        self._listed_box, self._listed_positions = Rows("listed_box", 3), Rows("listed_positions", atoms.count)
        self._pruned: list[PrunedList] = []

    def within(self, cutoff: Cutoff, expected: int) -> "PrunedList":
        """A list of the neighbours closer than `cutoff`, pruned at each step. It first has room for `expected`."""
        self._pruned.append(PrunedList(self._atoms, self, cutoff, min(expected * self._atoms.growth, self.capacity)))
        return self._pruned[-1]

    def reader(self, atom: Value, rows: Rows | None = None) -> Callable[[Number], Neighbour]:
        """It takes the coordinates from `rows`, if `Supercell.store_beside` has filled those with some number."""
        of_row = self.row_reader(atom, rows)
        return lambda slot: of_row(self._entries[slot, atom])._replace(slot=slot)

    def row_reader(self, atom: Value, rows: Rows | None = None) -> Callable[[Value], Neighbour]:
        """Gives a neighbour whose `slot` is its row in the supercell."""
        supercell = self.supercell
        units, (centre, _) = supercell.units(), load_integers(supercell.rows, atom)

        def of_row(row: Value) -> Neighbour:
            coordinates, label = load_integers(rows or supercell.rows, row)[0], load_integers(supercell.rows, row)[1]
            other = row if supercell.copies == 1 else label >> TYPE_BITS
            return Neighbour(row, other, self._type_in(label), supercell.separation(units, centre, coordinates))

        return of_row

    def row(self, atom: Value, slot: Number) -> Value:
        return self._entries[slot, atom]

    @cached_property
    def launches(self) -> list[Launch]:
        """These must run before the list is read. On most steps the second does nothing, and the third only prunes."""
        steps = {"check_neighbours": self._check, "fill_cells": self._fill_cells, "list_neighbours": self._list}
        return [for_each(name, self._atoms.count, step) for name, step in steps.items()]

    def _radius(self, box: Box) -> Number:
        """The radius (nm) of a search in this supercell."""
        return minimum(parameter(self.reach + self._skin), self.supercell.narrowest(box) / 2)

    def _position(self, atom: Value) -> Vector:
        return self._state.current.positions[self._atoms.in_system(atom)]

    def _is_finite(self, atom: Value) -> Value:
        """False for an atom that has blown up, which is not worth a search."""
        return self._position(atom).dot(self._position(atom)) < 1e30

    def _is_nearby(self, position: Vector, atom: Value) -> Value:
        """Whether the atom was listed in the same period of the supercell."""
        apart = self._listed_positions[atom] - position
        if self.supercell.is_periodic:
            apart = self._state.box().minimum_image(apart)
        return apart.dot(apart) < (VACUUM / 2) ** 2

    def _check(self, atom: Value) -> None:
        """Ask for a search if the strain and two atoms' moves may have used up the skin."""
        supercell, reach = self.supercell, parameter(self.reach)
        if supercell.is_periodic:
            now, then = supercell.box(), load_box(self._listed_box)
            strain = strain_for(then, (now.a - then.a, now.b - then.b, now.c - then.c))
            allowed = self._radius(then) * (1 - sqrt(sum(row.dot(row) for row in strain))) - reach
            self._atoms.overflow_if(self._radius(now) < reach, atom)
            move = supercell.separation(
                supercell.units(), load_integers(self._grid.nodes, atom)[0], supercell.place(atom)
            )
        else:
            supercell.place(atom)
            move, allowed = self._position(atom) - self._listed_positions[atom], parameter(self._skin)
        count = self._counts[0, atom]
        is_stale = ~(2.01 * move.length() < allowed) | (count > parameter(self.capacity)) | count.equals(LEFT_OUT)
        if supercell.is_periodic and supercell.confuses_far_atoms:
            is_stale |= ~self._is_nearby(self._position(atom), atom)
        self._status.raise_flag(REQUESTED, is_stale & self._is_finite(atom))
        with when(self._status[SEARCHED] > 0):
            self._grid.clear(atom)

    def _fill_cells(self, atom: Value) -> None:
        requested = self._status[REQUESTED]
        with when(atom.equals(0)):
            self._status[SEARCHED] = requested
        with when(requested > 0), when(self._is_finite(atom)):
            if self.supercell.confuses_far_atoms:
                self._listed_positions.store(atom, self._position(atom))
            self._grid.insert(atom, self._radius(self.supercell.box()))

    def _list(self, atom: Value) -> None:
        with when(self._status[SEARCHED] > 0):
            self._search(atom)
            with when(atom.equals(0)):
                self._status[REQUESTED] = 0
                for row, vector in enumerate(self.supercell.box()):
                    self._listed_box.store(row, vector)
        for pruned in self._pruned:
            pruned.prune(atom)

    def _search(self, atom: Value) -> None:
        supercell, count, of_row = self.supercell, Variable(0), self.row_reader(atom)
        radius, units, position = self._radius(supercell.box()), supercell.units(), self._position(atom)
        centre, _ = load_integers(supercell.rows, atom)
        for row, coordinates in self._grid.around(centre, radius):
            r = supercell.separation(units, centre, coordinates)
            is_listed = (r.dot(r) < radius * radius) & ~row.equals(atom)
            if supercell.confuses_far_atoms:
                is_listed &= self._is_nearby(position, of_row(row).atom)
            self._append(atom, count, row, is_listed)
        sort(self._entries, atom, self._finish(atom, select(self._is_finite(atom), count.value, LEFT_OUT)))


class PrunedList(Neighbours):
    """A pruned list. It keeps the labels and the separations, so an atom reads its own without gathering."""

    def __init__(self, atoms: "Atoms", candidates: NeighbourList, cutoff: Cutoff, capacity: int) -> None:
        super().__init__(atoms, capacity)
        self._candidates, self._cutoff = candidates, cutoff
        self._labels = Slots("neighbour_labels", capacity, atoms.count, np.int32)
        self._separations = Slots("neighbour_separations", 3 * capacity, atoms.count)

    def reader(self, atom: Value) -> Callable[[Number], Neighbour]:
        def at(slot: Number) -> Neighbour:
            label = self._labels[slot, atom]
            r = Vector(*(self._separations[3 * slot + axis, atom] for axis in range(3)))
            return Neighbour(slot, label >> TYPE_BITS, self._type_in(label), r)

        return at

    def prune(self, atom: Value) -> None:
        candidates, count, own_type = self._candidates, Variable(0), self._atoms.type_of(atom)
        of_row, listed = candidates.row_reader(atom), candidates.count(atom)
        for slot in loop(longest(listed)):
            row = candidates.row(atom, slot)
            j = of_row(row)
            cutoff = self._cutoff(own_type, j.type) if callable(self._cutoff) else parameter(float(self._cutoff))
            self._append(atom, count, row, (j.r.dot(j.r) < cutoff * cutoff) & (slot < listed))
        for slot in loop(longest(self._finish(atom, count.value))):
            j = of_row(self._entries[slot, atom])
            self._labels[slot, atom] = (j.atom << TYPE_BITS) + j.type
            for axis, part in enumerate(j.r):
                self._separations[3 * slot + axis, atom] = part
