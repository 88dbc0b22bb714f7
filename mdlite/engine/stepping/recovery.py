"""The way back from a batch that raised a flag, was not wanted after all, or was interrupted."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from mdlite.backends.interface import Executor, SubmissionKilled
from mdlite.engine.state import Snapshot
from mdlite.engine.step import Step, StepPlan
from mdlite.engine.stepping.batching import Batch, BatchQueue
from mdlite.engine.stepping.replica import Replica


class Recovery:
    """Every batch first copies the State. A copy whose clock shows a step is the true State at that step.

    So whoever changes the State other than by a step must call `forget_copies`.
    """

    def __init__(self, plan: StepPlan, executor: Executor, queue: BatchQueue, replicas: Sequence[Replica]) -> None:
        self._plan, self._executor, self._queue, self._replicas = plan, executor, queue, replicas
        self._rebuild = plan.forces.pair_list.rebuild()

    def forget_copies(self, but: int | None = None) -> None:
        for number, copy in enumerate(self._plan.copies):
            for replica in self._replicas if number != but else ():
                replica.executor.write(copy.clock, np.full(4, -1, np.int32))

    def discard_after(self, batch: Batch) -> None:
        """Wait for any batch that was queued behind this one, and ignore it."""
        self._queue.drain()
        self.forget_copies(but=batch.copy)

    def undo_probe(self, probe: Batch) -> None:
        """A search or a pruning in it is repeated by the real step, so the lists may stay."""
        self._queue.run(self._plan.roll_back(probe.copy))

    def replay(self, batch: Batch, steps: int) -> None:
        """Go back to the batch's start, and take only its first steps."""
        self._queue.run(self._plan.roll_back(batch.copy) + ([] if Step.SEARCH in batch.steps[0] else self._rebuild))
        if steps:
            self._queue.submit(Batch(batch.steps[:steps], batch.copy))
            self._queue.wait()
        self._queue.run(self._plan.reset_flags)

    def rescue(self, step: int) -> list[Snapshot]:
        """Each replica's State at `step`, whatever has been submitted, run or waited for since it stood there."""
        for _ in range(self._executor.queue_depth):
            with suppress(SubmissionKilled):
                self._executor.wait()
        snapshots = []
        for replica in self._replicas:
            copies = (copy for copy in self._plan.copies if copy.read_step(replica.executor) == step)
            snapshots.append(replica.snapshot(next(copies, None)))  # without such a copy, no batch has begun
        return snapshots
