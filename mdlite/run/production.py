"""A whole run: its steps, its checkpoints and its timing."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from mdlite.engine.diagnostics.failures import Breakdown
from mdlite.engine.reporting import Runner
from mdlite.engine.stepping.stepper import Stepper
from mdlite.errors import InputError, SimulationError
from mdlite.io.checkpoint import Checkpoint
from mdlite.run.files import RunFiles
from mdlite.settings import Settings

CHECKPOINT_SECONDS = 300.0
USED_TIME = 0.99  # of max_hours; the rest is for writing the files


@dataclass(frozen=True)
class Timing:
    """The time of a run's steps and output, without its set-up and compiling."""

    steps: int
    seconds: float
    time_step: float  # ps

    @property
    def ns_per_day(self) -> float:
        return self.steps * self.time_step / 1000 * 86400 / self.seconds

    @property
    def microseconds_per_step(self) -> float:
        return self.seconds / self.steps * 1e6 if self.steps else 0.0

    def __str__(self) -> str:
        speed = f"{self.ns_per_day:.1f} ns/day, {self.microseconds_per_step:.1f} µs/step"
        return f"{self.steps:,} steps in {self.seconds:.1f} s: {speed}"


class Schedule:
    """When to write a checkpoint, and when to stop. Neither changes a bit of the run."""

    def __init__(self, checkpoint_every: int | None, max_hours: float | None) -> None:
        if checkpoint_every is not None and not (checkpoint_every >= 1 and checkpoint_every % 1 == 0):
            raise InputError(f"checkpoints must be a whole number of steps apart, 1 or more, not {checkpoint_every}.")
        if max_hours is not None and not max_hours >= 0:
            raise InputError(f"the time limit must be 0 or more hours, not {max_hours}.")
        self.every, self._last = checkpoint_every and int(checkpoint_every), time.monotonic()
        self._deadline = math.inf if max_hours is None else self._last + USED_TIME * 3600 * max_hours

    def is_out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def wants_checkpoint(self, step: int) -> bool:
        """Whether one is due. If so, the clock starts again."""
        now = time.monotonic()
        if now - self._last < CHECKPOINT_SECONDS and (not self.every or step % self.every):
            return False
        self._last = now
        return True


def last_step(settings: Settings) -> int | None:
    return None if settings.steps < 0 else settings.first_step + settings.steps


def produce(
    runner: Runner,
    stepper: Stepper,
    files: RunFiles,
    end: int | None,
    schedule: Schedule,
    checkpoint: Callable[[], Checkpoint],
    progress: Callable[[int], object],
) -> float:
    """Run until step `end` or a request to stop, into `files`, which are open. Returns the seconds that it took."""

    def after_batch() -> bool:
        step = stepper.step
        stopping = progress(step) is True or schedule.is_out_of_time()
        if stopping or step == end or schedule.wants_checkpoint(step):
            files.write_checkpoint(checkpoint())
        return stopping

    # The files come last: if a reporter stops the run, the checkpoint must precede their frames of that step.
    theirs, runner.subscriptions = runner.subscriptions, runner.subscriptions + files.subscriptions
    try:
        if files.checkpoint_step is None:  # it keeps the seed, and finds at once what cannot be written
            files.write_checkpoint(checkpoint())
        stop = stepper.step if progress(stepper.step) is True else end
        started = time.perf_counter()
        runner.run(stop, after_batch, schedule.every, on_stop=lambda: files.write_checkpoint(checkpoint()))
        runner.report_now([] if files.table.last_step == stepper.step else [files.table])
        seconds = time.perf_counter() - started
        files.write_structure(stepper.current_systems()[0])
    except Breakdown as error:
        raise files.after_breakdown(error, stepper.step, stepper.current_systems()[0]) from None
    except SimulationError as error:
        raise files.after_failure(error) from error.__cause__
    finally:
        runner.subscriptions = theirs
    if stepper.step != end:
        cause = "at the time limit" if schedule.is_out_of_time() else "on request"
        files.log.write(f"Stopped {cause} at step {stepper.step}.")
    return seconds
