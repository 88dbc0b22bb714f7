"""The part of an executor that no API changes: what is compiled, copied and cut, and when."""

import itertools
import logging
import os
import statistics
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from mdlite.backends.gpu import memory
from mdlite.backends.gpu.kernels import Dialect, Kernel, c_type, kernel_of
from mdlite.backends.interface import Executor, SubmissionKilled
from mdlite.backends.timing import LAUNCH_TIMES, LaunchTimes
from mdlite.errors import SimulationError
from mdlite.plan import Buffer, DeviceCall, HostCall, Launch, once

# A watched buffer has a copy on the host for each unfinished submission, and one for the last that was waited for.
MIRRORS = 3


@dataclass(frozen=True)
class _Part:
    """One part of a recording. It keeps its launches, so that they can be timed one by one."""

    submit: Callable[[], None]
    launches: list[Launch]

    def __call__(self) -> None:
        self.submit()


class GpuExecutor(Executor):
    """A subclass allocates `memory.total_size_of` zeroed bytes for each buffer, and then calls this constructor."""

    queue_depth = MIRRORS - 1

    def __init__(self, buffers: Sequence[Buffer], replicas: int, dialect: Dialect) -> None:
        self.replicas, self.dialect = replicas, dialect
        self.watched = [buffer for buffer in buffers if buffer.watched]
        self._commands: dict[Launch, Any] = {}
        self._alone: dict[Launch, Callable[[], None]] = {}  # for timing
        self._timed = 0.0, 0.0  # when a timed submission ended, and its kernels' seconds
        self._turns = itertools.cycle(range(MIRRORS))
        self._unfinished = deque[tuple[int, Callable[[], None]]]()  # each submission's turn, and how to wait for it
        self._mirrored: dict[Buffer, int] = {}  # the turn whose mirror has a watched buffer, unless it has been written
        for buffer in buffers:
            for replica in range(0 if buffer.initial is None else 1 if buffer.shared else replicas):
                self.write(buffer, buffer.initial, replica)  # type: ignore[arg-type]

    @abstractmethod
    def upload(self, buffer: Buffer, offset: int, raw: np.ndarray) -> None:
        """Copy bytes to the device, once it has done all that is queued."""

    @abstractmethod
    def download(self, buffer: Buffer, offset: int, raw: np.ndarray) -> None:
        """Copy bytes from the device, once it has done all that is queued."""

    @abstractmethod
    def command(self, kernel: Kernel) -> Any:
        """Compile a kernel, and bind its arguments."""

    @abstractmethod
    def bundle(self, commands: list[Any], launches: Sequence[Launch] = ()) -> Callable[[], None]:
        """A function that queues the commands, without waiting. `launches` tell which of them may run side by side."""

    @abstractmethod
    def conclude(self, turn: int) -> Callable[[], None]:
        """Queue copies of the watched buffers to that turn's mirrors. Returns a function that waits for those, and
        raises an error if anything before them failed.
        """

    @abstractmethod
    def mirror(self, buffer: Buffer, turn: int) -> np.ndarray:
        """The host's copy of a watched buffer, as bytes."""

    @abstractmethod
    def synchronize(self) -> None:
        """Wait for all that is queued."""

    def kernel(self, launch: Any) -> Kernel:
        return kernel_of(launch, self.dialect)

    def write(self, buffer: Buffer, data: np.ndarray, replica: int = 0) -> None:
        self._wait_for_all()
        self._mirrored.pop(buffer, None)
        self._write_directly(buffer, data, replica)

    def read(self, buffer: Buffer, replica: int = 0) -> np.ndarray:
        if buffer not in self._mirrored:
            self._wait_for_all()
            return self._read_directly(buffer, replica)
        raw = self.mirror(buffer, self._mirrored[buffer])[replica * memory.stride_of(buffer, self.replicas) :]
        return memory.decode(buffer, raw[: memory.size_of(buffer)].copy())

    def record(self, launches: Sequence[Launch]) -> list[Callable[[], None]]:
        refuse_forked()
        parts: list[Callable[[], None]] = []
        for on_host, group in itertools.groupby(launches, lambda launch: isinstance(launch, HostCall)):
            run = list(group)
            if on_host:
                parts += [_Part(self._host_call(call), [call]) for call in run if isinstance(call, HostCall)]
            else:
                parts.append(_Part(self.bundle([self._command_of(launch) for launch in run], run), run))
        return parts

    def submit(self, recording: list[Callable[[], None]]) -> None:
        refuse_forked()
        assert len(self._unfinished) < self.queue_depth, "a submission has not been waited for"
        if times := LAUNCH_TIMES.get():
            self._submit_timed(recording, times)
        else:
            for part in recording:
                part()
        turn = next(self._turns)
        self._unfinished.append((turn, self.conclude(turn)))

    def wait(self) -> None:
        if not self._unfinished:
            return
        refuse_forked()
        turn, finish = self._unfinished.popleft()
        self._mirrored = {}  # in case the wait is interrupted
        try:
            finish()
        except SubmissionKilled:
            self._unfinished.clear()  # they start from what the killed one left
            raise
        self._mirrored = dict.fromkeys(self.watched, turn)
        if times := LAUNCH_TIMES.get():  # the host's work since `submit` would have run beside the kernels
            times.excess_seconds += min(time.perf_counter() - self._timed[0], self._timed[1])
            self._timed = 0.0, 0.0

    def _wait_for_all(self) -> None:
        refuse_forked()
        while self._unfinished:
            self.wait()

    def _write_directly(self, buffer: Buffer, data: np.ndarray, replica: int) -> None:
        if (raw := memory.encode(buffer, data)).size:
            self.upload(buffer, replica * memory.stride_of(buffer, self.replicas), raw)

    def _read_directly(self, buffer: Buffer, replica: int) -> np.ndarray:
        if (raw := np.empty(memory.size_of(buffer), np.uint8)).size:
            self.download(buffer, replica * memory.stride_of(buffer, self.replicas), raw)
        return memory.decode(buffer, raw)

    def _submit_timed(self, recording: list[Callable[[], None]], times: LaunchTimes) -> None:
        """Each launch is submitted and waited for alone, and the same for an empty kernel is subtracted."""
        entered, counted = time.perf_counter(), 0.0
        times.round_trip_seconds = round_trip = self._round_trip
        for part in recording:
            for launch in part.launches if isinstance(part, _Part) else [None]:
                on_host = isinstance(launch, HostCall)
                seconds = self._seconds_of(part if launch is None or on_host else self._bundle_of(launch))
                seconds -= 0.0 if on_host else round_trip
                times.add(launch.name if launch else "whole batch", seconds, on_host=on_host)
                counted += seconds
        self._timed = time.perf_counter(), max(counted, 0.0)
        times.excess_seconds += self._timed[0] - entered - counted

    @cached_property
    def _round_trip(self) -> float:
        nothing = self._bundle_of(once("nothing", lambda: None))
        return statistics.median(self._seconds_of(nothing) for _ in range(51))

    def _bundle_of(self, launch: Launch) -> Callable[[], None]:
        if launch not in self._alone:
            self._alone[launch] = self.bundle([self._command_of(launch)], [launch])
        return self._alone[launch]

    def _seconds_of(self, submit: Callable[[], None]) -> float:
        began = time.perf_counter()
        submit()
        self.synchronize()
        return time.perf_counter() - began

    def _command_of(self, launch: Any) -> Any:
        """A DeviceCall's command is a function without arguments."""
        if launch not in self._commands:
            if isinstance(launch, DeviceCall):
                calls = [launch.prepare(self, replica) for replica in range(self.replicas)]
                self._commands[launch] = lambda: [call() for call in calls]
            else:
                _announce()
                self._commands[launch] = self.command(self.kernel(launch))
        return self._commands[launch]

    def _host_call(self, call: HostCall) -> Callable[[], None]:
        """The call bypasses the mirrors, which may still hold an earlier submission's results."""

        def run() -> None:
            for replica in range(self.replicas):
                arrays = [self._read_directly(buffer, replica) for buffer in call.arguments]
                call.function(*arrays)
                for buffer, array in zip(call.arguments, arrays):
                    self._write_directly(buffer, array, replica)

        return run


