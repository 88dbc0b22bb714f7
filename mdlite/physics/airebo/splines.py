"""The switching functions and the splines."""

import math

import numpy as np

from mdlite.formula import Number, cos, floor, maximum, minimum, polynomial, select, to_int
from mdlite.plan import Rows


def _clamped(x: Number, low: Number, high: Number) -> Number:
    """`low` if x is NaN, so that an index made from it is safe."""
    return minimum(maximum(x, low), high)


def cosine_switch(x: Number, low: Number, per_width: Number) -> Number:
    """1 up to `low`, and 0 from `low` + 1 / `per_width` on."""
    return 0.5 + 0.5 * cos(math.pi * _clamped((x - low) * per_width, 0.0, 1.0))


def cubic_switch(x: Number, low: Number, per_width: Number) -> Number:
    """As `cosine_switch`, with a cubic between the ends."""
    t = _clamped((x - low) * per_width, 0.0, 1.0)
    return 1 - t * t * (3 - 2 * t)


def quintic_splines(knots: np.ndarray, curves: np.ndarray, x: Number) -> list[Number]:
    """`curves` is (curves, pieces, 6): the coefficients about each piece's middle. Beyond the knots they are flat."""

    def of_piece(numbers: np.ndarray) -> Number:
        found = float(numbers[0])
        for knot, number in zip(knots[1:-1].tolist(), numbers[1:].tolist()):
            found = select(x >= knot, number, found)
        return found

    inside = x if knots[0] <= -1 and knots[-1] >= 1 else _clamped(x, *knots[[0, -1]].tolist())
    from_middle = inside - of_piece((knots[:-1] + knots[1:]) / 2)
    return [polynomial(from_middle, [*map(of_piece, curve.T)]) for curve in curves]


class GridSpline:
    """Bicubic or tricubic Hermite interpolation between knots at whole numbers. It is constant beyond the grid."""

    def __init__(self, name: str, knots: np.ndarray) -> None:
        """`knots` is (tables, knots along each axis, 4): the value, and the slope along each axis."""
        self._shape = knots.shape[1:-1]
        self._rows = Rows(name, knots.size // 4).holding(knots)

    def __call__(self, table: Number, *point: Number) -> Number:
        first, fractions = table, []
        for x, count in zip(point, self._shape):
            x = _clamped(x, 0.0, count - 1.0)
            cell = minimum(floor(x), count - 2.0)
            first = first * count + cell
            fractions.append(x - cell)
        first = to_int(first)
        offsets = (np.ravel_multi_index(corner, self._shape) for corner in np.ndindex(*[2] * len(point)))
        corners = [_numbers(self._rows, first + int(offset))[: 1 + len(point)] for offset in offsets]
        for t in reversed(fractions):  # each round takes away the last axis, and its slope
            corners = [_between(t, low, high) for low, high in zip(corners[::2], corners[1::2])]
        return corners[0][0]


def _between(t: Number, low: list[Number], high: list[Number]) -> list[Number]:
    rise, bow = t * t * (3 - 2 * t), t * (1 - t)
    value, *slopes = (start + rise * (end - start) for start, end in zip(low[:-1], high[:-1]))
    return [value + bow * ((1 - t) * low[-1] - t * high[-1]), *slopes]


def _numbers(rows: Rows, index: Number) -> list[Number]:
    vector, fourth = rows.load(index)
    return [*vector, fourth]
