"""Memory on the CPU, and recordings as tables of compiled kernels that a team of threads walks."""

import ctypes
import itertools
import os
import struct
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np

from mdlite.backends.cpu import layers
from mdlite.backends.cpu.barriers import phases
from mdlite.backends.cpu.compiler import kernel_address
from mdlite.backends.cpu.layout import DONE, PLAIN, SUMS_PITCH, TICKS, PerShare, aligned_zeros, release_pages
from mdlite.backends.cpu.maps import share_starts
from mdlite.backends.cpu.target import LANES
from mdlite.backends.cpu.team import NATIVE_KERNEL, WORDS, Job, Progress, Team
from mdlite.backends.interface import Executor
from mdlite.backends.timing import LAUNCH_TIMES, LaunchTimes
from mdlite.plan import Accumulator, Buffer, HostCall, Launch, Loop, Map, Sums, Together

_READ_TICKS = Loop("team.read_ticks", {"ticks": WORDS})


@dataclass(eq=False)
class Table:
    entries: np.ndarray  # (kernels, 2): the addresses of each kernel and of its arguments
    starts: np.ndarray  # each phase's first entry, and then the number of entries
    kinds: np.ndarray  # of each phase
    launches: list[Launch]

    @cached_property
    def job(self) -> ctypes.Array[ctypes.c_int64]:
        """A walk that is not timed."""
        return Job(self.entries.ctypes.data, self.starts.ctypes.data, self.kinds.ctypes.data, len(self.kinds))

    @cached_property
    def slots(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct names, each entry's place among them, and how often each occurs."""
        names: list[str] = []
        for each in self.launches:
            names += [f"{each.name}: {part.name}" for part in each.maps] if isinstance(each, Together) else [each.name]
        return np.unique(names, return_inverse=True, return_counts=True)


Recording = list[Table | tuple[HostCall, int]]  # a call comes with its replica


@dataclass
class Submission:
    """How far a recording has come. An exception may arrive between any two bytecodes, and this is still true."""

    recording: Recording
    # The numbers of its parts that are DONE and BEGUN. Machine code counts a table as it begins and as it ends.
    progress: ctypes.Array[ctypes.c_int64] = field(default_factory=Progress)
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

    def __init__(self, buffers: Sequence[Buffer], replicas: int, threads: int, shares: int = 1) -> None:
        self._replicas, self._threads, self._shares = replicas, threads, shares
        self._memory = {buffer: self._allocate(buffer) for buffer in buffers}
        self._temporary = [self._memory[buffer] for buffer in buffers if buffer.is_temporary]
        self._bound: dict[tuple[Launch, int], list[tuple[int, np.ndarray]]] = {}
        self._team, self._submission = Team(threads, shares), Submission([])

    def _allocate(self, buffer: Buffer) -> list[np.ndarray]:
        shape, dtype = buffer.shape, buffer.dtype
        if isinstance(buffer, Accumulator):
            shape, dtype = layers.accumulator_shape(buffer, self._shares), np.dtype(np.float32)
        elif isinstance(buffer, Sums):
            assert shape[0] <= SUMS_PITCH
            shape = (self._shares, SUMS_PITCH)
        sparse = self._shares > 1 and (isinstance(buffer, PerShare) or buffer.form == "accumulator")
        copies = [aligned_zeros(shape, dtype, sparse) for _ in range(1 if buffer.shared else self._replicas)]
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

    def view(self, buffer: Buffer, replica: int = 0) -> np.ndarray:
        """The host is about to make large arrays from it, so the temporary buffers make room for those."""
        if self._submission.progress[DONE] == len(self._submission.recording):
            for memory in self._temporary:
                release_pages(memory[replica])
        return self.read(buffer, replica) if isinstance(buffer, Sums) else self._memory[buffer][replica]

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
        self._submission = Submission(recording)

    def wait(self) -> None:
        team, times, progress = self._own_team(), LAUNCH_TIMES.get(), self._submission.progress
        for part in self._submission.recording[progress[DONE] :]:
            if not isinstance(part, Table):
                self._host_call(*part, times)
            elif times:
                self._add_times(part, times)
            else:
                team.run(part.job, progress)

    def _own_team(self) -> Team:
        if self._team.process != os.getpid():  # threads do not survive a fork
            self._team = Team(self._threads, self._shares)
        return self._team

    def _host_call(self, call: HostCall, replica: int, times: LaunchTimes | None) -> None:
        began, submission = time.perf_counter(), self._submission
        arguments = [self._memory[buffer][replica] for buffer in call.arguments]
        number, originals = submission.before_host_call
        if number == submission.progress[DONE]:  # it was interrupted, and starts again
            for argument, original in zip(arguments, originals):
                argument[...] = original
        else:
            submission.before_host_call = submission.progress[DONE], [argument.copy() for argument in arguments]
        call.function(*arguments)
        submission.progress[DONE] += 1
        if times:
            times.add(call.name, time.perf_counter() - began, on_host=True)

    def _table(self, launches: list[Launch], replica: int) -> Table:
        known = {launch: self._entries(launch, replica) for launch in dict.fromkeys(launches)}
        entries = np.array([entry for launch in launches for entry in known[launch]], np.int64)
        starts = np.cumsum([0, *(len(known[launch]) for launch in launches)], dtype=np.int64)
        kinds = phases(launches) if self._shares > 1 else {0: PLAIN}
        return Table(entries, starts[[*kinds, -1]], np.array([*kinds.values()], np.int64), launches)

    def _entries(self, launch: Any, replica: int) -> list[tuple[int, int]]:
        if (launch, replica) not in self._bound:
            self._bound[launch, replica] = [*self._bind(launch, replica)]
        return [(kernel, arguments.ctypes.data) for kernel, arguments in self._bound[launch, replica]]

    def _bind(self, launch: Map | Together | Loop, replica: int) -> Iterator[tuple[int, np.ndarray]]:
        """The address and the arguments of each of its kernels."""

        def words(*given: Buffer | float) -> np.ndarray:
            return np.array([self._word(argument, replica) for argument in given], np.int64)

        if isinstance(launch, Loop):
            if isinstance(whole := launch.given.get("layers"), Accumulator):
                layers.mark_all(self._memory[whole][replica], self._shares)
            yield kernel_address(launch), words(*launch.arguments)
            return
        maps = launch.maps if isinstance(launch, Together) else (launch,)
        for each, starts in zip(maps, share_starts(maps, self._shares)):
            layers.mark_tables(each, LANES * starts, lambda buffer: self._memory[buffer][replica])
            yield kernel_address(each), words(*each.arguments, each.items, *starts)

    def _word(self, argument: Buffer | float, replica: int) -> int:
        if isinstance(argument, Buffer):
            return self._memory[argument][replica].ctypes.data
        return struct.unpack("i", struct.pack("f", argument))[0] if isinstance(argument, float) else argument

    def timed_walk(self, table: Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each (shares, entries): the thread that ran it, and when it started and ended, in seconds."""
        ticks = np.full((self._shares, len(table.entries), 3), -1, np.int64)
        self._team.run(Job(*table.job[:TICKS], ticks.ctypes.data), self._submission.progress)
        starts, ends = np.moveaxis((ticks[..., 1:] - ticks[..., 1].min()) * _seconds_per_tick(), 2, 0)
        return ticks[..., 0], starts, ends

    def _add_times(self, table: Table, times: LaunchTimes) -> None:
        entered, (names, slots, counts) = time.perf_counter(), table.slots
        threads, starts, ends = (each.ravel() for each in self.timed_walk(table))
        order = np.lexsort((starts, threads))
        threads, starts, ends, slots = threads[order], starts[order], ends[order], slots[order % len(slots)]
        waits = (starts[1:] - ends[:-1]) * (threads[1:] == threads[:-1]) * (self._threads > 1)
        work, waited = np.bincount(slots, ends - starts), np.bincount(slots[:-1], waits, len(names))
        for name, count, seconds, barrier in zip(names.tolist(), counts.tolist(), work.tolist(), waited.tolist()):
            times.add(name, seconds / self._threads, count, barrier / self._threads)
        times.excess_seconds += time.perf_counter() - entered - ends.max()
