"""Metal through the metalcompute package. It commits a command buffer for every dispatch, so it suits only
systems whose whole batch is one launch.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mdlite.backends.gpu.device import GpuDevice
from mdlite.backends.gpu.executor import GpuExecutor
from mdlite.backends.gpu.kernels import Dialect, Kernel
from mdlite.backends.gpu.one_launch import WARPS
from mdlite.backends.interface import Listing, Loops, PairProblem, Request, SubmissionKilled
from mdlite.backends.metal.arguments import Call, Layout
from mdlite.errors import InputError, SimulationError
from mdlite.plan import Array, Buffer, Launch

try:
    import metalcompute
except ImportError as error:
    raise InputError(
        f"the metalcompute backend is not installed ({error}). It needs a Mac; there, install it with: "
        "pip install metalcompute"
    ) from None

# The package forces fast maths on, which would reorder the compensated sums. Older compilers know only the second.
_SAFE_MATHS = "#pragma METAL fp math_mode(safe)\n#pragma clang fp reassociate(off)\n"


class MetalcomputeDevice(GpuDevice):
    backend = "metalcompute"
    small_system, only_small_systems = 1024, True
    batch_seconds = 0.1  # macOS kills work that keeps the display waiting for a few times that

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._device = metalcompute.Device(request.device)
        # The package cannot tell the GPU's family.
        self.dialect = Dialect("metal", 32, WARPS, shuffles=False, wide_atomics=False)
        self.largest_buffer, self.description = self.memory // 4, f"{self.name}, {self.dialect}"

    @classmethod
    def listing(cls) -> list[Listing]:
        return [Listing(device.deviceName, device.recommendedWorkingSetSize) for device in metalcompute.get_devices()]

    def loops(self, problem: PairProblem) -> Loops:
        if not self.is_small(problem):
            raise InputError(
                f"the metalcompute backend takes up to {self.small_system:,} atoms, without PME. Use --backend metal."
            )
        return super().loops(problem)

    def executor(self, buffers: Sequence[Buffer], replicas: int) -> GpuExecutor:
        return _Executor(self._device, buffers, replicas, self.dialect, self.largest_buffer)


class _Executor(GpuExecutor):
    queue_depth = 1  # the package's table of command buffers has no lock

    def __init__(self, device: Any, buffers: Sequence[Buffer], replicas: int, dialect: Dialect, largest: int) -> None:
        # The package never reports a command buffer that failed, so the groups that finish are counted.
        self._finished, self._started = Array("finished_groups", 1, np.int32).holding([0]), 0
        self._device, self._layout = device, Layout([*buffers, self._finished], replicas, largest)
        self._bound = [device.buffer(size) for size in self._layout.arena_sizes]
        self._arenas = [np.frombuffer(buffer, np.uint8) for buffer in self._bound]
        self._functions: dict[int, Any] = {}  # by slot
        for arena in self._arenas:
            arena[:] = 0
        self._running: Any = None  # dropping this handle is the only way to wait
        super().__init__(buffers, replicas, dialect)

    def mirror(self, buffer: Buffer, turn: int = 0) -> np.ndarray:
        arena, start = self._layout.places[buffer]
        return self._arenas[arena][start:]

    def upload(self, buffer: Buffer, offset: int, raw: np.ndarray) -> None:
        self.synchronize()
        self.mirror(buffer)[offset : offset + raw.size] = raw

    def download(self, buffer: Buffer, offset: int, raw: np.ndarray) -> None:
        self.synchronize()
        raw[:] = self.mirror(buffer)[offset : offset + raw.size]

    def command(self, kernel: Kernel) -> Call:
        return self._layout.call(kernel, flat_grid=True, counter=self._finished)

    def _function(self, call: Call, slot: int) -> Any:
        if slot not in self._functions:
            try:
                library = self._device.kernel(_SAFE_MATHS + call.source_for(slot))
                self._functions[slot] = library.function(f"{call.name}_kernel")
            except metalcompute.error as error:
                raise SimulationError(f"Metal could not compile the kernel {call.name}: {error}") from None
        return self._functions[slot]

    def bundle(self, commands: list[Any], launches: Sequence[Launch] = ()) -> Callable[[], None]:
        words, slots = self._layout.table(commands)
        table = self._device.buffer(words.nbytes)
        np.frombuffer(table, np.uint8)[:] = words.view(np.uint8)
        dispatches = [(self._function(call, slots[call]), call) for call in commands]

        def submit() -> None:
            for function, call in dispatches:
                self.synchronize()
                self._running = function(call.groups * call.group_size * self.replicas, table, *self._bound)
                self._started += call.groups * self.replicas
                self._table = table  # it must outlive a recording that is dropped while it runs

        return submit

    def conclude(self, turn: int) -> Callable[[], None]:
        return self._finish

    def _finish(self) -> None:
        self.synchronize()
        finished = self.mirror(self._finished)[:4].view(np.int32)
        lost, finished[0], self._started = self._started - int(finished[0]), 0, 0
        if lost > 0:
            raise SubmissionKilled(
                "the GPU did not finish its work, most likely because macOS stopped it for keeping the display "
                "waiting. The metalcompute package does not pass on the cause; --backend metal does."
            )

    def synchronize(self) -> None:
        self._running = None
