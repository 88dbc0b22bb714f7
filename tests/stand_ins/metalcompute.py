"""A stand-in for metalcompute 0.2.9: a 1-D grid, groups of the pipeline's largest size, and a wait on release."""

import re
from collections import Counter
from types import SimpleNamespace

import numpy as np

from . import emulator


class MetalcomputeDriver:
    """The next `kills` dispatches are dropped without a word."""

    backend = "metalcompute"

    def __init__(self):
        self.counts, self.kills = Counter(), 0

    def modules(self):
        listed = SimpleNamespace(deviceName="Apple M1", recommendedWorkingSetSize=2**33)
        device = SimpleNamespace(buffer=lambda size: np.full(size, 0xAB, np.uint8), kernel=self._compile)
        module = SimpleNamespace(get_devices=lambda: (listed,), Device=lambda _: device, error=emulator.CompileError)
        return {"metalcompute": module}

    def _compile(self, source):
        threads = int(re.search(r"max_total_threads_per_threadgroup\((\d+)\)", source)[1])

        def function(name):
            kernel = emulator.metal_kernel(source, name, simd_functions=False)

            def call(count, *buffers):
                assert len(buffers) <= 31 and all(isinstance(buffer, np.ndarray) for buffer in buffers)
                self.counts["dispatches"] += 1
                if self.kills:
                    self.kills -= 1
                    return _Handle(lambda: None)
                addresses = [buffers[index].ctypes.data for index in kernel.parameters]
                return _Handle(lambda: kernel.run(addresses, -(-count // threads), 1, threads, 32))

            return call

        return SimpleNamespace(function=function)


class _Handle:
    """The kernel runs as late as it may, so that a read before the wait shows."""

    def __init__(self, run):
        self._run = run

    def __del__(self):
        self._run()
