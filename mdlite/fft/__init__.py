"""FFT providers. PME needs one thing of them: to filter a real grid in Fourier space."""

import math

from mdlite.backends.interface import Device, Grid
from mdlite.errors import InputError
from mdlite.fft.butterflies import is_smooth
from mdlite.fft.interface import Convolution
from mdlite.plugins import find

BUILT_IN = {
    "builtin": "mdlite.fft.builtin_gpu:GpuConvolution",
    "vkfft": "mdlite.fft.libraries:VkfftConvolution",
    "cufft": "mdlite.fft.libraries:CufftConvolution",
    "numpy": "mdlite.fft.host:NumpyConvolution",
    "scipy": "mdlite.fft.host:ScipyConvolution",
}


def provider(name: str, device: Device) -> type[Convolution]:
    offered = BUILT_IN | {"builtin": "mdlite.fft.builtin_cpu:CpuConvolution"} if device.backend == "cpu" else BUILT_IN

    def suits(candidate: type[Convolution]) -> bool:
        return candidate.backends is None or device.backend in candidate.backends

    chosen = find("fft", "builtin" if name == "auto" else name, offered)
    if not suits(chosen):
        others = ", ".join(other for other in offered if suits(find("fft", other, offered)))
        raise InputError(f"--fft {name} does not work with the {device.backend} backend. Use one of {others}.")
    return chosen


def convolution(name: str, device: Device, grid: Grid) -> Convolution:
    if name in ("auto", "builtin") and not is_smooth(math.prod(grid.shape)):
        if name == "builtin":
            raise InputError(
                f"the PME grid {' x '.join(map(str, grid.shape))} has a prime factor above 13, which --fft builtin "
                "cannot do; change fourier-nx, -ny and -nz, or use --fft scipy"
            )
        name = "scipy"
    return provider(name, device)(device, grid)
