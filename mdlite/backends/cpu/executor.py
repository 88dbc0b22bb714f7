"""Memory on the CPU, and recordings as tables of compiled kernels that a team of threads walks."""

import ctypes
import itertools
import os
import struct
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np

from mdlite.backends.cpu.barriers import barriers_after
from mdlite.backends.cpu.compiler import kernel_address
from mdlite.backends.cpu.layout import LINE, SUMS_PITCH, aligned_zeros
from mdlite.backends.cpu.team import NATIVE_KERNEL, WORDS, Job, Team
from mdlite.backends.interface import Executor
from mdlite.backends.timing import LAUNCH_TIMES, LaunchTimes
from mdlite.plan import Accumulator, Buffer, HostCall, Launch, Loop, Map, Sums, Together

_READ_TICKS = Loop("team.read_ticks", {"ticks": WORDS})


@dataclass(eq=False)
class _Table:
    entries: np.ndarray  # (kernels, 2): the addresses of each kernel and of its arguments
    starts: np.ndarray  # the first entry, those that follow a barrier, and the number of entries
    launches: list[Launch]

    @cached_property
    def job(self) -> ctypes.Array[ctypes.c_int64]:
        """A walk that is not timed."""
        return Job(self.entries.ctypes.data, self.starts.ctypes.data, len(self.starts) - 1)

    @cached_property
    def slots(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct names, each entry's place among them, and how often each occurs."""
        names: list[str] = []
        for each in self.launches:
            names += [f"{each.name}: {part.name}" for part in each.maps] if isinstance(each, Together) else [each.name]
        return np.unique(names, return_inverse=True, return_counts=True)


Recording = list[_Table | tuple[HostCall, int]]  # a call comes with its replica


@dataclass
class _Submission:
    """How far a recording has come. An exception may arrive between any two bytecodes, and this is still true."""

    recording: Recording
    parts_done: ctypes.c_int64 = field(default_factory=ctypes.c_int64)  # machine code counts a table as it ends
    before_host_call: tuple[int, Sequence[np.ndarray]] = -1, ()  # the last one's number and original arguments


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
    """The calling thread is one of the team, so the work is done in `wait`.

    If an exception interrupts that, the next `wait` does the rest.
    """

    def __init__(self, buffers: Sequence[Buffer], replicas: int, threads: int) -> None:
        self._replicas, self._threads = replicas, threads
        self._memory = {buffer: self._allocate(buffer) for buffer in buffers}
        self._arguments: dict[tuple[Launch, int], np.ndarray] = {}
        self._kernels: dict[Launch, int] = {}
        self._team, self._submission = Team(threads), _Submission([])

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
        self._submission = _Submission(recording)

    def wait(self) -> None:
        if self._team.process != os.getpid():  # threads do not survive a fork
            self._team = Team(self._threads)
        times, done = LAUNCH_TIMES.get(), self._submission.parts_done
        for part in self._submission.recording[done.value :]:
            if not isinstance(part, _Table):
                self._host_call(*part, times)
            elif times:
                self._timed_walk(part, times)
            else:
                self._team.run(part.job, done)

    def _host_call(self, call: HostCall, replica: int, times: LaunchTimes | None) -> None:
        began, submission = time.perf_counter(), self._submission
        arguments = [self._memory[buffer][replica] for buffer in call.arguments]
        number, originals = submission.before_host_call
        if number == submission.parts_done.value:  # it was interrupted, and starts again
            for argument, original in zip(arguments, originals):
                argument[...] = original
        else:
            submission.before_host_call = submission.parts_done.value, [argument.copy() for argument in arguments]
        call.function(*arguments)
        submission.parts_done.value += 1
        if times:
            times.add(call.name, time.perf_counter() - began, on_host=True)

    def _table(self, launches: list[Launch], replica: int) -> _Table:
        known = {launch: self._entries(launch, replica) for launch in dict.fromkeys(launches)}
        entries = np.array([entry for launch in launches for entry in known[launch]], np.int64)
        ends = np.cumsum([len(known[launch]) for launch in launches])
        barriers = ends[barriers_after(launches)].tolist() if self._threads > 1 else []
        return _Table(entries, np.array([0, *barriers, len(entries)], np.int64), launches)

    def _entries(self, launch: Any, replica: int) -> list[tuple[int, int]]:
        parts = launch.maps if isinstance(launch, Together) else (launch,)
        return [self._entry(part, replica) for part in parts]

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
        ticks = aligned_zeros((self._threads, 1 + 2 * len(names) + LINE), np.dtype(np.int64))  # no shared cache lines
        job = Job(*table.job[:3], slots.ctypes.data, ticks.ctypes.data, ticks.shape[1])
        began = time.perf_counter()
        self._team.run(job, self._submission.parts_done)
        walked = time.perf_counter() - began
        seconds = tick * ticks[:, 1:].mean(axis=0).reshape(-1, 2)
        for name, count, (work, barrier) in zip(names.tolist(), counts.tolist(), seconds.tolist()):
            times.add(name, work, count, barrier)
        times.excess_seconds += time.perf_counter() - entered - walked
