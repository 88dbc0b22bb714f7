"""A stand-in for the part of CuPy that the CUDA and HIP backends use. Its kernels run on the lane emulator.

A stream does its work only when it is waited for, so a missing wait gives stale data. A capture refuses all that
allocates, loads, plans or waits, and freezes the arguments of what it records. A graph's nodes run in another order
at each launch, so a missing edge gives wrong results.
"""

import ctypes
import random
from collections import Counter
from types import SimpleNamespace

import numpy as np

from . import emulator

HOST_TO_DEVICE, DEVICE_TO_HOST, FORWARD, INVERSE = 1, 2, -1, 1
SCALARS = {"int": np.int32, "float": np.float32, "Fixed": np.int64}


class CUDARuntimeError(RuntimeError):
    pass


class CompileException(Exception):
    pass


def require(condition, error):
    if not condition:
        raise CUDARuntimeError(error)


class CudaDriver:
    """`counts` has the submissions, waits and dispatches. Set `fault` to have the device fail, and `eager` to have
    it do all its work at once. `contexts` has the devices that the process has opened.
    """

    def __init__(self, devices=2, memory=2**33, missing=None, backend="cuda", lanes=32, eager=False):
        self.devices, self.memory, self.missing = devices, memory, missing  # "driver", "nvrtc" or "cufft"
        self.backend, self.lanes, self.eager = backend, lanes, eager
        self.counts, self.fault, self.device, self.capture, self.pinned = Counter(), None, 0, None, []
        self.streams, self._made, self.contexts = [Stream(self, non_blocking=False)], {}, set()

    def modules(self):
        def stream(non_blocking=False):
            made = Stream(self, non_blocking)
            return self._made.setdefault(made.ptr, made)

        stream.null = self.streams[0]
        runtime = SimpleNamespace(
            getDeviceCount=self._count,
            getDeviceProperties=self._properties,
            getDevice=lambda: self.device,
            setDevice=self.choose,
            is_hip=self.backend == "hip",
            driverGetVersion=lambda: 70_051_831 if self.backend == "hip" else 13020,
            memcpyAsync=self._copy,
            memcpyHostToDevice=HOST_TO_DEVICE,
            memcpyDeviceToHost=DEVICE_TO_HOST,
        )
        cuda = Cuda(runtime=runtime, Stream=stream, Event=Event, missing=self.missing)
        cuda.driver = SimpleNamespace(ctxGetCurrent=self._current_context)
        cuda.compiler = SimpleNamespace(CompileException=CompileException)
        cupy = SimpleNamespace(
            __version__="stand-in",
            cuda=cuda,
            zeros=self._zeros,
            RawKernel=lambda code, name, options=(): RawKernel(self, code, name, options),
            get_default_memory_pool=lambda: SimpleNamespace(free_all_blocks=self.outside_capture),
        )
        return {
            "cupy": cupy,
            "cupy.cuda": cuda,
            "cupyx": SimpleNamespace(zeros_pinned=self._zeros_pinned),
            "cupyx.scipy.fftpack": SimpleNamespace(get_fft_plan=self._fft_plan),
            "pyvkfft.cuda": SimpleNamespace(VkFFTApp=self._vkfft_application),
        }

    def outside_capture(self):
        require(self.capture is None, "cudaErrorStreamCaptureUnsupported: operation not permitted when capturing")

    def on(self, device):
        self.contexts.add(self.device)
        require(device == self.device, f"cudaErrorInvalidResourceHandle: device {self.device} is current, not {device}")

    def _count(self):
        require(self.missing != "driver", "cudaErrorInsufficientDriver: CUDA driver version is insufficient")
        require(self.devices, "cudaErrorNoDevice: no CUDA-capable device is detected")
        return self.devices

    def _properties(self, number):
        name = f"Emulated GPU {number}".encode()
        own = dict(gcnArchName=b"gfx000") if self.backend == "hip" else dict(major=7, minor=5)
        return dict(name=name, totalGlobalMem=self.memory, multiProcessorCount=2, warpSize=self.lanes, **own)

    def choose(self, number):
        """Since CUDA 12, this opens a context."""
        self.device = number
        self.contexts.add(number)

    def _current_context(self):
        require(self.backend == "cuda", "hipErrorUnknown: unknown error")
        return int(self.device in self.contexts)

    def _zeros(self, shape, dtype):
        self.outside_capture()
        self.counts["allocations"] += 1
        array = np.full(shape, 0xFF, dtype)
        self.streams[-1].enqueue(lambda: array.fill(0))
        return DeviceArray(array, self.device)

    def _zeros_pinned(self, shape, dtype):
        self.outside_capture()
        self.pinned.append(np.zeros(shape, dtype))
        return self.pinned[-1]

    def _copy(self, target, source, size, kind, stream):
        host = {HOST_TO_DEVICE: source, DEVICE_TO_HOST: target}[kind]
        if not any(0 <= host - each.ctypes.data <= each.nbytes - size for each in self.pinned):
            self.outside_capture()  # a copy of pageable memory is synchronous
        self._made[stream].enqueue(lambda: ctypes.memmove(target, source, size))

    def _transform(self, shape, forward, stream, source, target):
        """As cuFFT and VkFFT: unnormalised, and the backward one spoils its input."""
        real, waves = (source, target) if forward else (target, source)
        assert (real.shape, real.dtype) == (shape, np.float32)
        assert (waves.shape, waves.dtype) == ((*shape[:-1], shape[-1] // 2 + 1), np.complex64)

        def transform():
            if forward:
                waves.array[:] = np.fft.rfftn(real.array)
            else:
                real.array[:] = np.fft.irfftn(waves.array, shape, range(len(shape)), norm="forward")
                waves.array[:] = np.nan

        self.on(real.device)
        stream.enqueue(transform)

    def _fft_plan(self, a, shape=None, axes=None, value_type="C2C"):
        self.outside_capture()
        self.on(a.device)
        forward = {("R2C", "float32"): True, ("C2R", "complex64"): False}[value_type, a.dtype.name]
        return SimpleNamespace(fft=lambda a, out, direction: self._transform(shape, forward, self.streams[-1], a, out))

    def _vkfft_application(self, shape, dtype, ndim, inplace, norm, r2c, stream):
        self.outside_capture()
        self.on(stream.device)
        assert (dtype, ndim, inplace, norm, r2c) == (np.float32, len(shape), False, 0, True)
        return SimpleNamespace(
            fft=lambda src, dest: self._transform(shape, True, stream, src, dest),
            ifft=lambda src, dest: self._transform(shape, False, stream, src, dest),
        )


class Cuda(SimpleNamespace):
    @property
    def cufft(self):
        if self.missing == "cufft":
            raise ImportError('Failure finding "libcufft.so"')
        return SimpleNamespace(CUFFT_FORWARD=FORWARD, CUFFT_INVERSE=INVERSE)


class DeviceArray:
    def __init__(self, array, device):
        self.array, self.device, self.shape, self.dtype = array, device, array.shape, array.dtype
        self.data = SimpleNamespace(ptr=array.ctypes.data)

    def __getitem__(self, part):
        return DeviceArray(self.array[part], self.device)

    def view(self, dtype):
        return DeviceArray(self.array.view(dtype), self.device)

    def reshape(self, shape):
        return DeviceArray(self.array.reshape(shape), self.device)


class Event:
    def __init__(self, disable_timing):
        self.stream, self.after, self.nodes = None, 0, None  # its place in the stream, or in a capture

    def synchronize(self):
        require(self.nodes is None, "cudaErrorCapturedEvent")
        self.stream.synchronize(self.after)


class Graph:
    def __init__(self, driver):
        self._driver, self.nodes = driver, []  # each one's work, and the numbers of those that it follows
        self.tails = {}  # for each stream in the capture, the nodes that its next would follow

    def launch(self, stream):
        stream.enqueue(self._run)

    def _run(self):
        """Of the nodes that are ready, it mostly takes the one that was captured last."""
        chance = random.Random(self._driver.counts["dispatches"])
        waiting, done = dict(enumerate(self.nodes)), set()
        while waiting:
            ready = [number for number, (_, follows) in waiting.items() if follows <= done]
            self._driver.counts["side by side"] += len(ready) > 1
            number = ready[-1] if chance.random() < 0.8 else chance.choice(ready)
            waiting.pop(number)[0]()
            done.add(number)

    def ancestry(self, nodes):
        found = set(nodes)
        for number in reversed(range(len(self.nodes))):
            if number in found:
                found |= self.nodes[number][1]
        return found


class Stream:
    def __init__(self, driver, non_blocking):
        self._driver, self._non_blocking, self.device, self.ptr = driver, non_blocking, driver.device, id(self)
        self._pending, self._done = [], 0

    def __enter__(self):
        if self._non_blocking:
            self._driver.on(self.device)
        self._driver.streams.append(self)

    def __exit__(self, *_):
        self._driver.streams.pop()

    def enqueue(self, work):
        driver, graph = self._driver, self._driver.capture
        driver.on(self.device)
        require(self._non_blocking, "work on the default stream is not ordered with the backend's")
        if graph is None:
            self._pending.append(work)
            self._run(self._done + len(self._pending) if driver.eager else 0)
        else:
            require(self in graph.tails, "work on a stream outside the capture would be left out of the graph")
            graph.nodes.append((work, graph.tails[self]))
            graph.tails[self] = {len(graph.nodes) - 1}

    def record(self, event):
        self._driver.on(self.device)
        event.stream, event.after = self, self._done + len(self._pending)
        event.nodes = self._driver.capture.tails[self] if self._driver.capture else None
        self._driver.counts["submissions"] += event.nodes is None
        return event

    def wait_event(self, event):
        assert event.nodes is not None, "streams are only joined inside a capture"
        tails = self._driver.capture.tails
        tails[self] = tails.get(self, set()) | event.nodes

    def synchronize(self, until=None):
        driver = self._driver
        driver.outside_capture()
        driver.counts["waits"] += 1
        self._run(self._done + len(self._pending) if until is None else until)
        require(not driver.fault, driver.fault)  # it sticks, as in CUDA

    def _run(self, until):
        try:
            while self._done < until and not self._driver.fault:
                self._done += 1
                self._pending.pop(0)()
        except emulator.Fault as fault:
            self._driver.fault = f"cudaErrorLaunchFailure: {fault}"

    def begin_capture(self):
        self._driver.outside_capture()
        require(self._non_blocking, "cannot capture on the default (legacy) stream")
        self._driver.capture = Graph(self._driver)
        self._driver.capture.tails[self] = set()

    def end_capture(self):
        graph, self._driver.capture = self._driver.capture, None
        require(len(graph.ancestry(graph.tails[self])) == len(graph.nodes), "cudaErrorStreamCaptureUnjoined")
        self._driver.counts["captures"] += 1
        return graph


class RawKernel:
    def __init__(self, driver, code, name, options):
        # The emulator never fuses.
        assert options == {"cuda": ("--fmad=false",), "hip": ("-ffp-contract=off",)}[driver.backend]
        self._driver, self._code, self._name, self._compiled = driver, code, name, {}

    def compile(self):
        self._driver.outside_capture()
        if self._driver.missing == "nvrtc":
            raise RuntimeError('Failure finding "libnvrtc.so"')
        try:
            self._compiled[self._driver.device] = emulator.cuda_kernel(self._code, self._name, self._driver.backend)
        except emulator.CompileError as error:
            raise CompileException(error) from None

    def __call__(self, grid, block, args):
        driver = self._driver
        if driver.device not in self._compiled:
            self.compile()
        kernel, (groups, replicas), (threads,) = self._compiled[driver.device], grid, block
        fits = 0 < groups < 2**31 and 0 < replicas < 2**16 and 0 < threads <= 1024 and kernel.group_memory <= 48 * 1024
        require(fits, "CUDA_ERROR_INVALID_VALUE: invalid argument")
        values = []
        for kind, argument in zip(kernel.parameters, args, strict=True):
            if kind.endswith("*"):
                driver.on(argument.device)
            else:
                assert type(argument) is SCALARS[kind]  # CuPy converts nothing
            values.append(np.array(argument.data.ptr if kind.endswith("*") else argument))

        def run():
            driver.counts["dispatches"] += 1
            kernel.run([value.ctypes.data for value in values], groups, replicas, threads, driver.lanes)

        driver.streams[-1].enqueue(run)
