"""The built-in FFT's buffers and launches on the CPU; backends/cpu/loops/fourier.py has the loops."""

import numpy as np

from mdlite.backends.cpu import CpuDevice
from mdlite.backends.cpu.codelets import codelet_address
from mdlite.backends.cpu.layout import round_up, splits_planes
from mdlite.backends.cpu.records import GridLayout
from mdlite.backends.cpu.target import LANES
from mdlite.backends.interface import Grid
from mdlite.fft.butterflies import butterfly, twiddle_factors, two_factors
from mdlite.fft.interface import Convolution
from mdlite.plan import Array, Launch, Loop, Use


class CpuConvolution(Convolution):
    description = "built in"

    def __init__(self, device: CpuDevice, grid: Grid) -> None:
        super().__init__(device, grid)
        size_x, size_y, size_z = grid.shape
        self._half_pitch = round_up(size_y // 2 + 1, LANES)
        self._columns = size_x * self._half_pitch
        block, kz, lane = np.indices((self._columns // LANES, size_z, LANES), np.int32)
        self.lay_out((*np.divmod(block * LANES + lane, self._half_pitch), kz), half_axis=1)

        plan, twiddles = [], np.zeros(0)
        for size in grid.shape:
            first, second = two_factors(size)
            codelets = codelet_address(butterfly(first, True)), codelet_address(butterfly(second, False))
            plan += [*codelets, first, second, twiddles.size]
            twiddles = np.append(twiddles, twiddle_factors(size))
        self._axes = {"plan": Array("fft_plan", 15, np.int64).holding(plan), "twiddles": Array.of("twiddles", twiddles)}
        self._scratch_pitch = round_up(2 * LANES * grid.row_pitch + 4 * LANES * max(grid.shape), 32)
        self._scratch = Array("fft_scratch", device.shares * self._scratch_pitch)
        self._split = splits_planes(grid.shape, device.shares)
        self._halfway = Array(
            "halfway", (size_z if self._split else device.shares) * 2 * grid.row_pitch * self._half_pitch
        )

    def _planes(self, backward: bool) -> list[Loop]:
        grid = self.grid
        given = dict(
            **self._axes,
            grid=grid.values,
            layout=GridLayout(*grid.shape, grid.row_pitch, grid.plane_pitch),
            halfway=self._halfway,
            half_pitch=self._half_pitch,
            scratch=self._scratch,
            scratch_pitch=self._scratch_pitch,
        )
        y, x = -(-grid.shape[0] // (2 * LANES)), self._half_pitch // LANES
        passes = [(y, 0, y), (0, x, x)] if self._split else [(y, x, 1)]
        changes: dict[str, Use] = dict.fromkeys(("halfway", "scratch"), "write")
        changes["grid"] = "write" if self._split else "add"  # each share has the planes that it summed
        return [
            Loop(
                "fourier.planes",
                dict(backward=int(backward), blocks_y=y, blocks_x=x, parts=parts, **given),
                changes=changes,
            )
            for y, x, parts in (passes[::-1] if backward else passes)
        ]

    def new_power(self, size: int) -> Array:
        return self.grid.spare or super().new_power(size)

    def launches(self, influence: Array, power: Array | None) -> list[Launch]:
        grid = self.grid
        columns = dict(
            **self._axes,
            size_z=grid.shape[2],
            columns=self._columns,
            spectrum=grid.values,
            plane_pitch=grid.plane_pitch,
            influence=influence,
            power=power or influence,
            with_power=int(power is not None),
            scratch=self._scratch,
            scratch_pitch=self._scratch_pitch,
        )
        return [*self._planes(backward=False), Loop("fourier.filter_columns", columns), *self._planes(backward=True)]
