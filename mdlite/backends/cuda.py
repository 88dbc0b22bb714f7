"""The CUDA backend, through CuPy: a batch is one captured graph."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from mdlite.backends.gpu import memory
from mdlite.backends.gpu.device import GpuDevice
from mdlite.backends.gpu.executor import GpuExecutor, with_plain_entry
from mdlite.backends.gpu.kernels import Dialect, Kernel
from mdlite.backends.interface import Listing, Request
from mdlite.errors import InputError, SimulationError
from mdlite.plan import Buffer, Launch

INSTALL = 'pip install "cupy-cuda13x[ctk]" (cupy-cuda12x for a driver before 580, or a GPU before Turing)'
OPTIONS = ("--fmad=false",)  # CuPy adds -ftz=true

try:
    import cupy
    import cupyx
except ImportError as error:
    cause = error.__cause__ or error  # CuPy wraps it in a page of advice
    raise InputError(f"the cuda backend is not installed ({cause}). Install it with: {INSTALL}") from None

runtime = cupy.cuda.runtime
_FAILURES = RuntimeError, MemoryError, cupy.cuda.compiler.CompileException  # CUDA's libraries all raise the first


class CudaDevice(GpuDevice):
    backend = "cuda"
    dialect = Dialect("cuda", lanes=32, warps=4, shuffles=True, wide_atomics=True)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._number, properties = request.device, runtime.getDeviceProperties(request.device)
        self.compute_units, self.largest_buffer = properties["multiProcessorCount"], self.memory
        major, minor = divmod(runtime.driverGetVersion() // 10, 100)
        self.description = (
            f"{self.name}, sm_{properties['major']}{properties['minor']}, driver for CUDA {major}.{minor}, "
            f"CuPy {cupy.__version__}, {self.dialect}"
        )
        try:  # CuPy looks for NVRTC and the toolkit's headers only when it first compiles
            with cupy.cuda.Device(self._number):
                cupy.RawKernel('extern "C" __global__ void probe() {}', "probe", OPTIONS).compile()
        except (*_FAILURES, ImportError, OSError) as error:
            raise InputError(
                f"the cuda backend cannot load a kernel on {self.name} ({error}). "
                f"If CUDA's libraries are missing or do not suit it, install them with: {INSTALL}"
            ) from None

    @classmethod
    def listing(cls) -> list[Listing]:
        try:
            found = [runtime.getDeviceProperties(number) for number in range(runtime.getDeviceCount())]
        except RuntimeError as error:  # no device at all is an error in CUDA
            raise InputError(
                f"the cuda backend found no device ({error}). It needs an NVIDIA GPU that nvidia-smi lists and "
                f"CUDA_VISIBLE_DEVICES does not hide, NVIDIA's driver, and the CuPy that suits both: {INSTALL}"
            ) from None
        return [Listing(each["name"].decode(), each["totalGlobalMem"]) for each in found]

    def executor(self, buffers: Sequence[Buffer], replicas: int) -> GpuExecutor:
        return CudaExecutor(self._number, buffers, replicas, self.dialect)


@contextmanager
def _current(number: int, stream: Any) -> Iterator[None]:
    """The current device and stream belong to the thread, and the caller may have others of its own."""
    try:
        with cupy.cuda.Device(number), stream:
            yield
    except _FAILURES as error:
        raise SimulationError(f"the CUDA device failed: {error}") from None


class CudaExecutor(GpuExecutor):
    def __init__(self, number: int, buffers: Sequence[Buffer], replicas: int, dialect: Dialect) -> None:
        with _current(number, cupy.cuda.Stream.null):
            self.stream = cupy.cuda.Stream(non_blocking=True)  # the default stream cannot be captured
        self._current = partial(_current, number, self.stream)
        sizes = {buffer: memory.total_size_of(buffer, replicas) for buffer in buffers}
        with self._current():
            cupy.get_default_memory_pool().free_all_blocks()  # it keeps what earlier executors' streams freed
            self._memory = {buffer: cupy.zeros(size, np.uint8) for buffer, size in sizes.items()}
            self._mirrors = {
                buffer: cupyx.zeros_pinned(size, np.uint8) for buffer, size in sizes.items() if buffer.watched
            }
        super().__init__(buffers, replicas, dialect)

    def upload(self, buffer: Buffer, offset: int, raw: np.ndarray) -> None:
        if raw.size:
            with self._current():
                address = self._memory[buffer].data.ptr + offset
                runtime.memcpyAsync(address, raw.ctypes.data, raw.size, runtime.memcpyHostToDevice, self.stream.ptr)
                self.stream.synchronize()

    def download(self, buffer: Buffer, offset: int, raw: np.ndarray) -> None:
        if raw.size:
            with self._current():
                self._start_download(buffer, offset, raw)
                self.stream.synchronize()

    def _start_download(self, buffer: Buffer, offset: int, raw: np.ndarray) -> None:
        """Not `ndarray.get`, which CuPy refuses during a capture."""
        address = self._memory[buffer].data.ptr + offset
        runtime.memcpyAsync(raw.ctypes.data, address, raw.size, runtime.memcpyDeviceToHost, self.stream.ptr)

    def mirror(self, buffer: Buffer) -> np.ndarray:
        return self._mirrors[buffer]

    def array(self, buffer: Buffer, replica: int, shape: tuple[int, ...], dtype: Any) -> Any:
        """A view for a library."""
        start, size = replica * memory.stride_of(buffer, self.replicas), math.prod(shape) * np.dtype(dtype).itemsize
        return self._memory[buffer][start : start + size].view(dtype).reshape(shape)

    def record(self, launches: Sequence[Launch]) -> list[Callable[[], None]]:
        with self._current():  # for the libraries that plan in here
            return super().record(launches)

    def command(self, kernel: Kernel) -> Callable[[], object]:
        source, values = with_plain_entry(kernel, self.replicas)
        function = cupy.RawKernel(source, f"{kernel.name}_kernel", OPTIONS)
        with self._current():
            function.compile()  # or its first launch would, inside the capture
        arguments = tuple(self._memory[value] if isinstance(value, Buffer) else value for value in values)
        return partial(function, (kernel.groups, self.replicas), (kernel.group_size,), arguments)

    def bundle(self, commands: list[Any]) -> Callable[[], None]:
        with self._current():
            self.stream.begin_capture()
            try:
                for command in commands:
                    command()
                for buffer, mirror in self._mirrors.items():
                    self._start_download(buffer, 0, mirror)
            finally:
                graph = self.stream.end_capture()

        def launch() -> None:
            with self._current():
                graph.launch(self.stream)

        return launch

    def synchronize(self) -> None:
        with self._current():
            self.stream.synchronize()
