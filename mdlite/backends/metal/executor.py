"""A plan's memory and pipelines on a Metal device."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mdlite.backends.gpu import memory
from mdlite.backends.gpu.executor import MIRRORS, GpuExecutor
from mdlite.backends.gpu.kernels import Dialect, Kernel
from mdlite.backends.metal.api import Queue, calling_metal, compile_pipeline, encoding
from mdlite.backends.metal.arguments import Call, Layout
from mdlite.backends.metal.blocks import PrivateBlock, SharedBlock, constant_buffer
from mdlite.backends.metal.encoders import MOST_RECORDED, Dispatch, Replay, encode
from mdlite.errors import InputError
from mdlite.plan import Buffer, Launch
from mdlite.plan.dependencies import levels, needs


class Replays(NamedTuple):
    """How a device runs a recording as an indirect command buffer."""

    side_by_side: bool
    after: int = 1  # submissions. Recording costs three times as much as encoding, so what runs only once is encoded.


class MetalExecutor(GpuExecutor):
    def __init__(
        self,
        device: Any,
        pipelines: dict[tuple[str, bool], Any],
        buffers: Sequence[Buffer],
        replicas: int,
        dialect: Dialect,
        replays: Replays | None,
    ) -> None:
        """`pipelines` are the device's, by their source and whether they can be replayed."""
        self._device, self._compiled, self._replays = device, pipelines, replays
        self._pipelines: dict[int, Any] = {}  # by slot
        with calling_metal():
            self._queue, self._layout = Queue(device), Layout(buffers, replicas, device.maxBufferLength())
            block = SharedBlock if device.hasUnifiedMemory() else PrivateBlock
            self._arenas = [block(self._queue, size) for size in self._layout.arena_sizes]
            watched = {buffer: memory.total_size_of(buffer, replicas) for buffer in buffers if buffer.watched}
            self._mirrors = [
                {buffer: SharedBlock(self._queue, size) for buffer, size in watched.items()} for _ in range(MIRRORS)
            ]
        super().__init__(buffers, replicas, dialect)

    def _place(self, buffer: Buffer) -> tuple[Any, int]:
        arena, start = self._layout.places[buffer]
        return self._arenas[arena], start

    def upload(self, buffer: Buffer, offset: int, raw: np.ndarray) -> None:
        arena, start = self._place(buffer)
        with calling_metal():
            arena.write(start + offset, raw)

    def download(self, buffer: Buffer, offset: int, raw: np.ndarray) -> None:
        arena, start = self._place(buffer)
        with calling_metal():
            arena.read(start + offset, raw)

    def mirror(self, buffer: Buffer, turn: int) -> np.ndarray:
        return self._mirrors[turn][buffer].bytes

    def command(self, kernel: Kernel) -> Call:
        """It is compiled in `bundle`, when its slot is known."""
        return self._layout.call(kernel)

    def _dispatch(self, call: Call, slot: int) -> Dispatch:
        if slot not in self._pipelines:
            source, replayable = key = call.source_for(slot), self._replays is not None
            if key not in self._compiled:
                self._compiled[key] = compile_pipeline(self._device, source, f"{call.name}_kernel", replayable)
            self._check_limits(call, pipeline := self._compiled[key])
            self._pipelines[slot] = pipeline
        return Dispatch(self._pipelines[slot], (call.groups, self.replicas, 1), (call.group_size, 1, 1))

    def _check_limits(self, call: Call, pipeline: Any) -> None:
        """Outside Xcode nothing else does: a dispatch beyond them is skipped, or gives wrong results."""
        name, shared = self._device.name(), pipeline.staticThreadgroupMemoryLength()
        for what, needed, offered in (
            ("threads in a group", call.group_size, pipeline.maxTotalThreadsPerThreadgroup()),
            ("bytes of threadgroup memory", shared, self._device.maxThreadgroupMemoryLength()),
        ):
            if needed > offered:
                raise InputError(
                    f"the kernel {call.name} needs {needed:,} {what}, and {name} offers {offered:,}. "
                    "Use --backend opencl or --backend cpu."
                )
        if self.dialect.shuffles and (width := pipeline.threadExecutionWidth()) != self.dialect.lanes:
            raise InputError(
                f"{name} runs the kernel {call.name} {width} lanes wide, and others {self.dialect.lanes}. "
                "Set MDLITE_METAL_BASIC=1, which works at any width."
            )

    def bundle(self, commands: list[Any], launches: Sequence[Launch] = ()) -> Callable[[], None]:
        table, slots = self._layout.table(commands)
        with calling_metal():
            dispatches = [self._dispatch(call, slots[call]) for call in commands]
            bound = [constant_buffer(self._queue, table.view(np.uint8)), *(arena.handle for arena in self._arenas)]
        replays = self._replays if len(dispatches) <= MOST_RECORDED else None
        replay, submissions = None, 0

        def submit() -> None:
            nonlocal replay, submissions
            with calling_metal():
                if replay is None and replays and submissions >= replays.after:
                    order = levels(needs(launches)) if launches and replays.side_by_side else range(len(dispatches))
                    replay = Replay(self._device, dispatches, order, bound)
                with encoding(self._queue.command_buffer().computeCommandEncoder()) as encoder:
                    for index, handle in enumerate(bound):
                        encoder.setBuffer_offset_atIndex_(handle, 0, index)
                    if replay:
                        replay.encode(encoder)
                    else:
                        encode(encoder, dispatches)
            submissions += 1

        return submit

    def conclude(self, turn: int) -> Callable[[], None]:
        with calling_metal():
            if self._mirrors[turn]:
                with encoding(self._queue.command_buffer().blitCommandEncoder()) as encoder:
                    for buffer, mirror in self._mirrors[turn].items():
                        arena, start = self._place(buffer)
                        encoder.copyFromBuffer_sourceOffset_toBuffer_destinationOffset_size_(
                            arena.handle, start, mirror.handle, 0, mirror.bytes.size
                        )
            return self._queue.commit()

    def synchronize(self) -> None:
        with calling_metal():
            self._queue.synchronize()
