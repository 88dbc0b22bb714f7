"""Backends allocate, copy, compile and launch. Each is imported only when it is asked for."""

from mdlite.backends.interface import Device, Request
from mdlite.errors import InputError
from mdlite.plugins import find

BUILT_IN = {
    "cpu": "mdlite.backends.cpu:CpuDevice",
    "cuda": "mdlite.backends.cuda:CudaDevice",
    "opencl": "mdlite.backends.opencl:OpenclDevice",
    "metal": "mdlite.backends.metal.device:MetalDevice",
}


def open_device(backend: str, request: Request) -> Device:
    """A backend that is asked for by name is never replaced by another."""
    if request.threads is not None and request.threads < 1:
        raise InputError(f"--threads must be at least 1, not {request.threads}")
    return find("backend", "cpu" if backend == "auto" else backend, BUILT_IN)(request)
