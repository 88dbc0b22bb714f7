"""The OpenCL backend, through pyopencl: a batch is a run of enqueues with no wait between them."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any

import numpy as np

from mdlite.backends.gpu import memory
from mdlite.backends.gpu.device import GpuDevice
from mdlite.backends.gpu.executor import MIRRORS, GpuExecutor, driver_process, with_plain_entry
from mdlite.backends.gpu.kernels import Dialect, Kernel, header, kernel_of
from mdlite.backends.gpu.queues import Branches
from mdlite.backends.interface import Listing, Request
from mdlite.errors import InputError, SimulationError
from mdlite.plan import Buffer, Launch, Map, Together

try:
    import pyopencl as cl
except ImportError as error:
    raise InputError(f"the opencl backend is not installed ({error}). Install it with: pip install pyopencl") from None


def _devices() -> list[Any]:
    """GPUs first."""
    driver_process()  # listing the devices starts the drivers
    found = []
    with suppress(cl.Error):  # no driver at all is an error in OpenCL
        for platform in cl.get_platforms():
            with suppress(cl.Error):
                found += platform.get_devices()
    if not found:
        raise InputError(
            "the opencl backend found no device. Install your GPU's OpenCL driver, or, to try it on the CPU: "
            "apt install pocl-opencl-icd"
        )
    return sorted(found, key=lambda device: not device.type & cl.device_type.GPU)


def _dialect(device: Any) -> Dialect:
    """MDLITE_OPENCL_BASIC leaves out all that OpenCL 1.2 does not promise, as on a Mac."""
    extensions = set() if os.environ.get("MDLITE_OPENCL_BASIC") else set(device.extensions.split())
    is_gpu, wide_atomics = bool(device.type & cl.device_type.GPU), "cl_khr_int64_base_atomics" in extensions
    plain = Dialect("opencl", 64 if is_gpu and "AMD" in device.vendor else 32, 1, False, wide_atomics)
    if is_gpu and "cl_amd_device_attribute_query" in extensions:
        plain = plain._replace(lanes=device.wavefront_width_amd)
        wanted = plain._replace(warps=4, shuffles=True)
    elif "cl_nv_device_attribute_query" in extensions:
        wanted = plain._replace(warps=4, shuffles=True)
    elif {"cl_intel_required_subgroup_size", "cl_khr_subgroup_shuffle", "cl_khr_subgroup_ballot"} <= extensions:
        # At 32 lanes, Intel's GPUs run out of registers. PoCL is wrong if the sub-groups of a group diverge.
        return plain._replace(lanes=16, warps=4, shuffles=True) if is_gpu else plain._replace(shuffles=True)
    else:
        return plain
    # No extension announces a vendor's own shuffles, and AMD's older compiler lacks them.
    try:
        _program(device, header(wanted, wanted.group_size) + "KERNEL void probe(GLOBAL int* unused) {}", wanted)
    except cl.Error:
        return plain
    return wanted


def kernel_for(launch: Any, dialect: Dialect) -> Kernel:
    """Only Intel's GPUs have 16 lanes. A traced function can do without shuffles, and their compiler is then free to
    take fewer lanes for a long one, which would otherwise spill registers.
    """
    if dialect.lanes == 16 and isinstance(launch, Map | Together):
        dialect = dialect._replace(lanes=dialect.group_size, warps=1, shuffles=False)
    return kernel_of(launch, dialect)


class OpenclDevice(GpuDevice):
    backend = "opencl"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._device = device = _devices()[request.device]
        self.dialect, self.compute_units = _dialect(device), device.max_compute_units
        self.largest_buffer = device.max_mem_alloc_size
        # Like OpenMM, only NVIDIA's driver gets a second queue.
        self.queues = 2 if "NVIDIA" in device.vendor and not os.environ.get("MDLITE_OPENCL_BASIC") else 1
        if device.platform.name == "Apple":
            self.batch_seconds = 0.1  # it runs on Metal, under the same watchdog
        self.description = f"{self.name}, {device.platform.name}, driver {device.driver_version}, {self.dialect}"

    @classmethod
    def listing(cls) -> list[Listing]:
        return [
            Listing(device.name.strip(), device.global_mem_size, not device.type & cl.device_type.CPU)
            for device in _devices()
        ]

    def executor(self, buffers: Sequence[Buffer], replicas: int) -> GpuExecutor:
        with _failures():
            return OpenclExecutor(self._device, buffers, replicas, self.dialect, self.queues)


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        raise SimulationError(f"the OpenCL device failed: {error}") from None


@cache
def _context(device: Any) -> Any:
    return cl.Context([device])


@cache
def _program(device: Any, source: str, dialect: Dialect) -> Any:
    options = ["-w", "-cl-denorms-are-zero"]
    if device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
        options.append("-cl-fp32-correctly-rounded-divide-sqrt")
    if dialect.shuffles and "cl_intel_required_subgroup_size" in device.extensions:  # Khronos's sub-groups
        options.append("-cl-std=CL3.0" if device.version.startswith("OpenCL 3") else "-cl-std=CL2.0")
    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):  # some drivers log every success
        return cl.Program(_context(device), source).build(options)


class _Queue:
    def __init__(self, device: Any) -> None:
        self.handle = cl.CommandQueue(_context(device))

    def run(self, command: Callable[[], object] | tuple[Any, ...]) -> None:
        if callable(command):  # a library's
            command()
        else:
            cl.enqueue_nd_range_kernel(self.handle, *command)

    def signal(self) -> Any:
        event = cl.enqueue_marker(self.handle)
        self.handle.flush()  # which must be done before another queue or the host waits for it
        return event

    def wait_for(self, event: Any) -> None:
        cl.enqueue_barrier(self.handle, wait_for=[event])


class OpenclExecutor(GpuExecutor):
    def __init__(self, device: Any, buffers: Sequence[Buffer], replicas: int, dialect: Dialect, queues: int) -> None:
        self._device, self._queues = device, [_Queue(device) for _ in range(queues)]
        self._main, self.library_queue = self._queues[0].handle, self._queues[-1].handle
        sizes = {buffer: memory.total_size_of(buffer, replicas) for buffer in buffers}
        self._memory = {
            buffer: cl.Buffer(_context(device), cl.mem_flags.READ_WRITE, size) for buffer, size in sizes.items()
        }
        for buffer, size in sizes.items():  # not clEnqueueFillBuffer, which is reported broken on Apple silicon
            self.upload(buffer, 0, np.zeros(size, np.uint8))
        self._mirrors = [
            {buffer: self._pinned(size) for buffer, size in sizes.items() if buffer.watched} for _ in range(MIRRORS)
        ]
        super().__init__(buffers, replicas, dialect)

    def _pinned(self, size: int) -> np.ndarray:
        """On NVIDIA's driver, a copy into ordinary memory blocks until all before it is done."""
        pinned = cl.Buffer(_context(self._device), cl.mem_flags.ALLOC_HOST_PTR, size)
        access: Any = cl.map_flags.READ | cl.map_flags.WRITE
        return cl.enqueue_map_buffer(self._main, pinned, access, 0, (size,), np.dtype(np.uint8))[0]

    def upload(self, buffer: Buffer, offset: int, raw: np.ndarray) -> None:
        with _failures():
            cl.enqueue_copy(self._main, self._memory[buffer], raw, dst_offset=offset)

    def download(self, buffer: Buffer, offset: int, raw: np.ndarray) -> None:
        with _failures():
            cl.enqueue_copy(self._main, raw, self._memory[buffer], src_offset=offset)

    def mirror(self, buffer: Buffer, turn: int) -> np.ndarray:
        return self._mirrors[turn][buffer]

    def array(self, buffer: Buffer, replica: int, shape: tuple[int, ...], dtype: Any) -> Any:
        """A view for a library."""
        from pyopencl.array import Array

        data, offset = self._memory[buffer], replica * memory.stride_of(buffer, self.replicas)
        data = data.get_sub_region(offset, memory.size_of(buffer)) if offset else data
        return Array(self.library_queue, shape, dtype, data=data)

    def kernel(self, launch: Any) -> Kernel:
        return kernel_for(launch, self.dialect)

    def command(self, kernel: Kernel) -> tuple[Any, ...]:
        source, values = with_plain_entry(kernel, self.replicas)
        with _failures():
            function = cl.Kernel(_program(self._device, source, self.dialect), f"{kernel.name}_kernel")
            for number, value in enumerate(values):
                function.set_arg(number, self._memory[value] if isinstance(value, Buffer) else value)
        return function, (kernel.groups * kernel.group_size, self.replicas), (kernel.group_size, 1)

    def bundle(self, commands: list[Any], launches: Sequence[Launch] = ()) -> Callable[[], None]:
        """OpenCL leaves it undefined what happens when two queues change one buffer, even atomically."""
        return _failures()(Branches(self._queues, commands, launches, side_by_side_adds=False).enqueue)

    def conclude(self, turn: int) -> Callable[[], None]:
        with _failures():
            copies = [
                cl.enqueue_copy(self._main, mirror, self._memory[buffer], is_blocking=False)
                for buffer, mirror in self._mirrors[turn].items()
            ]
            events = [*copies, self._queues[0].signal()]  # dropping a copy's event would wait for it
        return _failures()(partial(cl.wait_for_events, events))

    def synchronize(self) -> None:
        with _failures():
            self._main.finish()
