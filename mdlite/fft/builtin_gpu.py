"""The built-in FFT's buffers and launches on a GPU; kernels/fourier.c has the loop."""

import math

import numpy as np

from mdlite.backends.gpu.kernels import loop
from mdlite.backends.interface import Device, Grid
from mdlite.fft.butterflies import butterfly, twiddle_factors, two_factors
from mdlite.fft.interface import Convolution
from mdlite.plan import Array, Launch

THREADS = 128  # in a group, at most
SHARED_POINTS = 2048  # complex numbers: 16 KiB, half of what every device has


class GpuConvolution(Convolution):
    description = "built in"
    takes_fixed_point = True

    def __init__(self, device: Device, grid: Grid) -> None:
        super().__init__(device, grid)
        self.lay_out_as_numpy()
        self._spectrum = Array("spectrum", 2 * len(self.frequencies))
        self._twiddles = {size: Array.of(f"twiddles_{size}", twiddle_factors(size)) for size in grid.shape}

    def launches(self, influence: Array, power: Array | None) -> list[Launch]:
        passes = (0, True, False), (1, True, False), (2, True, True), (1, False, True), (0, False, True)
        return [self._pass(*each, influence, power if each[0] == 2 else None) for each in passes]

    def _pass(self, axis: int, forward: bool, backward: bool, influence: Array, power: Array | None) -> Launch:
        grid, size = self.grid, self.grid.shape[axis]
        assert grid.charges is not None
        shape, (first, second) = (grid.shape[0] // 2 + 1, *grid.shape[1:]), two_factors(size)
        lines, stride = math.prod(shape) // shape[axis], math.prod(shape[:axis])
        group_lines = 2 ** int(np.log2(max(1, min(THREADS // second, SHARED_POINTS // size))))
        given = dict(
            short_transform=butterfly(first, False),
            long_transform=butterfly(second, False),
            twiddle_parts=self._twiddles[size],
            lines=lines,
            stride=stride,
            block_stride=stride * shape[axis],
            spectrum_parts=self._spectrum,
            charges=grid.charges.units,
            charge_per_unit=grid.charges.unit,
            grid=grid.values,
            influence=influence,
            power=power or influence,
        )
        constants = dict(
            first=first, second=second, lines=group_lines, real=axis == 0, forward=forward, backward=backward
        )
        return loop(
            "fourier",
            given,
            constants | {"with_power": power is not None},
            -(-lines // group_lines),
            group_lines * second,
        )
