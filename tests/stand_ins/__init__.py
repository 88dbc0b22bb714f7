"""Stand-in drivers, on which the real CUDA, HIP and Metal backends run without their hardware.

with installed("m1") as driver:
    mdlite.evaluate(system, settings, backend=driver.backend)
"""

import sys
from contextlib import contextmanager
from functools import partial
from unittest import mock

from .cuda import CudaDriver
from .metal import MetalDriver
from .metalcompute import MetalcomputeDriver

MACHINES = {
    "nvidia": CudaDriver,
    "rdna": partial(CudaDriver, backend="hip"),
    "cdna": partial(CudaDriver, backend="hip", lanes=64),
    "m1": MetalDriver,
    "m3": partial(MetalDriver, "Apple M3 Pro", ("Apple5", "Apple6", "Apple7", "Apple8", "Apple9", "Mac2")),
    "radeon": partial(MetalDriver, "AMD Radeon Pro 580", ("Mac2",), lanes=64, unified=False, macos=13),
    "intel": partial(MetalDriver, "Intel(R) Iris(TM) Plus Graphics", ("Mac2",), lanes=16, macos=13),
    "virtual": partial(MetalDriver, "Apple Paravirtual device", ("Apple5",)),
}


@contextmanager
def replaced_modules(modules):
    """The backends are imported afresh inside, and forgotten afterwards. A module that is None cannot be imported."""

    def take_out():
        backends = tuple(f"mdlite.backends.{name}" for name in ("cuda", "hip", "through_cupy", "metal"))
        return {name: sys.modules.pop(name) for name in [*sys.modules] if name in modules or name.startswith(backends)}

    before = take_out()
    sys.modules.update(modules)
    try:
        yield
    finally:
        take_out()
        sys.modules.update(before)


@contextmanager
def installed(machine, **changes):
    """The check on first use is left out: its peptide would take the emulator minutes."""
    driver = (MACHINES | {"metalcompute": MetalcomputeDriver})[machine](**changes)
    with replaced_modules(driver.modules()), mock.patch("mdlite.validation.first_use.ensure_checked"):
        yield driver
