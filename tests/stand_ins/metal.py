"""A stand-in for the part of PyObjC's Metal that the backend uses. Its kernels run on the lane emulator.

A command buffer runs only when it is waited for. What Metal's validation layer would stop is an AssertionError.
"""

import re
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np

from . import emulator
from .objective_c import API, Object

CONSTANTS = SimpleNamespace(**API["constants"])
SHARED, MANAGED, PRIVATE = (
    API["constants"][f"MTLResourceStorageMode{each}"] for each in ("Shared", "Managed", "Private")
)
_KILLED = "Impacting Interactivity (0000000e:kIOGPUCommandBufferCallbackErrorImpactingInteractivity)"
_IGNORED = "Ignored (for causing prior/excessive GPU errors)"


@dataclass
class MetalDriver:
    """An M1 by default. `counts` has the submissions, waits, dispatches and calls. Set `fault` to have it fail.

    The watchdog kills the next `kills` command buffers that have a dispatch, and any with more than `most_dispatches`,
    halfway through. The rest of that queue is then ignored. If `eager`, a command buffer runs when it is committed.
    """

    backend = "metal"

    name: str = "Apple M1"
    families: tuple[str, ...] = ("Apple5", "Apple6", "Apple7", "Mac2")
    lanes: int = 32
    unified: bool = True
    replay: str = "works"  # or "ignores barriers", "has late barriers", "faults", "is refused", "raises"
    macos: int = 15
    devices: int = 1
    memory: int = 2**33
    largest_buffer: int = 2**32
    most_threads: int = 1024
    group_memory: int = 32768
    fault: str | None = None
    kills: int = 0
    most_dispatches: int | None = None
    eager: bool = False
    pools: int = 0
    counts: Counter = field(default_factory=Counter)

    def modules(self):
        def constructor(kind):
            return SimpleNamespace(alloc=lambda: SimpleNamespace(init=lambda: kind(self)))

        made = CompileOptions, ComputePipelineDescriptor, IndirectCommandBufferDescriptor
        functions = {"MTLCopyAllDevices": lambda: [Device(self) for _ in range(self.devices)]}
        assert functions.keys() <= set(API["functions"])
        classes = {f"MTL{kind.__name__}": constructor(kind) for kind in made}
        return {
            "Metal": SimpleNamespace(**API["constants"], **functions, **classes),
            "objc": SimpleNamespace(autorelease_pool=self._pool, error=type("error", (Exception,), {})),
        }

    @contextmanager
    def _pool(self):
        self.pools += 1
        try:
            yield
        finally:
            self.pools -= 1


class Error(Object):
    def localizedDescription(self):
        return self._text


class Device(Object):
    def name(self):
        return f"Emulated {self._driver.name}"  # so that mdlite never remembers a check of this as one of a real GPU

    def isLowPower(self):
        return False

    def hasUnifiedMemory(self):
        return self._driver.unified

    def recommendedMaxWorkingSetSize(self):
        return self._driver.memory

    def maxBufferLength(self):
        return self._driver.largest_buffer

    def maxThreadgroupMemoryLength(self):
        return self._driver.group_memory

    def supportsFamily_(self, family):
        return any(family == API["constants"][f"MTLGPUFamily{name}"] for name in self._driver.families)

    def newCommandQueue(self):
        return CommandQueue(self._driver, committed=[], killed=False)

    def newBufferWithLength_options_(self, length, options):
        assert options in (SHARED, PRIVATE) or (options == MANAGED and not self._driver.unified)
        self._driver.counts["allocations"] += 1
        if 0 < length <= self._driver.largest_buffer:
            stored = np.zeros(length, np.uint8)
            return Buffer(
                self._driver, bytes=stored, host=stored.copy() if options == MANAGED else stored, mode=options
            )
        return None

    def newLibraryWithSource_options_error_(self, source, options, error):
        assert not options._fast_arithmetic and not options._fast_functions, "fast maths would erase NaN checks"
        assert options._version >= CONSTANTS.MTLLanguageVersion2_3, "64-bit integers in buffers need Metal 2.3"
        simd = bool({"Apple7", "Mac2"} & set(self._driver.families))
        try:
            names = re.findall(r"\bkernel void (\w+)", source)
            kernels = {name: emulator.metal_kernel(source, name, simd) for name in names}
        except emulator.CompileError as failure:
            return None, Error(self._driver, text=str(failure))
        promised = re.search(r"max_total_threads_per_threadgroup\((\d+)\)", source)
        threads = min(self._driver.most_threads, int(promised[1]) if promised else 1024)
        return Library(self._driver, kernels=kernels, threads=threads), None

    def newComputePipelineStateWithDescriptor_options_reflection_error_(self, descriptor, options, reflection, error):
        self._driver.counts["compilations"] += 1
        function = descriptor._function
        state = dict(kernel=function._kernel, threads=function._threads, replayable=descriptor._replayable)
        return ComputePipelineState(self._driver, **state), None

    def newIndirectCommandBufferWithDescriptor_maxCommandCount_options_(self, descriptor, count, options):
        assert descriptor._types == CONSTANTS.MTLIndirectCommandTypeConcurrentDispatch and count > 0
        assert not descriptor._inherits_buffers and not descriptor._inherits_pipeline
        if self._driver.replay == "is refused":
            return None
        if self._driver.replay == "raises":
            raise ValueError("NSInvalidArgumentException - unrecognized selector sent to instance")
        commands = [IndirectComputeCommand(self._driver, bound={}, places=descriptor._places) for _ in range(count)]
        return IndirectCommandBuffer(self._driver, commands=commands)