@cache
def driver_process() -> int:
    """The id of the process that first asked, which it does before it starts a driver. A fork inherits it."""
    return os.getpid()


def refuse_forked() -> None:
    if driver_process() != os.getpid():
        raise SimulationError(
            "a GPU's driver does not survive a fork, and this process was forked from one that had started it. "
            'Start it with multiprocessing.get_context("spawn"), or use the cpu backend.'
        )


@cache
def _announce() -> None:
    logging.getLogger("mdlite").info("Compiling kernels for the device, unless its driver has kept them.")


def with_plain_entry(kernel: Kernel, replicas: int) -> tuple[str, list[Buffer | np.generic]]:
    """For CUDA, HIP and OpenCL: the source with an entry point `<name>_kernel`, and the arguments to launch it with."""
    declared, passed = [], []
    values: list[Buffer | np.generic] = []
    for number, argument in enumerate(kernel.arguments):
        declared.append(f"{c_type(argument)} a{number}")
        passed.append(f"a{number}")
        if not isinstance(argument, Buffer):
            values.append(np.float32(argument) if isinstance(argument, float) else np.int32(argument))
            continue
        values.append(argument)
        if stride := memory.stride_of(argument, replicas):
            declared.append(f"Fixed stride{number}")
            passed[-1] = f"({c_type(argument)})((GLOBAL char*)a{number} + stride{number} * (Fixed)REPLICA_INDEX)"
            values.append(np.int64(stride))
    body = kernel.call("LOCAL_INDEX", "GROUP_INDEX", passed)
    return f"{kernel.source}\nKERNEL void {kernel.name}_kernel({', '.join(declared)}) {body}\n", values
