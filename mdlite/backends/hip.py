"""The HIP backend, for AMD's GPUs under ROCm."""

from mdlite.backends.gpu.kernels import Dialect
from mdlite.backends.interface import Request
from mdlite.errors import InputError

INSTALL = 'pip install "cupy-rocm-7-0>=14.2"'  # earlier ones refuse to capture a graph
OPTIONS = ("-ffp-contract=off",)

try:
    from mdlite.backends.through_cupy import CupyDevice, cupy, runtime
except ImportError as error:
    cause = error.__cause__ or error  # CuPy wraps it in a page of advice
    raise InputError(f"the hip backend is not installed ({cause}). Install ROCm 7, and then: {INSTALL}") from None


class HipDevice(CupyDevice):
    backend = "hip"
    options, install = OPTIONS, INSTALL
    streams = 1  # ROCm prepares a graph's packets in advance only if it has no branches (clr, GraphExec::Init)
    requirements = (
        "an AMD GPU that rocminfo lists and HIP_VISIBLE_DEVICES does not hide, ROCm 7 with hipcc on the PATH, "
        "and CuPy for it"
    )

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.dialect = Dialect("hip", self.properties["warpSize"], warps=4, shuffles=True, wide_atomics=True)
        major, minor = divmod(runtime.driverGetVersion() // 100_000, 100)
        self.description = (
            f"{self.name}, {self.properties['gcnArchName'].decode()}, HIP {major}.{minor}, "
            f"CuPy {cupy.__version__}, {self.dialect}"
        )
