"""A whole batch in one launch, for a system that one work-group can handle.

The plan's kernels become functions of one kernel. A group for each replica walks a schedule of them, as the CPU's
threads walk their table, with a barrier in place of each launch. None of them has a barrier of its own,
except for sums where there are shuffles. The results have the bits of separate launches.
"""

import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mdlite.backends.gpu.executor import GpuExecutor
from mdlite.backends.gpu.fusion import Fusion
from mdlite.backends.gpu.kernels import Argument, Dialect, Kernel, block, c_type, header, kernel_of, threads_of
from mdlite.backends.interface import Executor
from mdlite.plan import Array, Buffer, Launch, Loop, Map, Together

WARPS = 8  # in the group, at 32 lanes
SCHEDULE_WORDS = 2**17
LONE_THREADS = 1024  # in a launch; with more, a single replica is faster on many multiprocessors than in one group
WITHOUT_BARRIERS = {"direct_pairs"}  # the hand-tuned loops that such a batch may hold

Plain = Map | Together | Loop


def schedule_buffer() -> Array:
    """The kernels' scalar arguments, and then for each recording the numbers of its launches."""
    return Array("schedule", SCHEDULE_WORDS, np.int32).holding(np.zeros(SCHEDULE_WORDS))


def widened(dialect: Dialect) -> Dialect:
    """The dialect of the batch's larger group. A device with one warp to a group gets no shuffles there."""
    return dialect._replace(warps=WARPS * 32 // dialect.lanes, shuffles=dialect.shuffles and dialect.warps > 1)


def one_kernel(launches: Sequence[Plain], dialect: Dialect, schedule: Array) -> tuple[Kernel, list[int]]:
    """The kernel, whose last two arguments are where its part of the schedule starts and ends, and the scalars."""
    buffers: list[Argument] = [schedule]
    scalars: list[int] = []
    bodies, cases = [], []

    def passed(argument: Argument) -> str:
        if isinstance(argument, Buffer):
            if argument not in buffers:
                buffers.append(argument)
            return f"a{buffers.index(argument)}"
        is_float = isinstance(argument, float)
        scalars.append(struct.unpack("i", struct.pack("f", argument))[0] if is_float else int(argument))
        word = f"a0[{len(scalars) - 1}]"
        return f"bits_float({word})" if is_float else word

    for number, launch in enumerate(launches):
        kernel = kernel_of(launch, dialect)
        bodies.append(_with_own_names(kernel.body, number))
        groups = passed(-(-kernel.groups * kernel.group_size // dialect.group_size))
        call = f"run_{number}({', '.join(['here', *map(passed, kernel.arguments)])});"
        cases.append(f"case {number}: for (here.group = 0; here.group < {groups}; here.group++) {call} break;")

    declared = "".join(f", {c_type(buffer)} a{number}" for number, buffer in enumerate(buffers))
    walk = f"for (int at = start; at < end; at++) {block([f'switch (a0[at]) {block(cases)}', 'sync_group();'])}"
    body = "\n".join([*bodies, f"DEVICE void run(Place here{declared}, int start, int end) {block([walk])}\n"])
    return Kernel("batch", header(dialect, dialect.group_size), body, (*buffers, 0, 0), 1, dialect.group_size), scalars


def _has_few_neighbours(launches: Sequence[Plain]) -> bool:
    """Whether there is a many-body potential's loop over neighbours, and one group has a thread for each atom."""
    items = [each.items for each in launches if isinstance(each, Map) and each.program.has_control_flow]
    return 0 < max(items, default=0) <= 32 * WARPS


def _with_own_names(body: str, number: int) -> str:
    """Give a kernel's functions and types names of their own, and end its macros with it."""
    macros = re.findall(r"^#define (\w+)", body, re.M)
    names = re.findall(r"^DEVICE \w+ (\w+)\(", body, re.M) + re.findall(r"^(?:typedef .*)?} (\w+);", body, re.M)
    renames = "".join(f"#define {name} {name}_{number}\n" for name in names)
    return renames + body + "".join(f"\n#undef {name}" for name in (*macros, *names))


@dataclass(eq=False)
class _Batch:
    numbers: list[int]  # of its launches


class OneLaunchExecutor(Executor):
    """Runs a small system's recording as one launch, and passes any other to `inner`, after `fusion`.

    With `wide`, it does so even if a launch has more than LONE_THREADS threads.
    """

    def __init__(self, inner: GpuExecutor, schedule: Array, fusion: Fusion, wide: bool) -> None:
        self._inner, self._schedule, self._fusion, self._wide = inner, schedule, fusion, wide
        self.queue_depth = inner.queue_depth
        self._numbers: dict[Plain, int] = {}
        self._kernel: Kernel | None = None
        self._scalars: list[int] = []
        self._words: list[int] = []  # of the schedule
        self._placed: dict[_Batch, Callable[[], None]] = {}

    def write(self, buffer: Buffer, data: np.ndarray, replica: int = 0) -> None:
        self._inner.write(buffer, data, replica)

    def read(self, buffer: Buffer, replica: int = 0) -> np.ndarray:
        return self._inner.read(buffer, replica)

    def record(self, launches: Sequence[Launch]) -> object:
        plain = [launch for launch in launches if isinstance(launch, Map | Together | Loop)]
        loops = {launch.name for launch in plain if isinstance(launch, Loop)}
        possible = len(plain) == len(launches) <= SCHEDULE_WORDS // 2 and loops <= WITHOUT_BARRIERS
        small = "direct_pairs" in loops or _has_few_neighbours(plain)
        pays = self._wide or all(threads_of(each, self._inner.dialect) <= LONE_THREADS for each in set(plain))
        if not (possible and small and pays):
            return self._inner.record(self._fusion(launches))
        if not self._numbers.keys() >= set(plain):
            self._kernel = None
        batch = _Batch([self._numbers.setdefault(launch, len(self._numbers)) for launch in plain])
        self._place(batch)
        return batch

    def submit(self, recording: object) -> None:
        self._inner.submit([self._place(recording)] if isinstance(recording, _Batch) else recording)  # type: ignore[arg-type]

    def wait(self) -> None:
        self._inner.wait()

    def _place(self, batch: _Batch) -> Callable[[], None]:
        """The function that submits a batch. If it is new, its launches' numbers are added to the schedule."""
        if self._kernel is None:
            self._kernel, self._scalars = one_kernel([*self._numbers], widened(self._inner.dialect), self._schedule)
            self._words, self._placed = [*self._scalars], {}
        if batch not in self._placed:
            if len(self._words) + len(batch.numbers) > SCHEDULE_WORDS:  # start the schedule afresh
                self._words, self._placed = [*self._scalars], {}
            kernel, start = self._kernel, len(self._words)
            self._words += batch.numbers
            self._inner.upload(self._schedule, 0, np.array(self._words, np.int32).view(np.uint8))
            arguments = *kernel.arguments[:-2], start, len(self._words)
            self._placed[batch] = self._inner.bundle([self._inner.command(replace(kernel, arguments=arguments))])
        return self._placed[batch]
