"""What an FFT provider must offer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from mdlite.backends.interface import Device, Grid
from mdlite.formula import Value, parameter, to_float
from mdlite.plan import Array, Launch, for_each


class Convolution(ABC):
    """Transforms a grid, multiplies its spectrum, and transforms it back. Neither transform is normalised.

    The provider lays the spectrum out as it likes, and says how in `frequencies` and `multiplicities`.
    Both are large, so the engine deletes them before it asks for the launches.
    """

    description: str  # for the log
    backends: tuple[str, ...] | None = None  # that it works with; None: all
    takes_fixed_point = False  # whether it reads and clears a GPU's `grid.charges` itself
    frequencies: np.ndarray  # (size, 3): kx, ky, kz of each element, from 0 to the grid's size
    multiplicities: np.ndarray  # (size,): 2 if the element also stands for its mirror image, 0 for padding, else 1

    def __init__(self, device: Device, grid: Grid) -> None:
        self.device, self.grid = device, grid

    @abstractmethod
    def launches(self, influence: Array, power: Array | None) -> list[Launch]:
        """Multiply by `influence`. If `power` is given, put the spectrum's squared magnitude there first."""

    def new_power(self, size: int) -> Array:
        """A buffer for `launches` to put the power in."""
        return Array("power", size)

    def from_charges(self, influence: Array, power: Array | None) -> list[Launch]:
        """`launches`, after whatever brings the spread charges to where they are read."""
        charges, values = self.grid.charges, self.grid.values
        if charges is None or self.takes_fixed_point:
            return self.launches(influence, power)

        def convert(point: Value) -> None:
            values[point], charges.units[point] = to_float(charges.units[point]) * parameter(charges.unit), 0

        return [for_each("convert_charges", values.shape[0], convert), *self.launches(influence, power)]

    def lay_out_as_numpy(self) -> None:
        """[kz][ky][kx], with kx up to the Nyquist frequency."""
        size_x, size_y, size_z = self.grid.shape
        self.lay_out([*np.indices((size_z, size_y, size_x // 2 + 1), np.int32)[::-1]], half_axis=0)

    def lay_out(self, frequencies: Sequence[np.ndarray], half_axis: int, padding: np.ndarray | bool = False) -> None:
        """Describe a spectrum that holds only the lower half of `half_axis`."""
        self.frequencies = np.stack([along.ravel() for along in frequencies], axis=1, dtype=np.int32)
        twice, size = 2 * frequencies[half_axis], self.grid.shape[half_axis]
        self.multiplicities = np.where(padding | (twice > size), 0, np.where(twice % size == 0, 1, 2)).ravel()
        self.frequencies[self.multiplicities == 0] = 0
