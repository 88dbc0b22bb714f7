"""Metal buffers that the host can write and read. A new one holds zeros."""

from typing import Any

import numpy as np

from mdlite.backends.metal.api import Metal, Queue, encoding, made


class SharedBlock:
    """Memory that the host and the GPU both address."""

    def __init__(self, queue: Queue, size: int, mode: int = Metal.MTLResourceStorageModeShared) -> None:
        self._queue = queue
        self.handle = made(queue.device.newBufferWithLength_options_(size, mode), f"a buffer of {size:,} bytes")
        self.bytes = np.frombuffer(self.handle.contents().as_buffer(size), np.uint8)  # valid while `handle` lives

    def write(self, offset: int, raw: np.ndarray) -> None:
        self._queue.synchronize()
        self.bytes[offset : offset + raw.size] = raw

    def read(self, offset: int, raw: np.ndarray) -> None:
        self._queue.synchronize()
        raw[:] = self.bytes[offset : offset + raw.size]


class PrivateBlock:
    """A discrete GPU's own memory. In a shared block, each of its loads and atomics would cross the bus."""

    def __init__(self, queue: Queue, size: int) -> None:
        handle = queue.device.newBufferWithLength_options_(size, Metal.MTLResourceStorageModePrivate)
        self.handle, self._queue = made(handle, f"a buffer of {size:,} bytes"), queue

    def write(self, offset: int, raw: np.ndarray) -> None:
        staging = SharedBlock(self._queue, raw.size)
        staging.bytes[:] = raw
        self._copy(staging.handle, 0, self.handle, offset, raw.size)

    def read(self, offset: int, raw: np.ndarray) -> None:
        staging = SharedBlock(self._queue, raw.size)
        self._copy(self.handle, offset, staging.handle, 0, raw.size)
        staging.read(0, raw)

    def _copy(self, *arguments: object) -> None:
        self._queue.synchronize()
        with encoding(self._queue.command_buffer().blitCommandEncoder()) as encoder:
            encoder.copyFromBuffer_sourceOffset_toBuffer_destinationOffset_size_(*arguments)
        self._queue.finish_open()


def constant_buffer(queue: Queue, raw: np.ndarray) -> Any:
    """A buffer that holds these bytes. On a discrete GPU it is managed, and so copied over with no wait."""
    unified = queue.device.hasUnifiedMemory()
    mode = Metal.MTLResourceStorageModeShared if unified else Metal.MTLResourceStorageModeManaged
    block = SharedBlock(queue, raw.size, mode)
    block.bytes[:] = raw
    if not unified:
        block.handle.didModifyRange_((0, raw.size))
    return block.handle
