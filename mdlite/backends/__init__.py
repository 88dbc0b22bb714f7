"""Backends allocate, copy, compile and launch. Each is imported only when it is asked for."""

from typing import Any

from mdlite.backends.interface import Device, Request
from mdlite.errors import InputError
from mdlite.plugins import find, names

BUILT_IN = {
    "cpu": "mdlite.backends.cpu:CpuDevice",
    "cuda": "mdlite.backends.cuda:CudaDevice",
    "hip": "mdlite.backends.hip:HipDevice",
    "opencl": "mdlite.backends.opencl:OpenclDevice",
    "metal": "mdlite.backends.metal.device:MetalDevice",
    "metalcompute": "mdlite.backends.metal.compute:MetalcomputeDevice",
}


def backend_names() -> list[str]:
    return names("backend", BUILT_IN)


def backend_class(name: str) -> Any:
    """The subclass of Device that has this name."""
    return find("backend", name, BUILT_IN)


def open_device(backend: str, request: Request) -> Device:
    if request.threads is not None and request.threads < 1:
        raise InputError(f"--threads must be at least 1, not {request.threads}")
    return backend_class(backend)(request)
