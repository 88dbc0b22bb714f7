"""Memory on the CPU, and recordings as tables of compiled kernels that a team of threads walks."""

import ctypes
import itertools
import math
import struct
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from mdlite.backends.cpu.compiler import kernel_address
from mdlite.backends.cpu.layout import SUMS_PITCH
from mdlite.backends.interface import Executor
from mdlite.backends.timing import LAUNCH_TIMES, LaunchTimes
from mdlite.plan import Accumulator, Array, Buffer, HostCall, Launch, Loop, Map, Sums, Together

_KERNEL = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
if sys.platform == "win32":
    _YIELD = ctypes.windll.kernel32.SwitchToThread
else:
    _YIELD = ctypes.CDLL(None).sched_yield
_WORDS = Array("words", 1, np.int64)
_WALK = Loop("team.walk", {"table": _WORDS, "launches": 0, "control": _WORDS, "yield_address": 0})
_TIMED_WALK = Loop("team.timed_walk", _WALK.given | {"slots": _WORDS, "ticks": _WORDS, "pitch": 0})
_READ_TICKS = Loop("team.read_ticks", {"ticks": _WORDS})


@dataclass(eq=False)
class _Table:
    walk: Callable[..., None]
    entries: np.ndarray  # (kernels, 3), as `team.walk` reads them
    launches: list[Launch]

    @cached_property
    def slots(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct names, each entry's place among them, and how often each occurs."""
        names: list[str] = []
        for each in self.launches:
            names += [f"{each.name}: {part.name}" for part in each.maps] if isinstance(each, Together) else [each.name]
        return np.unique(names, return_inverse=True, return_counts=True)


Recording = list[_Table | tuple[HostCall, int]]  # a call comes with its replica


@cache
def _seconds_per_tick() -> float:
    ticks, read = ctypes.c_int64(), _KERNEL(kernel_address(_READ_TICKS))

    def sample() -> tuple[float, float, int]:
        before = time.perf_counter()
        read(ctypes.pointer(ctypes.c_int64(ctypes.addressof(ticks))), 0, 1)
        return time.perf_counter() - before, before, ticks.value

    _, start, first = min(sample() for _ in range(5))  # the one least disturbed
    time.sleep(0.02)
    _, end, last = min(sample() for _ in range(5))
    return (end - start) / (last - first)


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
                    recording += [(call, replica) for call in run if isinstance(call, HostCall)]
                else:
                    known = {launch: self._entries(launch, replica) for launch in dict.fromkeys(run)}
                    entries = [entry for launch in run for entry in known[launch]]
                    recording.append(_Table(_KERNEL(kernel_address(_WALK)), np.array(entries, np.int64), run))
        return recording

    def submit(self, recording: Recording) -> None:
        self._pending = recording

    def wait(self) -> None:
        pending, self._pending = self._pending, []
        times = LAUNCH_TIMES.get()
        for part in pending:
            if not isinstance(part, _Table):
                self._host_call(*part, times)
            elif times:
                self._timed_walk(part, times)
            else:
                self._walk(part.walk, part.entries)

    def _host_call(self, call: HostCall, replica: int, times: LaunchTimes | None) -> None:
        began = time.perf_counter()
        call.function(*(self._memory[buffer][replica] for buffer in call.arguments))
        if times:
            times.add(call.name, time.perf_counter() - began, on_host=True)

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

    def _timed_walk(self, table: _Table, times: LaunchTimes) -> None:
        entered = time.perf_counter()
        walk, tick, (names, slots, counts) = _KERNEL(kernel_address(_TIMED_WALK)), _seconds_per_tick(), table.slots
        ticks = _aligned_zeros((self._threads, len(names) + 8, 2), np.dtype(np.int64))  # no shared cache lines
        more = slots.ctypes.data, ticks.ctypes.data, ticks[0].size
        began = time.perf_counter()
        self._walk(walk, table.entries, *more)
        walked = time.perf_counter() - began
        for name, count, (work, barrier) in zip(names.tolist(), counts.tolist(), (ticks.mean(axis=0) * tick).tolist()):
            times.add(name, work, count, barrier)
        times.excess_seconds += time.perf_counter() - entered - walked

    def _walk(self, walk: Callable[..., None], table: np.ndarray, *more: int) -> None:
        self._control[:] = 0
        yield_address = ctypes.cast(_YIELD, ctypes.c_void_p).value or 0
        words = table.ctypes.data, len(table), self._control.ctypes.data, yield_address, *more
        arguments = (ctypes.c_int64 * len(words))(*words)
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
