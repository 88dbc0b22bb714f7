"""Find the Metal devices, and what each can do."""

import copy
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from mdlite.backends.gpu.device import GpuDevice
from mdlite.backends.gpu.executor import GpuExecutor
from mdlite.backends.gpu.kernels import Dialect
from mdlite.backends.interface import Device, Listing, Request
from mdlite.backends.metal.api import Metal, calling_metal, compile_pipeline
from mdlite.backends.metal.executor import MetalExecutor, Replays
from mdlite.errors import InputError, SimulationError
from mdlite.formula import Value
from mdlite.plan import Array, Buffer, Launch, for_each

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
    batch_seconds = 0.1  # macOS kills work that keeps the display waiting for a few times that

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        with calling_metal():
            self._device = device = _devices()[request.device]
            self.largest_buffer, unified = device.maxBufferLength(), device.hasUnifiedMemory()
            width = compile_pipeline(device, _PROBE, "probe", replayable=False).threadExecutionWidth()
            capable = any(device.supportsFamily_(each) for each in (Metal.MTLGPUFamilyApple7, Metal.MTLGPUFamilyMac2))
        # A virtual Mac's replays are broken, and Intel's compiler picks a width for each kernel.
        basic = "virtual" in self.name.lower() or "Intel" in self.name or os.environ.get("MDLITE_METAL_BASIC")
        capable = capable and not basic
        shuffles = capable and width in (32, 64)
        self.dialect = Dialect("metal", 64 if width == 64 else 32, 4 if shuffles else 1, shuffles, wide_atomics=False)
        self.compute_units = next((cores for word, cores in _CORES.items() if word in self.name), 8)
        self._pipelines: dict[tuple[str, bool], Any] = {}
        ways = [Replays(side_by_side=True), Replays(side_by_side=False)] if unified else [Replays(side_by_side=False)]
        self.replays = next((way for way in ways if capable and self._replays_correctly(way)), None)
        how = "encoded anew"
        if self.replays:
            how = "replayed side by side" if self.replays.side_by_side else "replayed in order"
        self.description = f"{self.name}, {self.dialect}, batches {how}"

    @classmethod
    def listing(cls) -> list[Listing]:
        with calling_metal():
            return [Listing(str(device.name()), device.recommendedMaxWorkingSetSize()) for device in _devices()]

    def executor(self, buffers: Sequence[Buffer], replicas: int) -> GpuExecutor:
        return MetalExecutor(self._device, self._pipelines, buffers, replicas, self.dialect, self.replays)

    def variants(self) -> list[Device]:
        if self.replays is None:
            return [self]
        replaying = copy.copy(self)
        replaying.replays = self.replays._replace(after=0)
        return [self, replaying]

    def _replays_correctly(self, way: Replays) -> bool:
        """Two dispatches side by side each read what the far ends of the two before wrote, so one that is lost or
        early shows.
        """
        size, rounds, submissions = 4096, 4, 3
        a, b, c, d = arrays = [Array(name, size, np.int32) for name in "abcd"]

        def mix(target: Array, one: Array, other: Array) -> Launch:
            def write(index: Value) -> None:
                target[index] = one[size - 1 - index] * 2 + other[size - 1 - index] + index

            return for_each("mix", size, write)

        expected: np.ndarray = np.zeros(size, np.int32)
        for _ in range(2 * rounds * submissions):
            expected = expected[::-1] * 3 + np.arange(size, dtype=np.int32)
        try:
            executor = MetalExecutor(self._device, self._pipelines, arrays, 1, self.dialect, way)
            recording = executor.record([mix(c, a, b), mix(d, b, a), mix(a, c, d), mix(b, d, c)] * rounds)
            for _ in range(submissions):
                executor.submit(recording)
                executor.wait()
            return all(np.array_equal(executor.read(array), expected) for array in (a, b))
        except SimulationError:
            return False
