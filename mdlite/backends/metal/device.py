"""Find the Metal devices, and what each can do."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from mdlite.backends.gpu.device import GpuDevice
from mdlite.backends.gpu.executor import GpuExecutor
from mdlite.backends.gpu.kernels import Dialect
from mdlite.backends.interface import Listing, Request
from mdlite.backends.metal.api import Metal, calling_metal, compile_pipeline
from mdlite.backends.metal.executor import MetalExecutor
from mdlite.errors import InputError, SimulationError
from mdlite.formula import Value
from mdlite.plan import Array, Buffer, for_each

_PROBE = """#include <metal_stdlib>
using namespace metal;
kernel void probe(device uint* words [[buffer(0)]], uint index [[thread_index_in_threadgroup]]) {
    words[index] = index;
}
"""
_CORES = {"Ultra": 64, "Max": 32, "Radeon": 32, "Pro": 16}  # Metal does not tell; this only divides up the work


def _devices() -> list[Any]:
    """Discrete GPUs first."""
    found = sorted(Metal.MTLCopyAllDevices() or (), key=lambda device: bool(device.isLowPower()))
    if not found:
        raise InputError("the metal backend found no device; a sandbox or virtual Mac may hide it. Use --backend cpu.")
    return found


class MetalDevice(GpuDevice):
    """MDLITE_METAL_BASIC leaves out shuffles and replays, as on a virtual Mac."""

    backend = "metal"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        with calling_metal():
            self._device = device = _devices()[request.device]
            self.largest_buffer = device.maxBufferLength()
            width = compile_pipeline(device, _PROBE, "probe", replayable=False).threadExecutionWidth()
            capable = any(device.supportsFamily_(each) for each in (Metal.MTLGPUFamilyApple7, Metal.MTLGPUFamilyMac2))
        # A virtual Mac's replays are broken, and Intel's compiler picks a width for each kernel.
        basic = "virtual" in self.name.lower() or "Intel" in self.name or os.environ.get("MDLITE_METAL_BASIC")
        capable = capable and not basic
        shuffles = capable and width in (32, 64)
        self.dialect = Dialect("metal", 64 if width == 64 else 32, 4 if shuffles else 1, shuffles, wide_atomics=False)
        self.compute_units = next((cores for word, cores in _CORES.items() if word in self.name), 8)
        self.replays = capable and self._replays_correctly()
        self.description = f"{self.name}, {self.dialect}, batches {'replayed' if self.replays else 'encoded anew'}"

    @classmethod
    def listing(cls) -> list[Listing]:
        with calling_metal():
            return [Listing(str(device.name()), device.recommendedMaxWorkingSetSize()) for device in _devices()]

    def executor(self, buffers: Sequence[Buffer], replicas: int) -> GpuExecutor:
        return MetalExecutor(self._device, buffers, replicas, self.dialect, self.replays)

    def _replays_correctly(self) -> bool:
        """Each dispatch reads what the far end of the one before wrote, so one that is lost or early shows."""
        size, rounds, submissions = 4096, 4, 3
        even, odd = Array("even", size, np.int32), Array("odd", size, np.int32)

        def forth(index: Value) -> None:
            odd[index] = even[size - 1 - index] * 3 + index

        def back(index: Value) -> None:
            even[index] = odd[size - 1 - index] + 1

        expected: np.ndarray = np.zeros(size, np.int32)
        for _ in range(rounds * submissions):
            expected = (expected[::-1] * 3 + np.arange(size, dtype=np.int32))[::-1] + 1
        try:
            executor = MetalExecutor(self._device, [even, odd], 1, self.dialect, replays=True)
            recording = executor.record([for_each("forth", size, forth), for_each("back", size, back)] * rounds)
            for _ in range(submissions):
                executor.submit(recording)
                executor.wait()
            return np.array_equal(executor.read(even), expected)
        except SimulationError:
            return False
