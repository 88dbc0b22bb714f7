"""The two ways to put dispatches into a compute encoder: one by one, or as a recorded indirect command buffer."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mdlite.backends.metal.api import Metal, made

MOST_RECORDED = 16384  # commands that one call may execute


class Dispatch(NamedTuple):
    pipeline: Any
    groups: tuple[int, int, int]
    threads: tuple[int, int, int]  # in a group


def encode(encoder: Any, dispatches: Sequence[Dispatch]) -> None:
    """A default encoder runs each after the one before."""
    choose, dispatch = encoder.setComputePipelineState_, encoder.dispatchThreadgroups_threadsPerThreadgroup_
    for pipeline, groups, threads in dispatches:
        choose(pipeline)
        dispatch(groups, threads)


class Replay:
    def __init__(
        self, device: Any, dispatches: Sequence[Dispatch], levels: Sequence[int], bound: Sequence[Any]
    ) -> None:
        """Dispatches of one level run side by side. Metal's barriers wait for all before them, and so for a level."""
        descriptor = Metal.MTLIndirectCommandBufferDescriptor.alloc().init()
        descriptor.setCommandTypes_(Metal.MTLIndirectCommandTypeConcurrentDispatch)
        descriptor.setInheritBuffers_(False)
        descriptor.setInheritPipelineState_(False)
        descriptor.setMaxKernelBufferBindCount_(len(bound))
        recorded = device.newIndirectCommandBufferWithDescriptor_maxCommandCount_options_(
            descriptor, len(dispatches), Metal.MTLResourceStorageModeShared
        )
        self._recorded, self._count, self._bound = made(recorded, "an indirect command buffer"), len(dispatches), bound
        order = sorted(range(len(dispatches)), key=levels.__getitem__)
        for place, number in enumerate(order):
            pipeline, groups, threads = dispatches[number]
            command = recorded.indirectComputeCommandAtIndex_(place)
            if place == 0 or levels[number] > levels[order[place - 1]]:
                command.setBarrier()
            command.setComputePipelineState_(pipeline)
            for index, handle in enumerate(bound):
                command.setKernelBuffer_offset_atIndex_(handle, 0, index)
            command.concurrentDispatchThreadgroups_threadsPerThreadgroup_(groups, threads)

        # Before the M3, a replay crashes the GPU unless the encoder has itself dispatched each pipeline.
        # tinygrad found this, and that an empty dispatch is enough (tinygrad/runtime/graph/metal.py).
        pipelines = {id(each.pipeline): each.pipeline for each in dispatches}.values()
        affected = not device.supportsFamily_(Metal.MTLGPUFamilyApple9)
        self._empty = [Dispatch(pipeline, (0, 0, 0), (0, 0, 0)) for pipeline in pipelines if affected]

    def encode(self, encoder: Any) -> None:
        for handle in self._bound:
            encoder.useResource_usage_(handle, Metal.MTLResourceUsageRead | Metal.MTLResourceUsageWrite)
        encode(encoder, self._empty)
        encoder.executeCommandsInBuffer_withRange_(self._recorded, (0, self._count))
