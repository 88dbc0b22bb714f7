"""The OpenCL backend, through pyopencl: a batch is a run of enqueues with no wait between them."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any

import numpy as np

from mdlite.backends.gpu import memory
from mdlite.backends.gpu.device import GpuDevice
from mdlite.backends.gpu.executor import GpuExecutor, with_plain_entry
from mdlite.backends.gpu.kernels import Dialect, Kernel
from mdlite.backends.interface import Listing, Request
from mdlite.errors import InputError, SimulationError
from mdlite.plan import Buffer

try:
    import pyopencl as cl
except ImportError as error:
    raise InputError(f"the opencl backend is not installed ({error}). Install it with: pip install pyopencl") from None


def _devices() -> list[Any]:
    """GPUs first."""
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
    lanes = 64 if "AMD" in device.vendor and device.type & cl.device_type.GPU else 32
    knows_width = "cl_amd_device_attribute_query" in extensions and device.type & cl.device_type.GPU
    if knows_width:
        lanes = device.wavefront_width_amd
    sets_width = "cl_intel_required_subgroup_size" in extensions
    shuffles = bool(knows_width or sets_width) and {"cl_khr_subgroup_shuffle", "cl_khr_subgroup_ballot"} <= extensions
    return Dialect("opencl", lanes, 1, shuffles, "cl_khr_int64_base_atomics" in extensions)


class OpenclDevice(GpuDevice):
    backend = "opencl"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._device = device = _devices()[request.device]
        self.dialect, self.compute_units = _dialect(device), device.max_compute_units
        self.largest_buffer = device.max_mem_alloc_size
        self.description = f"{self.name}, {device.platform.name}, driver {device.driver_version}, {self.dialect}"

    @classmethod
    def listing(cls) -> list[Listing]:
        return [
            Listing(device.name.strip(), device.global_mem_size, not device.type & cl.device_type.CPU)
            for device in _devices()
        ]

    def executor(self, buffers: Sequence[Buffer], replicas: int) -> GpuExecutor:
        with _failures():
            return OpenclExecutor(self._device, buffers, replicas, self.dialect)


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
def _program(device: Any, source: str, shuffles: bool) -> Any:
    options = ["-w", "-cl-denorms-are-zero"]
    if device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
        options.append("-cl-fp32-correctly-rounded-divide-sqrt")
    if shuffles:
        options.append("-cl-std=CL3.0" if device.version.startswith("OpenCL 3") else "-cl-std=CL2.0")
    return cl.Program(_context(device), source).build(options)


class OpenclExecutor(GpuExecutor):
    def __init__(self, device: Any, buffers: Sequence[Buffer], replicas: int, dialect: Dialect) -> None:
        self._device, self.queue = device, cl.CommandQueue(_context(device))
        sizes = {buffer: memory.total_size_of(buffer, replicas) for buffer in buffers}
        self._memory = {
            buffer: cl.Buffer(_context(device), cl.mem_flags.READ_WRITE, size) for buffer, size in sizes.items()
        }
        for buffer, size in sizes.items():
            cl.enqueue_fill_buffer(self.queue, self._memory[buffer], np.zeros(1, np.int32), 0, size)
        self._mirrors = {buffer: np.zeros(size, np.uint8) for buffer, size in sizes.items() if buffer.watched}
        self._copies: list[Any] = []  # dropping a copy's event would wait for it
        super().__init__(buffers, replicas, dialect)

    def upload(self, buffer: Buffer, offset: int, raw: np.ndarray) -> None:
        if raw.size:
            with _failures():
                cl.enqueue_copy(self.queue, self._memory[buffer], raw, dst_offset=offset)

    def download(self, buffer: Buffer, offset: int, raw: np.ndarray) -> None:
        with _failures():
            cl.enqueue_copy(self.queue, raw, self._memory[buffer], src_offset=offset)

    def mirror(self, buffer: Buffer) -> np.ndarray:
        return self._mirrors[buffer]

    def array(self, buffer: Buffer, replica: int, shape: tuple[int, ...], dtype: Any) -> Any:
        """A view for a library."""
        from pyopencl.array import Array

        data, offset = self._memory[buffer], replica * memory.stride_of(buffer, self.replicas)
        return Array(
            self.queue, shape, dtype, data=data.get_sub_region(offset, memory.size_of(buffer)) if offset else data
        )

    def command(self, kernel: Kernel) -> Callable[[], object]:
        source, values = with_plain_entry(kernel, self.replicas)
        with _failures():
            function = cl.Kernel(_program(self._device, source, self.dialect.shuffles), f"{kernel.name}_kernel")
            for number, value in enumerate(values):
                function.set_arg(number, self._memory[value] if isinstance(value, Buffer) else value)
        sizes = (kernel.groups * kernel.group_size, self.replicas), (kernel.group_size, 1)
        return partial(cl.enqueue_nd_range_kernel, self.queue, function, *sizes)

    def bundle(self, commands: list[Any]) -> Callable[[], None]:
        def enqueue() -> None:
            with _failures():
                for command in commands:
                    command()
                for buffer, mirror in self._mirrors.items():
                    self._copies.append(cl.enqueue_copy(self.queue, mirror, self._memory[buffer], is_blocking=False))
                self.queue.flush()

        return enqueue

    def synchronize(self) -> None:
        with _failures():
            self.queue.finish()
            self._copies.clear()