class CompileOptions(Object):
    _fast_arithmetic = _fast_functions = True
    _version = 0

    def __getattribute__(self, name):
        if name.startswith("setMath") and self._driver.macos < 15:
            raise AttributeError(name)
        return super().__getattribute__(name)

    def setLanguageVersion_(self, version):
        self._version = version

    def setFastMathEnabled_(self, enabled):
        self._fast_arithmetic = self._fast_functions = enabled

    def setMathMode_(self, mode):
        self._fast_arithmetic = mode != CONSTANTS.MTLMathModeSafe

    def setMathFloatingPointFunctions_(self, functions):
        self._fast_functions = functions != CONSTANTS.MTLMathFloatingPointFunctionsPrecise


class Library(Object):
    def newFunctionWithName_(self, name):
        kernel = self._kernels.get(name)
        return kernel and Function(self._driver, kernel=kernel, threads=self._threads)


class Function(Object):
    """Only handed on."""


class ComputePipelineDescriptor(Object):
    _replayable = False

    def setComputeFunction_(self, function):
        self._function = function

    def setSupportIndirectCommandBuffers_(self, supported):
        self._replayable = supported


class ComputePipelineState(Object):
    def threadExecutionWidth(self):
        return self._driver.lanes

    def maxTotalThreadsPerThreadgroup(self):
        return self._threads

    def staticThreadgroupMemoryLength(self):
        return self._kernel.group_memory

    def _dispatch(self, bound, groups, threads):
        driver, kernel, buffers = self._driver, self._kernel, [bound[index] for index in self._kernel.parameters]
        assert groups[2] == threads[1] == threads[2] == 1, "the emulator has two axes of groups and one of threads"
        assert 0 < threads[0] <= self._threads and kernel.group_memory <= driver.group_memory

        def run():
            driver.counts["dispatches"] += 1
            addresses = [buffer._bytes[offset:].ctypes.data for buffer, offset in buffers]
            kernel.run(addresses, *groups[:2], threads[0], driver.lanes)

        return run


class Buffer(Object):
    def contents(self):
        assert self._mode != PRIVATE, "the host cannot address private storage"
        return SimpleNamespace(as_buffer=lambda count: memoryview(self._host)[:count])

    def didModifyRange_(self, span):
        assert self._mode == MANAGED and sum(span) <= self._bytes.size
        self._bytes[span[0] : sum(span)] = self._host[span[0] : sum(span)]

    def _bind(self, bound, offset, index, places=31):
        assert index < places and offset < self._bytes.size and offset % 256 == 0
        bound[index] = self, offset


class CommandQueue(Object):
    def commandBuffer(self):
        assert len(self._committed) < 64, "a queue with 64 unfinished command buffers blocks"
        status = CONSTANTS.MTLCommandBufferStatusNotEnqueued
        return CommandBuffer(self._driver, queue=self, work=[], dispatches=0, encoder=None, status=status, error=None)


