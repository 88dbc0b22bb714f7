"""The atoms' fractional coordinates in a supercell, as 32-bit integers.

The supercell repeats the box until no neighbour is half-way across it, so each image within reach is a row of its own.
Integers wrap around by themselves, so the difference of two rows is their minimum image, with no loss of precision.
A very long box would spread the integers too thin, so there the supercell is a part of the box.
"""

import math
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from mdlite.formula import Number, Value, Vector, loop, minimum, nearest, parameter, to_float, to_int
from mdlite.formula.functions import reinterpret
from mdlite.physics.box import Box
from mdlite.plan import Array, Rows

if TYPE_CHECKING:
    from mdlite.engine.forces.many_body.atoms import Atoms

PERIOD = 2**32
# nm. It stands for a period that is missing or far longer, and the search tells apart the atoms that this confuses.
VACUUM = 64.0
ROOM_TO_SHRINK = 1.15
COARSE = 1024  # parts of a box vector, few enough for exact products in FP32
TYPE_BITS = 7


def heights(box: Box) -> list[Number]:
    """The distances between opposite faces."""
    return [1 / across.length() for across in box.reciprocal()]


def load_integers(rows: Rows, row: Number) -> tuple[Vector, Value]:
    vector, fourth = rows.load(row)
    return Vector(*map(reinterpret, vector)), reinterpret(fourth)


def store_integers(rows: Rows, row: Number, vector: Vector, fourth: Value) -> None:
    rows.store(row, Vector(*map(reinterpret, vector)), reinterpret(fourth))


class Supercell:
    """Row `copy * atoms + atom` has the coordinates, and then a label: the atom's number above its type."""

    def __init__(self, atoms: "Atoms", reach: float, skin: float) -> None:
        system, self._state, self._atoms = atoms.context.system, atoms.context.state, atoms
        self.is_periodic = bool(system.box.any())
        self.first_box = box = system.box if self.is_periodic else VACUUM * np.eye(3)
        # Another supercell rounds differently, so it grows only if larger lists have not ended the overflows.
        width = 2 * max(reach + skin, ROOM_TO_SHRINK * reach) * max(1, atoms.growth // 4)
        per_height = np.linalg.norm(np.linalg.inv(box), axis=0)
        needed = np.maximum(width * per_height, np.minimum(VACUUM * per_height, 1))
        if atoms.context.settings.has_walls:  # z has no period, so its other copies stay empty
            needed[2] += 1
        self.repeats = 2 ** np.ceil(np.log2(needed))
        self.confuses_far_atoms = not self.is_periodic or self.repeats.min() < 1
        whole = np.ceil(self.repeats).astype(int)
        filled = [*whole[:2], 1 if atoms.context.settings.has_walls else whole[2]]
        shifts = np.indices(filled).reshape(3, -1).T * (PERIOD // whole)
        self.copies, self.size = len(shifts), len(shifts) * atoms.count
        self._shifts = Array.of("supercell_shifts", shifts.astype(np.uint32).view(np.int32))
        self.rows = Rows("supercell", self.size)

    def _box(self) -> Box:
        if self.is_periodic:
            return self._state.box().like(self.first_box)
        return Box.of(self.first_box.tolist())

    def box(self) -> Box:
        """The supercell's box vectors."""
        repeats = map(parameter, self.repeats) if self.is_periodic else [1.0] * 3
        return Box(*(vector * times for vector, times in zip(self._box(), repeats)))

    def narrowest(self, box: Box) -> Number:
        return reduce(minimum, heights(box))

    def units(self) -> Box:
        """What 1 in each coordinate stands for."""
        return Box(*(vector * (1 / PERIOD) for vector in self.box()))

    @staticmethod
    def separation(units: Box, start: Vector, end: Vector) -> Vector:
        x, y, z = map(to_float, end - start)
        return units.a * x + units.b * y + units.c * z

    def place(self, atom: Value) -> Vector:
        """Store the rows of an atom's copies, and return its own coordinates."""
        own, label = self._coordinates(self._atoms.in_system(atom)), (atom << TYPE_BITS) + self._atoms.type_of(atom)
        if self.copies == 1:
            store_integers(self.rows, atom, own, label)
            return own
        for copy in loop(parameter(self.copies)):
            shift = Vector(*(self._shifts[3 * copy + axis] for axis in range(3)))
            store_integers(self.rows, copy * parameter(self._atoms.count) + atom, own + shift, label)
        return own

    def store_beside(self, rows: Rows, atom: Value, number: Value) -> None:
        """Copy an atom's coordinates to `rows`, with `number` for the label. Neighbours then get both in one load."""
        for copy in loop(parameter(self.copies)):
            row = copy * parameter(self._atoms.count) + atom
            rows.store(row, self.rows[row], number)

    def _coordinates(self, atom: Value) -> Vector:
        """An atom's integer coordinates, continuous in time. Two parts keep the precision of its position."""
        box, position = self._box(), self._state.position(atom)
        coarse = [nearest(position.rounded.dot(across) * COARSE) for across in box.reciprocal()]
        rest = position.rounded
        for part in self._split(box):
            rest = rest - sum((vector * (count / COARSE) for vector, count in zip(part, coarse)), Vector())
        rest = rest + position.remainder
        found = []
        for across, count, images, repeats in zip(box.reciprocal(), coarse, self._state.images[atom], self.repeats):
            unit = int(PERIOD / repeats)
            whole = to_int(count) + (to_int(images) * COARSE if self.is_periodic else 0)
            found.append(whole * parameter(unit // COARSE) + to_int(nearest(rest.dot(across) * parameter(float(unit)))))
        return Vector(*found)

    def _split(self, box: Box) -> list[Box]:
        """The box as a part with few bits, whose multiples add up exactly, and the rest."""
        if not self.is_periodic:
            return [box]
        step = parameter(2.0 ** math.ceil(math.log2(abs(self.first_box).max())) / COARSE)
        high = Box(*(Vector(*(nearest(each / step) * step for each in vector)) for vector in self._state.box()))
        high = high.like(self.first_box)
        return [high, Box(*(whole - part for whole, part in zip(box, high)))]
