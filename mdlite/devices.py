"""Choose a device for `--backend auto`, and make sure that any device has passed its check before it is used."""

import contextlib
import hashlib
import json
import logging
import math
import os
import platform
from dataclasses import replace
from importlib.util import find_spec

from mdlite.backends import backend_class, open_device
from mdlite.backends.cpu.target import performance_cores
from mdlite.backends.interface import Device, Request
from mdlite.cache import recall, remember
from mdlite.engine.stepping.trial import Trial
from mdlite.errors import InputError, SimulationError
from mdlite.settings import Settings
from mdlite.system import System

GPU_PACKAGES = {"cuda": "cupy", "hip": "cupy", "metal": "Metal", "opencl": "pyopencl"}
SURELY_PARALLEL = 1000  # atoms for each thread, from which more threads always pay
TRIAL_SECONDS = 0.3

log = logging.getLogger("mdlite")

Choice = tuple[str, int, int]  # backend, device, threads


def open_checked(backend: str, request: Request, fft: str) -> Device:
    """Open a device and check it on first use. "auto" is the CPU, as single evaluations do not repay a GPU's start."""
    device = open_device("cpu" if backend == "auto" else backend, request)
    if device.backend != "cpu":
        from mdlite.validation.first_use import ensure_checked

        ensure_checked(device, fft)
    return device


def gpus() -> list[tuple[str, int]]:
    """Backends and device numbers. A CPU that poses as an OpenCL device is left out."""
    found = []
    for backend, package in GPU_PACKAGES.items():
        with contextlib.suppress(InputError):
            listed = backend_class(backend).listing() if find_spec(package) else []
            found += [(backend, number) for number, device in enumerate(listed) if device.is_gpu]
    return found


def choice_entry(system: System, settings: Settings, *circumstances: object) -> str:
    """Where the cache keeps the choice of a device for systems of this size and kind."""
    machine = platform.node(), os.environ.get("CUDA_VISIBLE_DEVICES"), circumstances
    kind = round(2 * math.log2(len(system))), settings.coulomb, f"{settings.coulomb_cutoff:.1f}", sorted(system.terms)
    return f"chosen/{hashlib.sha256(repr((machine, kind)).encode()).hexdigest()[:32]}"


def open_fastest(system: System, settings: Settings, request: Request, fft: str) -> tuple[Device, str]:
    """The fastest device for systems like this one, and why it was chosen."""
    ceiling = request.threads or performance_cores()
    # What the choice depends on and is cheap to learn: listing GPUs would mean starting their drivers.
    installed = [package for package in GPU_PACKAGES.values() if find_spec(package)]
    entry = choice_entry(system, settings, installed, ceiling, request.device, fft)
    if stored := recall(entry):
        choice, description, reason = json.loads(stored)
        with contextlib.suppress(InputError, SimulationError):
            device = _open(choice, request, fft)
            if device.description == description:
                return device, reason

    counts = [2**power for power in range(ceiling.bit_length()) if len(system) / 2**power < 2 * SURELY_PARALLEL]
    # The most threads come first, since the first trial compiles the kernels on as many cores as it may use.
    choices = [("cpu", 0, threads) for threads in (ceiling, *reversed(counts)) if not request.device]
    choices += [(backend, number, 1) for backend, number in gpus() if request.device in (0, number)]
    opened: dict[str, tuple[Choice, Device]] = {}
    skipped = []
    for choice in choices or [("cpu", request.device, ceiling)]:
        try:
            device = _open(choice, request, fft)
            opened.setdefault(device.label, (choice, device))
        except (InputError, SimulationError) as error:
            skipped.append(error)
            log.warning("Skipping %s device %d: %s", *choice[:2], error)
    if not opened:
        raise skipped[0]

    times = {
        name: time_on(system, settings, device, fft) if len(opened) > 1 else 0 for name, (_, device) in opened.items()
    }
    best = min(reversed(times), key=times.__getitem__)
    timed = ", ".join(f"{time:.3g} on {name}" for name, time in times.items() if math.isfinite(time))
    reason = f"the fastest in a short timing (µs/step: {timed})" if len(opened) > 1 and timed else "no GPU is usable"
    choice, device = opened[best]
    if not skipped and all(map(math.isfinite, times.values())):
        remember(entry, json.dumps([choice, device.description, reason]).encode())
    return device, reason


def _open(choice: Choice, request: Request, fft: str) -> Device:
    return open_checked(choice[0], replace(request, device=choice[1], threads=choice[2]), fft)


def time_on(system: System, settings: Settings, device: Device, fft: str, replicas: int = 1) -> float:
    """In µs/step; infinite if the system does not run there. If it runs nowhere, the real run will say why."""
    try:
        return Trial(system, settings, device, fft, replicas=replicas).microseconds_per_step(TRIAL_SECONDS)
    except (InputError, SimulationError):
        return math.inf
