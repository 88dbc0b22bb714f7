"""FFT providers. PME needs one thing of them: to filter a real grid in Fourier space."""

import math

from mdlite.backends.interface import Device, Grid
from mdlite.errors import InputError
from mdlite.fft.butterflies import is_smooth
from mdlite.fft.interface import Convolution
from mdlite.plugins import find

BUILT_IN = {
    "builtin": "mdlite.fft.builtin_cpu:CpuConvolution",
    "numpy": "mdlite.fft.host:NumpyConvolution",
    "scipy": "mdlite.fft.host:ScipyConvolution",
}


def provider(name: str, device: Device) -> type[Convolution]:
    return find("fft", "builtin" if name == "auto" else name, BUILT_IN)


def convolution(name: str, device: Device, grid: Grid) -> Convolution:
    if name in ("auto", "builtin") and not is_smooth(math.prod(grid.shape)):
        if name == "builtin":
            raise InputError(
                f"the PME grid {' x '.join(map(str, grid.shape))} has a prime factor above 13, which --fft builtin "
                "cannot do; change fourier-nx, -ny and -nz, or use --fft scipy"
            )
        name = "scipy"
    return provider(name, device)(device, grid)
