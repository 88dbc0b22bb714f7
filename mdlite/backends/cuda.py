"""The CUDA backend, for NVIDIA's GPUs."""

from mdlite.backends.gpu.kernels import Dialect
from mdlite.backends.interface import Request
from mdlite.errors import InputError

INSTALL = 'pip install "cupy-cuda13x[ctk]" (cupy-cuda12x for a driver before 580, or a GPU before Turing)'
OPTIONS = ("--fmad=false",)

try:
    from mdlite.backends.through_cupy import CupyDevice, cupy, runtime
except ImportError as error:
    cause = error.__cause__ or error  # CuPy wraps it in a page of advice
    raise InputError(f"the cuda backend is not installed ({cause}). Install it with: {INSTALL}") from None


class CudaDevice(CupyDevice):
    backend = "cuda"
    dialect = Dialect("cuda", lanes=32, warps=4, shuffles=True, wide_atomics=True)
    options, streams, install = OPTIONS, 8, INSTALL
    requirements = (
        "an NVIDIA GPU that nvidia-smi lists and CUDA_VISIBLE_DEVICES does not hide, NVIDIA's driver, "
        "and the CuPy and CUDA libraries that suit both"
    )

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        major, minor = divmod(runtime.driverGetVersion() // 10, 100)
        self.description = (
            f"{self.name}, sm_{self.properties['major']}{self.properties['minor']}, driver for CUDA {major}.{minor}, "
            f"CuPy {cupy.__version__}, {self.dialect}"
        )
