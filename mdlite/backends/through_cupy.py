"""What the CUDA and HIP backends share. CuPy has one interface for both, and a batch is one captured graph."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import cupy
import cupyx
import numpy as np

from mdlite.backends.gpu import memory
from mdlite.backends.gpu.device import GpuDevice
from mdlite.backends.gpu.executor import MIRRORS, GpuExecutor, with_plain_entry
from mdlite.backends.gpu.kernels import Kernel
from mdlite.backends.gpu.queues import Branches
from mdlite.backends.interface import Listing, Request
from mdlite.errors import InputError, SimulationError
from mdlite.plan import Buffer, Launch

runtime = cupy.cuda.runtime
_FAILURES = RuntimeError, MemoryError, cupy.cuda.compiler.CompileException  # the vendors' libraries all raise the first


class CupyDevice(GpuDevice):
    """A subclass calls this constructor, and then sets `dialect` and `description`."""

    options: tuple[str, ...]  # of the compiler; CuPy adds the one that flushes denormals
    streams: int  # the most branches of a graph
    install: str  # the command
    requirements: str  # of the machine

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.number, self.properties = request.device, runtime.getDeviceProperties(request.device)
        self.compute_units, self.largest_buffer = self.properties["multiProcessorCount"], self.memory
        try:  # CuPy looks for the compiler and its headers only when it first compiles
            with _chosen(self.number):
                cupy.RawKernel('extern "C" __global__ void probe() {}', "probe", self.options).compile()
        except (*_FAILURES, ImportError, OSError) as error:
            raise InputError(
                f"the {self.backend} backend cannot load a kernel on {self.name} ({error}). "
                f"It needs {self.requirements}: {self.install}"
            ) from None

    @classmethod
    def listing(cls) -> list[Listing]:
        if runtime.is_hip != (cls.backend == "hip"):
            raise InputError(
                f"the {cls.backend} backend is not installed (this CuPy is for {'ROCm' if runtime.is_hip else 'CUDA'})."
                f" Uninstall that one first, and then: {cls.install}"
            )
        try:
            found = [runtime.getDeviceProperties(number) for number in range(runtime.getDeviceCount())]
        except RuntimeError as error:  # no device at all is an error
            raise InputError(
                f"the {cls.backend} backend found no device ({error}). It needs {cls.requirements}: {cls.install}"
            ) from None
        return [Listing(each["name"].decode(), each["totalGlobalMem"]) for each in found]

    def executor(self, buffers: Sequence[Buffer], replicas: int) -> GpuExecutor:
        return CupyExecutor(self, buffers, replicas)


@contextmanager
def _chosen(number: int) -> Iterator[None]:
    """The current device belongs to the thread, and the caller may have another.

    `cupy.cuda.Device` always goes back, by default to GPU 0. In CUDA that opens a context there, which takes memory
    and fails in exclusive mode, so here only a device that has a context is gone back to.
    """
    before = runtime.getDevice() if runtime.is_hip or cupy.cuda.driver.ctxGetCurrent() else number
    runtime.setDevice(number)
    try:
        yield
    finally:
        if before != number:
            runtime.setDevice(before)


class _Stream:
    def __init__(self) -> None:
        self.handle = cupy.cuda.Stream(non_blocking=True)  # the default stream cannot be captured

    def run(self, command: Callable[[], object]) -> None:
        with self.handle:
            command()

    def signal(self) -> Any:
        return self.handle.record(cupy.cuda.Event(disable_timing=True))

    def wait_for(self, event: Any) -> None:
        self.handle.wait_event(event)


class CupyExecutor(GpuExecutor):
    def __init__(self, device: CupyDevice, buffers: Sequence[Buffer], replicas: int) -> None:
        self._device, self._main = device, cupy.cuda.Stream.null
        with self._current():
            self._streams = [_Stream() for _ in range(device.streams)]
        self._main, self.library_queue = self._streams[0].handle, self._streams[-1].handle
        sizes = {buffer: memory.total_size_of(buffer, replicas) for buffer in buffers}
        with self._current():
            cupy.get_default_memory_pool().free_all_blocks()  # it keeps what earlier executors' streams freed
            self._memory = {buffer: cupy.zeros(size, np.uint8) for buffer, size in sizes.items()}
            self._mirrors = [
                {buffer: cupyx.zeros_pinned(size, np.uint8) for buffer, size in sizes.items() if buffer.watched}
                for _ in range(MIRRORS)
            ]
        self._copies = [self._captured(partial(self._fill, each)) for each in self._mirrors if each]
        super().__init__(buffers, replicas, device.dialect)

    @contextmanager
    def _current(self) -> Iterator[None]:
        try:
            with _chosen(self._device.number), self._main:
                yield
        except SimulationError:
            raise
        except _FAILURES as error:
            raise SimulationError(f"the {self._device.backend.upper()} device failed: {error}") from None

    def upload(self, buffer: Buffer, offset: int, raw: np.ndarray) -> None:
        with self._current():
            address = self._memory[buffer].data.ptr + offset
            runtime.memcpyAsync(address, raw.ctypes.data, raw.size, runtime.memcpyHostToDevice, self._main.ptr)
            self._main.synchronize()

    def download(self, buffer: Buffer, offset: int, raw: np.ndarray) -> None:
        with self._current():
            self._fill({buffer: raw}, offset)
            self._main.synchronize()

    def _fill(self, targets: dict[Buffer, np.ndarray], offset: int = 0) -> None:
        """Queue copies to the host. It avoids `ndarray.get`, which CuPy refuses during a capture."""
        for buffer, raw in targets.items():
            address = self._memory[buffer].data.ptr + offset
            runtime.memcpyAsync(raw.ctypes.data, address, raw.size, runtime.memcpyDeviceToHost, self._main.ptr)

    def mirror(self, buffer: Buffer, turn: int) -> np.ndarray:
        return self._mirrors[turn][buffer]

    def array(self, buffer: Buffer, replica: int, shape: tuple[int, ...], dtype: Any) -> Any:
        """A view for a library."""
        start, size = replica * memory.stride_of(buffer, self.replicas), math.prod(shape) * np.dtype(dtype).itemsize
        return self._memory[buffer][start : start + size].view(dtype).reshape(shape)

    def record(self, launches: Sequence[Launch]) -> list[Callable[[], None]]:
        with self._current():  # for the libraries that plan in here
            return super().record(launches)

    def command(self, kernel: Kernel) -> Callable[[], object]:
        source, values = with_plain_entry(kernel, self.replicas)
        function = cupy.RawKernel(source, f"{kernel.name}_kernel", self._device.options)
        with self._current():
            function.compile()  # or its first launch would, inside the capture
        arguments = tuple(self._memory[value] if isinstance(value, Buffer) else value for value in values)
        return partial(function, (kernel.groups, self.replicas), (kernel.group_size,), arguments)

    def bundle(self, commands: list[Any], launches: Sequence[Launch] = ()) -> Callable[[], None]:
        """The streams and events leave nothing in the graph but its edges."""
        graph = self._captured(Branches(self._streams, commands, launches, side_by_side_adds=True).enqueue)
        return self._current()(lambda: graph.launch(self._main))

    def _captured(self, enqueue: Callable[[], None]) -> Any:
        with self._current():
            self._main.begin_capture()
            try:
                enqueue()
            finally:
                graph = self._main.end_capture()
        return graph

    def conclude(self, turn: int) -> Callable[[], None]:
        with self._current():
            if self._copies:
                self._copies[turn].launch(self._main)
            return self._current()(self._streams[0].signal().synchronize)

    def synchronize(self) -> None:
        with self._current():
            self._main.synchronize()
