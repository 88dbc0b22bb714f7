"""numpy's and scipy's FFTs. They run in Python, so they cut a batch at every step."""

import importlib
from functools import partial
from types import ModuleType

import numpy as np

from mdlite.backends.interface import Device, Grid
from mdlite.fft.interface import Convolution
from mdlite.plan import Array, HostCall, Launch


class NumpyConvolution(Convolution):
    module = "numpy.fft"

    def __init__(self, device: Device, grid: Grid) -> None:
        super().__init__(device, grid)
        self.description = f"{self.module} on the host, which cuts each batch at every step"
        self.lay_out_as_numpy()

    def launches(self, influence: Array, power: Array | None) -> list[Launch]:
        buffers = (self.grid.values, influence, power) if power else (self.grid.values, influence)
        return [HostCall(self.module, partial(self._convolve, importlib.import_module(self.module)), buffers)]

    def _convolve(
        self, fft: ModuleType, memory: np.ndarray, influence: np.ndarray, power: np.ndarray | None = None
    ) -> None:
        strides = [memory.itemsize * pitch for pitch in (self.grid.plane_pitch, self.grid.row_pitch, 1)]
        values = np.lib.stride_tricks.as_strided(memory, self.grid.shape[::-1], strides)
        with np.errstate(all="ignore"):  # a blow-up is reported by the integrator
            spectrum = fft.rfftn(values)
            if power is not None:
                power[:] = (spectrum.real**2 + spectrum.imag**2).ravel()
            values[...] = fft.irfftn(spectrum * influence.reshape(spectrum.shape), values.shape, (0, 1, 2), "forward")


class ScipyConvolution(NumpyConvolution):
    module = "scipy.fft"
