"""FFT libraries that run on the device's own queue, inside the batch: VkFFT and cuFFT."""

import importlib
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mdlite.backends.interface import Device, Grid
from mdlite.errors import InputError
from mdlite.fft.interface import Convolution
from mdlite.formula import Value
from mdlite.plan import Array, DeviceCall, Launch, for_each

Transform = Callable[[Any, Any], object]  # (source, target), as the executor's own kind of array


class LibraryConvolution(Convolution):
    def __init__(self, device: Device, grid: Grid) -> None:
        super().__init__(device, grid)
        self.lay_out_as_numpy()
        self._spectrum = Array("spectrum", 2 * len(self.frequencies))
        self._plans: dict[int, tuple[Transform, Transform]] = {}
        buffers = grid.values, self._spectrum
        self._forward = DeviceCall(f"{self.description}_forward", partial(self._prepare, True), buffers)
        self._backward = DeviceCall(f"{self.description}_backward", partial(self._prepare, False), buffers)

    @abstractmethod
    def plan(self, executor: Any, real: Any) -> tuple[Transform, Transform]:
        """Unnormalised transforms out of place, forward and backward, which neither allocate nor wait."""

    def launches(self, influence: Array, power: Array | None) -> list[Launch]:
        spectrum = self._spectrum

        def multiply(index: Value) -> None:
            real, imaginary = spectrum[2 * index], spectrum[2 * index + 1]
            spectrum[2 * index], spectrum[2 * index + 1] = real * influence[index], imaginary * influence[index]
            if power:
                power[index] = real * real + imaginary * imaginary

        return [self._forward, for_each("filter", influence.shape[0], multiply), self._backward]

    def _prepare(self, forward: bool, executor: Any, replica: int) -> Callable[[], object]:
        size_x, size_y, size_z = self.grid.shape
        real = executor.array(self.grid.values, replica, (size_z, size_y, size_x), np.float32)
        waves = executor.array(self._spectrum, replica, (size_z, size_y, size_x // 2 + 1), np.complex64)
        if replica not in self._plans:
            self._plans[replica] = self.plan(executor, real)
        there, back = self._plans[replica]
        return partial(there, real, waves) if forward else partial(back, waves, real)


class VkfftConvolution(LibraryConvolution):
    description = "VkFFT"
    backends = ("opencl", "cuda")

    def __init__(self, device: Device, grid: Grid) -> None:
        super().__init__(device, grid)
        try:
            self._application = importlib.import_module(f"pyvkfft.{device.backend}").VkFFTApp
        except (ImportError, OSError) as error:
            remedy = f"VKFFT_BACKEND={device.backend} pip install pyvkfft"
            raise InputError(f"--fft vkfft is not available ({error}). Install it with: {remedy}") from None

    def plan(self, executor: Any, real: Any) -> tuple[Transform, Transform]:
        where = {"queue" if self.device.backend == "opencl" else "stream": executor.library_queue}
        application = self._application(real.shape, real.dtype, ndim=3, inplace=False, norm=0, r2c=True, **where)
        return application.fft, application.ifft


class CufftConvolution(LibraryConvolution):
    description = "cuFFT"
    backends = ("cuda",)

    def __init__(self, device: Device, grid: Grid) -> None:
        super().__init__(device, grid)
        try:
            self._cufft = importlib.import_module("cupy.cuda").cufft  # as an attribute, it first finds the library
        except ImportError as error:
            remedy = 'pip install "cupy-cuda13x[ctk]" (or cupy-cuda12x)'
            raise InputError(f"--fft cufft is not available ({error}). Install it with: {remedy}") from None

    def plan(self, executor: Any, real: Any) -> tuple[Transform, Transform]:
        """A plan's own `fft` runs on the current stream. `cupy.fft` would allocate and scale."""
        get_plan = importlib.import_module("cupyx.scipy.fftpack").get_fft_plan
        waves = executor.array(self._spectrum, 0, (*real.shape[:2], real.shape[2] // 2 + 1), np.complex64)
        there, back = get_plan(real, real.shape, value_type="R2C"), get_plan(waves, real.shape, value_type="C2R")
        return (
            partial(there.fft, direction=self._cufft.CUFFT_FORWARD),
            partial(back.fft, direction=self._cufft.CUFFT_INVERSE),
        )
