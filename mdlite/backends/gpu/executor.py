"""The part of an executor that no API changes: what is compiled, copied and cut, and when."""

import itertools
import logging
import statistics
import time
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from mdlite.backends.gpu import memory
from mdlite.backends.gpu.kernels import Dialect, Kernel, c_type, kernel_of
from mdlite.backends.interface import Executor
from mdlite.backends.timing import LAUNCH_TIMES, LaunchTimes
from mdlite.plan import Buffer, DeviceCall, HostCall, Launch, once


@dataclass(frozen=True)
class _Part:
    """Of a recording. It keeps its launches, so that they can be timed one by one."""

    submit: Callable[[], None]
    launches: list[Launch]

    def __call__(self) -> None:
        self.submit()


class GpuExecutor(Executor):
    """A subclass allocates `memory.total_size_of` zeroed bytes for each buffer, and then calls this constructor."""

    def __init__(self, buffers: Sequence[Buffer], replicas: int, dialect: Dialect) -> None:
        self.replicas, self.dialect = replicas, dialect
        self.watched = [buffer for buffer in buffers if buffer.watched]
        self._commands: dict[Launch, list[Any]] = {}
        self._alone: dict[Launch, Callable[[], None]] = {}  # for timing
        self._timed = 0.0, 0.0  # when a timed submission ended, and its kernels' seconds
        self._mirrored: set[Buffer] = set()  # watched buffers whose copy on the host is current
        for buffer in buffers:
            for replica in range(0 if buffer.initial is None else 1 if buffer.shared else replicas):
                self.write(buffer, buffer.initial, replica)  # type: ignore[arg-type]

    @abstractmethod
    def upload(self, buffer: Buffer, offset: int, raw: np.ndarray) -> None:
        """Bytes to the idle device."""

    @abstractmethod
    def download(self, buffer: Buffer, offset: int, raw: np.ndarray) -> None:
        """Bytes from the idle device."""

    @abstractmethod
    def mirror(self, buffer: Buffer) -> np.ndarray:
        """All bytes of a watched buffer, as the last submission left them."""

    @abstractmethod
    def command(self, kernel: Kernel) -> Any:
        """Compile a kernel, and bind its arguments."""

    @abstractmethod
    def bundle(self, commands: list[Any]) -> Callable[[], None]:
        """A function that submits the commands in order and then refreshes the mirrors, without waiting."""

    @abstractmethod
    def synchronize(self) -> None: ...

    def write(self, buffer: Buffer, data: np.ndarray, replica: int = 0) -> None:
        self._mirrored.discard(buffer)
        self.upload(buffer, replica * memory.stride_of(buffer, self.replicas), memory.encode(buffer, data))

    def read(self, buffer: Buffer, replica: int = 0) -> np.ndarray:
        offset, raw = replica * memory.stride_of(buffer, self.replicas), np.empty(memory.size_of(buffer), np.uint8)
        if buffer in self._mirrored:
            raw[:] = self.mirror(buffer)[offset : offset + raw.size]
        else:
            self.download(buffer, offset, raw)
        return memory.decode(buffer, raw)

    def record(self, launches: Sequence[Launch]) -> list[Callable[[], None]]:
        parts: list[Callable[[], None]] = []
        for on_host, group in itertools.groupby(launches, lambda launch: isinstance(launch, HostCall)):
            run = list(group)
            if on_host:
                parts += [_Part(self._host_call(call), [call]) for call in run if isinstance(call, HostCall)]
            else:
                commands = [command for launch in run for command in self._commands_of(launch)]
                parts.append(_Part(self.bundle(commands), run))
        return parts

    def submit(self, recording: list[Callable[[], None]]) -> None:
        if times := LAUNCH_TIMES.get():
            return self._submit_timed(recording, times)
        for part in recording:
            self._mirrored = set(self.watched)
            part()

    def wait(self) -> None:
        self.synchronize()
        if times := LAUNCH_TIMES.get():  # the host's work since `submit` would have run beside the kernels
            times.excess_seconds += min(time.perf_counter() - self._timed[0], self._timed[1])

    def _submit_timed(self, recording: list[Callable[[], None]], times: LaunchTimes) -> None:
        """Each launch is submitted and waited for alone, and the same for an empty kernel is subtracted."""
        entered, counted = time.perf_counter(), 0.0
        times.round_trip_seconds = round_trip = self._round_trip
        for part in recording:
            for launch in part.launches if isinstance(part, _Part) else [None]:
                on_host = isinstance(launch, HostCall)
                seconds = self._seconds_of(part if launch is None or on_host else self._bundle_of(launch))
                seconds -= round_trip * (not on_host)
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
            self._alone[launch] = self.bundle(self._commands_of(launch))
        return self._alone[launch]

    def _seconds_of(self, submit: Callable[[], None]) -> float:
        self._mirrored, began = set(self.watched), time.perf_counter()
        submit()
        self.synchronize()
        return time.perf_counter() - began

    def _commands_of(self, launch: Any) -> list[Any]:
        """A DeviceCall's command is a function without arguments, one for each replica."""
        if launch not in self._commands:
            if isinstance(launch, DeviceCall):
                self._commands[launch] = [launch.prepare(self, replica) for replica in range(self.replicas)]
            else:
                _announce()
                self._commands[launch] = [self.command(kernel_of(launch, self.dialect))]
        return self._commands[launch]

    def _host_call(self, call: HostCall) -> Callable[[], None]:
        def run() -> None:
            self.synchronize()
            for replica in range(self.replicas):
                arrays = [self.read(buffer, replica) for buffer in call.arguments]
                call.function(*arrays)
                for buffer, array in zip(call.arguments, arrays):
                    self.write(buffer, array, replica)

        return run


@cache
def _announce() -> None:
    logging.getLogger("mdlite").info("Compiling kernels for the device, unless its driver has kept them.")


def with_plain_entry(kernel: Kernel, replicas: int) -> tuple[str, list[Buffer | np.generic]]:
    """For CUDA and OpenCL: the source with an entry point `<name>_kernel`, and the arguments to launch it with."""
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
