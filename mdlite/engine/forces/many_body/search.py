"""The parts of a neighbour search: a grid of linked cells, and the sorting of what it finds."""

from collections.abc import Iterator

import numpy as np

from mdlite.engine.forces.many_body.supercell import Supercell, heights, load_integers, store_integers
from mdlite.formula import (
    Number,
    Value,
    Variable,
    Vector,
    floor,
    longest,
    loop,
    loop_while,
    maximum,
    minimum,
    parameter,
    select,
    to_int,
    when,
)
from mdlite.formula.functions import multiply_high
from mdlite.formula.value import constant
from mdlite.plan import Array, Rows, Slots

CELLS_PER_ROW = 4  # at most


class CellGrid:
    """Where most of the supercell is empty, a smaller grid repeats across it. Far-off atoms then share cells."""

    def __init__(self, supercell: Supercell, positions: np.ndarray, radius: float) -> None:
        self._supercell, self._atoms = supercell, len(positions)
        reciprocal = np.linalg.inv(supercell.first_box)
        per_box = 1 / (np.linalg.norm(reciprocal, axis=0) * radius)
        self._shape = shape = np.maximum(per_box * supercell.repeats, 1).astype(int)
        occupied = 1 + per_box * supercell.repeats * np.ptp(positions @ reciprocal, axis=0).clip(max=1)
        while np.prod(shape, dtype=float) > CELLS_PER_ROW * supercell.size:
            shape[np.argmax(np.where(shape > 1, shape / occupied, 0))] //= 2
        self._share = -(-int(shape.prod()) // self._atoms)  # cells that each atom clears
        self._heads = Array("cell_heads", self._share * self._atoms, np.int32)  # 1 + a row in each cell, or 0
        self.nodes = Rows("cell_nodes", supercell.size)  # the coordinates at the search, and 1 + the cell's next row

    def clear(self, atom: Value) -> None:
        for cell in loop(parameter(self._share)):
            self._heads[atom * parameter(self._share) + cell] = 0

    def insert(self, atom: Value, radius: Number) -> None:
        """Link an atom and all its copies into their cells."""
        divisions = self._divisions(radius)
        for copy in loop(parameter(self._supercell.copies)):
            row = copy * parameter(self._atoms) + atom
            coordinates, _ = load_integers(self._supercell.rows, row)
            cell: Number = 0
            for along, (cells, repeats) in zip(coordinates, divisions):
                cell = cell * cells + multiply_high(along * repeats, cells)
            store_integers(self.nodes, row, coordinates, self._heads.exchange(cell, row + 1))

    def around(self, centre: Vector, radius: Number) -> Iterator[tuple[Value, Vector]]:
        """A loop over the rows in the nearby cells and their coordinates, in no defined order."""
        for cell in self._nearby_cells([*zip(centre, self._divisions(radius))], 0):
            node = Variable(self._heads[cell])
            for _ in loop_while(lambda node=node: node.value > 0):  # type: ignore[misc]
                row = node.value - 1
                coordinates, following = load_integers(self.nodes, row)
                yield row, coordinates
                node.set(following)

    def _nearby_cells(self, axes: list[tuple[Value, tuple[Value, Value]]], outer: Number) -> Iterator[Number]:
        if not axes:
            yield outer
            return
        along, (cells, repeats) = axes[0]
        first = multiply_high(along * repeats, cells) - 1
        for step in loop(minimum(cells, 3)):
            cell = first + step
            cell = select(cell < 0, cell + cells, select(cell < cells, cell, cell - cells))
            yield from self._nearby_cells(axes[1:], outer * cells + cell)

    def _divisions(self, radius: Number) -> list[tuple[Value, Value]]:
        """For each axis of the current supercell: the grid's cells, and how often it repeats."""
        found = []
        for height, most in zip(heights(self._supercell.box()), self._shape):
            fitting = maximum(minimum(floor(height / (1.0001 * radius)), 1e6), 1.0)
            cells = minimum(fitting, parameter(float(most)))
            found.append((to_int(cells), to_int((fitting + 0.5) / cells)))
        return found


def sort(numbers: Slots, item: Value, count: Value) -> None:
    """Sort an item's first `count` slots by Batcher's bitonic network, in which all lanes compare the same slots."""
    length, one = longest(count), constant(1, "int")
    for stage in loop(sum(select(length > 1 << bit, 1, 0) for bit in range(numbers.shape[0].bit_length()))):
        for step in loop(stage + 1):
            bit = stage - step
            stride = one << bit
            partner = select(step.equals(0), 2 * stride - 1, stride)
            for pair in loop(((length >> bit + 1) + 1) << bit):
                low = pair + (pair & -stride)
                high = low ^ partner
                with when(high < length):
                    first, second = numbers[low, item], numbers[high, item]
                    swaps = (high < count) & (second < first)
                    numbers[low, item], numbers[high, item] = select(swaps, second, first), select(swaps, first, second)
