"""Memory on the CPU, and recordings as tables of compiled kernels that a team of threads walks."""

import ctypes
import itertools
import math
import struct
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import Any

import numpy as np

from mdlite.backends.cpu.compiler import kernel_address
from mdlite.backends.cpu.layout import SUMS_PITCH
from mdlite.backends.interface import Executor
from mdlite.plan import Accumulator, Array, Buffer, HostCall, Launch, Loop, Map, Sums, Together

_KERNEL = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
if sys.platform == "win32":
    _YIELD = ctypes.windll.kernel32.SwitchToThread
else:
    _YIELD = ctypes.CDLL(None).sched_yield
_WORDS = Array("words", 1, np.int64)
_WALK = Loop("team.walk", {"table": _WORDS, "launches": 0, "control": _WORDS, "yield_address": 0})

Recording = list[Callable[[], None]]


def _aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """With cache lines to itself."""
    size = math.prod(shape) * dtype.itemsize
    raw = np.zeros(size + 256, np.uint8)
    return raw[-raw.ctypes.data % 128 :][:size].view(dtype).reshape(shape)


class CpuExecutor(Executor):
    """The calling thread is one of the team, so the work is done in `wait`."""

    def __init__(self, buffers: Sequence[Buffer], replicas: int, threads: int) -> None:
        self._replicas, self._threads = replicas, threads
        self._memory = {buffer: self._allocate(buffer) for buffer in buffers}
        self._arguments: dict[tuple[Launch, int], np.ndarray] = {}
        self._kernels: dict[Launch, int] = {}
        self._control = _aligned_zeros((2,), np.dtype(np.int64))
        self._helpers = ThreadPoolExecutor(max(1, threads - 1), "mdlite")
        self._pending: Recording = []

    def _allocate(self, buffer: Buffer) -> list[np.ndarray]:
        shape, dtype = buffer.shape, buffer.dtype
        if isinstance(buffer, Accumulator):
            shape, dtype = (self._threads if buffer.contended else 1, shape[0], 4), np.dtype(np.float32)
        elif isinstance(buffer, Sums):
            assert shape[0] <= SUMS_PITCH
            shape = (self._threads, SUMS_PITCH)
        copies = [_aligned_zeros(shape, dtype) for _ in range(1 if buffer.shared else self._replicas)]
        for copy in copies if buffer.initial is not None else ():
            copy[...] = buffer.initial
        return copies * self._replicas if buffer.shared else copies

    def write(self, buffer: Buffer, data: np.ndarray, replica: int = 0) -> None:
        self._memory[buffer][replica][...] = data

    def read(self, buffer: Buffer, replica: int = 0) -> np.ndarray:
        memory = self._memory[buffer][replica]
        return memory[:, : buffer.shape[0]].sum(axis=0) if isinstance(buffer, Sums) else memory.copy()

    def record(self, launches: Sequence[Launch]) -> Recording:
        recording: Recording = []
        for replica in range(self._replicas):
            for on_host, group in itertools.groupby(launches, lambda launch: isinstance(launch, HostCall)):
                run = list(group)
                if on_host:
                    recording += [self._host_call(call, replica) for call in run if isinstance(call, HostCall)]
                else:
                    known = {launch: self._entries(launch, replica) for launch in dict.fromkeys(run)}
                    entries = [entry for launch in run for entry in known[launch]]
                    recording.append(partial(self._walk, _KERNEL(kernel_address(_WALK)), np.array(entries, np.int64)))
        return recording

    def submit(self, recording: Recording) -> None:
        self._pending = recording

    def wait(self) -> None:
        pending, self._pending = self._pending, []
        for part in pending:
            part()

    def _host_call(self, call: HostCall, replica: int) -> Callable[[], None]:
        return partial(call.function, *(self._memory[buffer][replica] for buffer in call.arguments))

    def _entries(self, launch: Any, replica: int) -> list[tuple[int, int, bool]]:
        parts = launch.maps if isinstance(launch, Together) else (launch,)
        return [(*self._entry(part, replica), part is parts[-1]) for part in parts]

    def _entry(self, launch: Map | Loop, replica: int) -> tuple[int, int]:
        if (launch, replica) not in self._arguments:
            given = (*launch.arguments, launch.items) if isinstance(launch, Map) else launch.arguments
            self._kernels[launch] = kernel_address(launch)
            self._arguments[launch, replica] = np.array([self._word(argument, replica) for argument in given], np.int64)
        return self._kernels[launch], self._arguments[launch, replica].ctypes.data

    def _word(self, argument: Buffer | float, replica: int) -> int:
        if isinstance(argument, Buffer):
            return self._memory[argument][replica].ctypes.data
        return struct.unpack("i", struct.pack("f", argument))[0] if isinstance(argument, float) else argument

    def _walk(self, walk: Callable[..., None], table: np.ndarray) -> None:
        self._control[:] = 0
        yield_address = ctypes.cast(_YIELD, ctypes.c_void_p).value or 0
        arguments = (ctypes.c_int64 * 4)(table.ctypes.data, len(table), self._control.ctypes.data, yield_address)
        helpers = []
        try:
            for thread in range(1, self._threads):
                helpers.append(self._helpers.submit(walk, arguments, thread, self._threads))
            walk(arguments, 0, self._threads)
        except BaseException:  # an interrupt must not leave the others waiting for this thread
            self._control[1] = 1
            raise
        finally:
            wait(helpers)
