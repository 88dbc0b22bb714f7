"""What another package may import to extend mdlite. See docs/extending.md."""

from mdlite.fft.host import NumpyConvolution as HostFFT

__all__ = ["HostFFT"]
