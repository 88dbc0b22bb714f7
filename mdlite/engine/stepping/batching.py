"""Which steps make up a batch, how long it may be, and the queue that submits it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from mdlite.backends.interface import LARGE, Executor
from mdlite.engine.step import Step, StepPlan
from mdlite.plan import Launch
from mdlite.settings import Settings

MOST_RECORDINGS = 64
LENGTHS = 1, 2, 5, 10, 25, 50, 100, 200, 500, 1000  # steps; few different batches occur with these
SURELY_QUICK = 3000  # atoms; up to here, a first batch of the usual length is never long


@dataclass(frozen=True, eq=False)
class Batch:
    steps: tuple[Step, ...]
    copy: int  # which of the plan's copies of the State it makes first
    probe: bool = False  # undone after it has been observed


_shared_batch = lru_cache(4 * MOST_RECORDINGS)(Batch)  # equal batches share a recording


@lru_cache(8 * MOST_RECORDINGS)
def scheduled_batch(
    phase: int, count: int, intervals: tuple[tuple[Step, int], ...], first: int, copy: int, probe: bool
) -> Batch:
    """The same object each time, so that a batch costs the host nothing per step.

    `phase` is the first step, modulo all intervals. `first` has the flags of what it does, whether they are due or not.
    """
    steps = [sum(kind for kind, every in intervals if step % every == 0) for step in range(phase, phase + count)]
    return _shared_batch(tuple(map(Step, [steps[0] | first, *steps[1:]])), copy, probe)


def usual_batch_steps(atoms: int, settings: Settings, replicas: int = 1) -> int:
    """Enough to hide the host's work."""
    if atoms <= 256 and settings.coulomb != "pme":
        return 1000 if replicas <= 16 else 200 if replicas <= 1024 else 50
    return 100 if atoms * replicas <= 1000 else 50 if atoms * replicas <= LARGE else 10


class BatchLength:
    """The most `steps` in a batch: as many as are wanted, if they take under `seconds`. No result depends on it."""

    def __init__(self, wanted: int, seconds: float, atoms: int) -> None:
        self._wanted, self._seconds = wanted, seconds
        self.steps = wanted if atoms <= SURELY_QUICK else 1

    def note(self, steps: int, seconds: float) -> None:
        """A batch of this many steps took this long."""
        if seconds * self._wanted <= self._seconds * steps:
            self.steps = self._wanted
        else:
            self.steps = max((length for length in LENGTHS if seconds * length <= self._seconds * steps), default=1)

    def note_killed(self, steps: int) -> None:
        self.steps = self._wanted = max(length for length in LENGTHS if length <= max(1, steps // 2))


class BatchQueue:
    """It keeps the recordings, and knows which submissions have not been waited for."""

    def __init__(self, plan: StepPlan, executor: Executor) -> None:
        self._plan, self._executor = plan, executor
        self._recordings: dict[Batch | tuple[Launch, ...], Any] = {}
        self._unfinished, self._submitting = 0, 0.0

    def submit(self, batch: Batch) -> None:
        if batch not in self._recordings:
            self._record(batch, self._plan.batch(batch.steps, batch.copy))
        began = time.perf_counter()
        self._executor.submit(self._recordings[batch])
        self._unfinished, self._submitting = self._unfinished + 1, time.perf_counter() - began

    def wait(self) -> float:
        """For the oldest submission. Returns the seconds that the device has kept the host waiting."""
        began = time.perf_counter()
        self._executor.wait()
        self._unfinished -= 1
        return time.perf_counter() - began + self._submitting

    def drain(self) -> None:
        while self._unfinished:
            self.wait()

    def run(self, launches: Sequence[Launch]) -> None:
        """Some of the plan's own launches, on an idle device."""
        if not (key := tuple(launches)):
            return
        if key not in self._recordings:
            self._record(key, launches)
        self._executor.submit(self._recordings[key])
        self._executor.wait()

    def _record(self, key: Batch | tuple[Launch, ...], launches: Sequence[Launch]) -> None:
        if len(self._recordings) >= MOST_RECORDINGS:
            self._retired = self._recordings.pop(next(iter(self._recordings)))  # it may still be running
        self._recordings[key] = self._executor.record(launches)