class CommandBuffer(Object):
    def _require_open(self):
        assert self._encoder is None and self._status == CONSTANTS.MTLCommandBufferStatusNotEnqueued

    def _add(self, encoder, *work):
        assert encoder is self._encoder, "the encoder has ended"
        self._work += work

    def _end(self, encoder):
        self._add(encoder)
        self._encoder = None

    def computeCommandEncoder(self):
        self._require_open()
        self._encoder = ComputeCommandEncoder(self._driver, owner=self, bound={}, used=set())
        return self._encoder

    def blitCommandEncoder(self):
        self._require_open()
        self._encoder = BlitCommandEncoder(self._driver, owner=self)
        return self._encoder

    def commit(self):
        self._require_open()
        self._driver.counts["submissions"] += 1
        self._status = CONSTANTS.MTLCommandBufferStatusCommitted
        self._queue._committed.append(self)
        if self._driver.eager:
            self._queue._committed.pop()._run()

    def waitUntilCompleted(self):
        assert self._status != CONSTANTS.MTLCommandBufferStatusNotEnqueued, "this would wait for ever"
        self._driver.counts["waits"] += 1
        while self in self._queue._committed:
            self._queue._committed.pop(0)._run()

    def _run(self):
        driver = self._driver
        try:
            if driver.fault:
                raise emulator.Fault(driver.fault)
            if self._queue._killed:
                raise emulator.Fault(_IGNORED)
            if self._dispatches > (0 if driver.kills else driver.most_dispatches or self._dispatches):
                driver.kills, self._queue._killed = max(driver.kills - 1, 0), True
                driver.counts["kills"] += 1
                for work in self._work[: (self._dispatches + 1) // 2]:
                    work()
                raise emulator.Fault(_KILLED)
            for work in self._work:
                work()
            self._status = CONSTANTS.MTLCommandBufferStatusCompleted
        except emulator.Fault as fault:
            self._status, self._error = CONSTANTS.MTLCommandBufferStatusError, Error(self._driver, text=str(fault))

    def status(self):
        return self._status

    def error(self):
        return self._error


class BlitCommandEncoder(Object):
    def copyFromBuffer_sourceOffset_toBuffer_destinationOffset_size_(self, source, start, target, offset, size):
        assert size and start % 4 == offset % 4 == size % 4 == 0
        assert start + size <= source._bytes.size and offset + size <= target._bytes.size
        self._owner._add(self, lambda: np.copyto(target._bytes[offset:][:size], source._bytes[start:][:size]))

    def endEncoding(self):
        self._owner._end(self)


class ComputeCommandEncoder(Object):
    def setBuffer_offset_atIndex_(self, buffer, offset, index):
        buffer._bind(self._bound, offset, index)

    def setComputePipelineState_(self, pipeline):
        self._pipeline = pipeline

    def dispatchThreadgroups_threadsPerThreadgroup_(self, groups, threads):
        self._used.add(self._pipeline)
        if all(groups):
            self._owner._dispatches += 1
            self._owner._add(self, self._pipeline._dispatch(self._bound, groups, threads))

    def useResource_usage_(self, resource, usage):
        if usage == CONSTANTS.MTLResourceUsageRead | CONSTANTS.MTLResourceUsageWrite:
            self._used.add(resource)

    def executeCommandsInBuffer_withRange_(self, recorded, span):
        driver, (first, count) = self._driver, span
        assert "virtual" not in driver.name, "a virtual Mac cannot replay"
        assert count <= 16384 and first + count <= len(recorded._commands)
        driver.counts["replays"] += 1
        self._owner._dispatches += count
        phases = [[]]
        for command in recorded._commands[first : first + count]:
            assert command._pipeline._replayable
            assert all(buffer in self._used for buffer, _ in command._bound.values()), "a buffer is not resident"
            assert command._pipeline in self._used or "Apple9" in driver.families, "this crashes an M1 or M2"
            if command._barrier and driver.replay not in ("ignores barriers", "has late barriers"):
                phases.append([])
            phases[-1].append(command._pipeline._dispatch(command._bound, *command._sizes))
            if command._barrier and driver.replay == "has late barriers":
                phases.append([])
        driver.counts["side by side"] += sum(len(phase) > 1 for phase in phases)
        # Commands with no barrier between them may run in any order.
        self._owner._add(self, *(work for phase in phases for work in reversed(phase)))
        if driver.replay == "faults":
            self._owner._add(self, _page_fault)

    def endEncoding(self):
        self._owner._end(self)


def _page_fault():
    raise emulator.Fault("Caused GPU Address Fault Error")


class IndirectCommandBufferDescriptor(Object):
    def setCommandTypes_(self, types):
        self._types = types

    def setInheritBuffers_(self, inherits):
        self._inherits_buffers = inherits

    def setInheritPipelineState_(self, inherits):
        self._inherits_pipeline = inherits

    def setMaxKernelBufferBindCount_(self, count):
        assert count <= 31
        self._places = count


class IndirectCommandBuffer(Object):
    def indirectComputeCommandAtIndex_(self, index):
        return self._commands[index]


class IndirectComputeCommand(Object):
    _barrier, _sizes = False, None

    def setComputePipelineState_(self, pipeline):
        self._pipeline = pipeline

    def setKernelBuffer_offset_atIndex_(self, buffer, offset, index):
        buffer._bind(self._bound, offset, index, self._places)

    def concurrentDispatchThreadgroups_threadsPerThreadgroup_(self, groups, threads):
        self._sizes = groups, threads

    def setBarrier(self):
        assert self._sizes is None, "a barrier is set before the command is encoded"
        self._barrier = True
