"""One Metal device and its command queue, with Objective-C's failures turned into exceptions."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mdlite.errors import InputError, SimulationError

try:
    import Metal as Metal
    import objc
except ImportError as error:
    raise InputError(
        f"the metal backend is not installed ({error}). It needs a Mac; "
        "there, install it with: pip install pyobjc-framework-Metal"
    ) from None


@contextmanager
def calling_metal() -> Iterator[None]:
    """Command buffers and encoders are autoreleased, and a script has no event loop that would drain their pool."""
    try:
        with objc.autorelease_pool():
            yield
    except objc.error as error:
        raise failure(str(error)) from None


def failure(cause: str) -> SimulationError:
    return SimulationError(f"the Metal device failed: {cause}")


def made(result: Any, what: str, error: Any = None) -> Any:
    """Metal's constructors return nil when they fail."""
    if result is None:
        raise failure(f"it could not make {what}" + ("" if error is None else f": {error.localizedDescription()}"))
    return result


def compile_pipeline(device: Any, source: str, name: str, replayable: bool) -> Any:
    options = Metal.MTLCompileOptions.alloc().init()
    options.setLanguageVersion_(Metal.MTLLanguageVersion2_4)  # macOS 12; the default depends on how Python was built
    if hasattr(options, "setMathMode_"):  # macOS 15 split the switch in two, both fast by default
        options.setMathMode_(Metal.MTLMathModeSafe)
        options.setMathFloatingPointFunctions_(Metal.MTLMathFloatingPointFunctionsPrecise)
    else:
        options.setFastMathEnabled_(False)
    library, error = device.newLibraryWithSource_options_error_(source, options, None)
    descriptor = Metal.MTLComputePipelineDescriptor.alloc().init()
    descriptor.setComputeFunction_(made(made(library, name, error).newFunctionWithName_(name), name))
    descriptor.setSupportIndirectCommandBuffers_(replayable)
    # Whether the reflection comes back in between depends on PyObjC's metadata.
    pipeline, *_, error = device.newComputePipelineStateWithDescriptor_options_reflection_error_(
        descriptor, Metal.MTLPipelineOptionNone, None, None
    )
    return made(pipeline, f"a pipeline for {name}", error)


class Queue:
    """Command buffers run in the order in which they are committed."""

    def __init__(self, device: Any) -> None:
        self.device, self._handle = device, made(device.newCommandQueue(), "a command queue")
        self._running: list[Any] = []

    @contextmanager
    def submission(self) -> Iterator[Any]:
        command_buffer = made(self._handle.commandBuffer(), "a command buffer")
        yield command_buffer
        command_buffer.commit()
        self._running.append(command_buffer)

    def wait(self) -> None:
        while self._running:
            command_buffer = self._running.pop(0)
            command_buffer.waitUntilCompleted()
            if command_buffer.status() != Metal.MTLCommandBufferStatusCompleted:
                error = command_buffer.error()
                raise failure("a command buffer did not finish" if error is None else error.localizedDescription())


@contextmanager
def encoding(encoder: Any) -> Iterator[Any]:
    """Metal aborts the process if an encoder is released while open, as after Ctrl-C it would be."""
    made(encoder, "a command encoder")
    try:
        yield encoder
    finally:
        encoder.endEncoding()
