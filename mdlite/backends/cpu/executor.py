"""Memory on the CPU, and recordings as tables of compiled kernels that a team of threads walks."""

import ctypes
import itertools
import struct
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from mdlite.backends.cpu.barriers import barriers_after
from mdlite.backends.cpu.compiler import kernel_address
from mdlite.backends.cpu.layout import SUMS_PITCH, aligned_zeros
from mdlite.backends.cpu.team import NATIVE_KERNEL, WORDS, Team
from mdlite.backends.interface import Executor
from mdlite.backends.timing import LAUNCH_TIMES, LaunchTimes
from mdlite.plan import Accumulator, Buffer, HostCall, Launch, Loop, Map, Sums, Together

_WALK = Loop(
    "team.walk", dict(control=WORDS, yield_address=0, table=WORDS, launches=0, slots=WORDS, ticks=WORDS, pitch=0)
)
_READ_TICKS = Loop("team.read_ticks", {"ticks": WORDS})


@dataclass(eq=False)
class _Table:
    entries: np.ndarray  # (kernels, 3), as `team.walk` reads them
    launches: list[Launch]
    words: ctypes.Array[ctypes.c_int64]  # the arguments of a walk that is not timed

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
    ticks, read = ctypes.c_int64(), NATIVE_KERNEL(kernel_address(_READ_TICKS))

    def sample() -> tuple[float, float, int]:
        before = time.perf_counter()
        read(ctypes.pointer(ctypes.c_int64(ctypes.addressof(ticks))), 0, 1)
        return time.perf_counter() - before, before, ticks.value

    _, start, first = min(sample() for _ in range(5))  # the one least disturbed
    time.sleep(0.02)
    _, end, last = min(sample() for _ in range(5))
    return (end - start) / (last - first)


class CpuExecutor(Executor):
    """The calling thread is one of the team, so the work is done in `wait`."""

    def __init__(self, buffers: Sequence[Buffer], replicas: int, threads: int) -> None:
        self._replicas, self._threads = replicas, threads
        self._memory = {buffer: self._allocate(buffer) for buffer in buffers}
        self._arguments: dict[tuple[Launch, int], np.ndarray] = {}
        self._kernels: dict[Launch, int] = {}
        self._team, self._walk = Team(threads), kernel_address(_WALK)
        self._pending: Recording = []

    def _allocate(self, buffer: Buffer) -> list[np.ndarray]:
        shape, dtype = buffer.shape, buffer.dtype
        if isinstance(buffer, Accumulator):
            shape, dtype = (self._threads if buffer.contended else 1, shape[0], 4), np.dtype(np.float32)
        elif isinstance(buffer, Sums):
            assert shape[0] <= SUMS_PITCH
            shape = (self._threads, SUMS_PITCH)
        copies = [aligned_zeros(shape, dtype) for _ in range(1 if buffer.shared else self._replicas)]
        for copy in copies if buffer.initial is not None else ():
            copy[...] = buffer.initial
        if buffer.shared:
            buffer.initial = copies[0]  # a constant needs its memory only once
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
                    recording.append(self._table(run, replica))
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
                self._team.run(self._walk, ctypes.addressof(part.words))

    def _host_call(self, call: HostCall, replica: int, times: LaunchTimes | None) -> None:
        began = time.perf_counter()
        call.function(*(self._memory[buffer][replica] for buffer in call.arguments))
        if times:
            times.add(call.name, time.perf_counter() - began, on_host=True)

    def _table(self, launches: list[Launch], replica: int) -> _Table:
        known = {launch: self._entries(launch, replica) for launch in dict.fromkeys(launches)}
        ends = np.cumsum([len(known[launch]) for launch in launches]) - 1
        entries = np.array([entry for launch in launches for entry in known[launch]], np.int64)
        entries[ends, 2] = barriers_after(launches) if self._threads > 1 else 0
        return _Table(entries, launches, (ctypes.c_int64 * 7)(*self._team.words, entries.ctypes.data, len(entries)))

    def _entries(self, launch: Any, replica: int) -> list[tuple[int, int, int]]:
        parts = launch.maps if isinstance(launch, Together) else (launch,)
        return [(*self._entry(part, replica), 0) for part in parts]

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
        tick, (names, slots, counts) = _seconds_per_tick(), table.slots
        ticks = aligned_zeros((self._threads, len(names) + 8, 2), np.dtype(np.int64))  # no shared cache lines
        words = (ctypes.c_int64 * 7)(*table.words[:4], slots.ctypes.data, ticks.ctypes.data, ticks[0].size)
        began = time.perf_counter()
        self._team.run(self._walk, ctypes.addressof(words))
        walked = time.perf_counter() - began
        for name, count, (work, barrier) in zip(names.tolist(), counts.tolist(), (ticks.mean(axis=0) * tick).tolist()):
            times.add(name, work, count, barrier)
        times.excess_seconds += time.perf_counter() - entered - walked
