"""One Metal device and its command queue, with Objective-C's failures turned into exceptions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from mdlite.backends.interface import SubmissionKilled
from mdlite.errors import InputError, SimulationError

try:
    import Metal as Metal
    import objc
except ImportError as error:
    raise InputError(
        f"the metal backend is not installed ({error}). It needs a Mac; "
        'there, install it with: pip install "pyobjc-framework-Metal>=13.1"'
    ) from None


# In the description of a command buffer's error. The first has no code of its own.
_WATCHDOG = "impactinginteractivity", "timeout"


@contextmanager
def calling_metal() -> Iterator[None]:
    """Command buffers and encoders are autoreleased, and a script has no event loop that would drain their pool."""
    try:
        with objc.autorelease_pool():
            yield
    except InputError:
        raise
    except (objc.error, ValueError, IndexError, KeyError, MemoryError) as error:  # PyObjC's forms of an NSException
        raise failure(str(error)) from None


def failure(cause: str) -> SimulationError:
    return SimulationError(f"the Metal device failed: {cause}")


def made(result: Any, what: str, error: Any = None) -> Any:
    """Returns `result`, or raises an error if it is nil, which is how Metal's constructors fail."""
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
    """Work collects in one command buffer until that is committed. They run in order."""

    def __init__(self, device: Any) -> None:
        self.device, self._handle = device, made(device.newCommandQueue(), "a command queue")
        self._open: Any = None
        self._running: Any = None  # the last that was committed, until it has been waited for
        self._unchecked: list[Any] = []

    def command_buffer(self) -> Any:
        if self._open is None:
            self._open = made(self._handle.commandBuffer(), "a command buffer")
        return self._open

    def commit(self) -> Callable[[], None]:
        """Returns a function that waits, and raises an error if anything since the last such commit failed."""
        self._commit()
        committed, self._unchecked = self._unchecked, []

        def finish() -> None:
            with calling_metal():
                for command_buffer in committed:
                    _finish(command_buffer)
                    if command_buffer is self._running:
                        self._running = None

        return finish

    def synchronize(self) -> None:
        """Wait for all work. A failure is raised only when its own submission is waited for."""
        self._commit()
        if self._running is not None:
            self._running.waitUntilCompleted()
            self._running = None

    def finish_open(self) -> None:
        """Commit and wait for work that belongs to no submission."""
        self._commit()
        self._running = None
        _finish(self._unchecked.pop())

    def _commit(self) -> None:
        command_buffer, self._open = self._open, None
        if command_buffer is not None:
            command_buffer.commit()
            self._running = command_buffer
            self._unchecked.append(command_buffer)


def _finish(command_buffer: Any) -> None:
    command_buffer.waitUntilCompleted()
    if command_buffer.status() == Metal.MTLCommandBufferStatusCompleted:
        return
    error = command_buffer.error()
    cause = "a command buffer did not finish" if error is None else str(error.localizedDescription())
    if any(word in cause.lower().replace(" ", "") for word in _WATCHDOG):
        raise SubmissionKilled(
            f"macOS stopped the GPU's work because it kept the display waiting ({cause}). If this goes on, close "
            "other programs that use the GPU, let the display sleep, or use --backend cpu."
        )
    raise failure(cause)


@contextmanager
def encoding(encoder: Any) -> Iterator[Any]:
    """Metal aborts the process if an encoder is released while open, as after Ctrl-C it would be."""
    made(encoder, "a command encoder")
    try:
        yield encoder
    finally:
        encoder.endEncoding()
