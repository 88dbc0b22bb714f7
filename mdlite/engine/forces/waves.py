"""What PME needs to know of each element of the spectrum, packed into one int, since a large grid has millions."""

import math
from itertools import accumulate

import numpy as np

from mdlite.formula import Number, Value, Vector, parameter, to_float
from mdlite.physics import pme
from mdlite.plan import Array, Table

MULTIPLICITY_BITS = 2  # the lowest; the frequencies of the largest grid take the other 30
AT_ONCE = 2**16  # elements that the host packs
FEWEST_SHARED = 2**20  # elements; a shorter table is small enough as it is
ROW_BITS = 4


class _SharedRows:
    """A table of ints, cut into rows. Most rows equal another but for a constant, and those are stored once."""

    def __init__(self, numbers: np.ndarray) -> None:
        rows = np.pad(numbers, (0, -len(numbers) % 2**ROW_BITS)).reshape(-1, 2**ROW_BITS)
        distinct, places = np.unique((rows - rows[:, :1]).view(f"V{rows[0].nbytes}").ravel(), return_inverse=True)
        self._constants, self._starts = Array.of("waves", rows[:, 0]), Array.of("wave_starts", places << ROW_BITS)
        self._rows = Array.of("wave_rows", distinct.view(np.int32))

    def __getitem__(self, index: Value) -> Value:
        row = index >> ROW_BITS
        return self._constants[row] + self._rows[self._starts[row] + (index & 2**ROW_BITS - 1)]


class Waves:
    def __init__(
        self,
        frequencies: np.ndarray,
        multiplicities: np.ndarray,
        shape: tuple[int, int, int],
        order: int,
        highest: tuple[int, int, int],
    ) -> None:
        """The first two are a `Convolution`'s. A wave beyond the `highest` frequency of any axis has no influence."""
        self.count, self._lowest = len(frequencies), (-(shape[0] // 2), -(shape[1] // 2), 0)
        along = [np.arange(lowest, size // 2 + 1)[:size] for lowest, size in zip(self._lowest, shape)]
        self._bits = [(len(signed) - 1).bit_length() for signed in along]
        self._shifts = [*accumulate([MULTIPLICITY_BITS, *self._bits[:2]])]
        self._corrections = [
            Array.of("spline_correction", pme.spline_correction(size, order)[signed] * (abs(signed) <= limit))
            for signed, size, limit in zip(along, shape, highest)
        ]
        packed = multiplicities.astype(np.uint32)
        for start in range(0, self.count, AT_ONCE):
            places = pme.signed_frequencies(frequencies[start : start + AT_ONCE], shape) - self._lowest
            packed[start : start + AT_ONCE] |= (places @ np.left_shift(1, self._shifts)).astype(np.uint32)
        packed = packed.view(np.int32)
        self._table = Table("waves", packed[:, None]) if self.count < FEWEST_SHARED else _SharedRows(packed)

    def line(self, index: Value) -> tuple[Vector, Number, Number]:
        """Of the item that is being traced: its signed frequencies, its spline correction and its multiplicity."""
        packed = self._table.line()[0] if isinstance(self._table, Table) else self._table[index]
        places = [packed >> parameter(shift) & parameter(2**bits - 1) for shift, bits in zip(self._shifts, self._bits)]
        frequency = Vector(*(to_float(place + parameter(lowest)) for place, lowest in zip(places, self._lowest)))
        correction = math.prod(table[place] for table, place in zip(self._corrections, places))
        return frequency, correction, to_float(packed & 2**MULTIPLICITY_BITS - 1)
