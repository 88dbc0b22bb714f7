"""Take all replicas forward together, in stretches of steps after which the ranks synchronise."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from mdlite.engine.diagnostics.failures import Breakdown
from mdlite.engine.reporting import Subscription
from mdlite.engine.stepping.batching import SURELY_QUICK
from mdlite.engine.stepping.replica import ReplicaSpecification
from mdlite.ensemble.exchange import Exchange, Ladder, plan_exchange
from mdlite.ensemble.ranks import Ranks
from mdlite.ensemble.replica_batch import Failure, ReplicaBatch, advance, report
from mdlite.errors import SimulationError

STRETCHES = 1, 10, 50, 100, 1000, 10_000, 100_000  # steps; round numbers, so that few batches are recorded
STRETCH_SECONDS = 1.0  # at most: how long a request to stop, or a rank that has failed, has to wait

log = logging.getLogger("mdlite")


@dataclass
class Driver:
    specifications: Sequence[ReplicaSpecification]  # of all ranks
    rank_of: Sequence[int]
    ranks: Ranks
    batches: Sequence[ReplicaBatch]  # of this rank
    ladder: Ladder | None
    seed: int
    step: int  # the last that all have reached
    failures: dict[int, Failure] = field(default_factory=dict)  # of all ranks' dropped replicas
    stop_requested: bool = False  # by a reporter
    _unfinished: tuple[int, Exchange | None] | None = None  # the least step that all must reach, and an exchange first

    def run(self, end: int | None, after_stretch: Callable[[], bool], pause_every: int | None = None) -> None:
        """To step `end`, or until `after_stretch` returns true. An exchange is made on leaving its step."""
        stretch = 10 if sum(len(each.system) for each in self.specifications) <= SURELY_QUICK else 1
        self.stop_requested = False
        while self.step != end:
            periods = filter(None, (stretch, pause_every, self.ladder.every if self.ladder else None))
            steps = min(period - self.step % period for period in periods)
            steps = steps if end is None else min(steps, end - self.step)
            seconds, requests, failures = zip(*self._take_stretch(steps))
            self.note_failures(failures)
            stretch = max([1, *(each for each in STRETCHES if each * max(seconds) < steps * STRETCH_SECONDS)])
            self.stop_requested = any(requests)
            if after_stretch() or self.stop_requested:
                break

    def report(self, wanted: Callable[[ReplicaBatch], list[Subscription]]) -> None:
        """Give the current step to these subscriptions."""
        self.ranks.each(lambda: report(self.batches, wanted))
        self.note_failures(self.ranks.each(self.new_failures))

    def new_failures(self) -> dict[int, Failure]:
        """Of this rank."""
        return {n: each for batch in self.batches for n, each in batch.failures.items() if n not in self.failures}

    def note_failures(self, by_rank: Sequence[dict[int, Failure]]) -> None:
        for failures in by_rank:
            self.failures |= failures
            for failure in failures.values() if self.ranks.rank == 0 else ():
                log.warning("Dropped %s", failure.message)
        if len(self.failures) == len(self.specifications):
            first = next(iter(self.failures.values()))
            raise SimulationError(f"every replica has failed. The first was {first.message}")

    def _take_stretch(self, steps: int) -> list[tuple[float, bool, dict[int, Failure]]]:
        exchange, end = None, self.step + steps
        if self.ladder and self.ladder.is_due(self.step):
            exchange = plan_exchange(self.ladder, self.seed, self.step, self.batches, self.ranks, self.rank_of)
        # Other ranks go on to the stretch's end whatever happens here, and an exchange belongs to the next step.
        self._unfinished = end if self.ranks.size > 1 else self.step + 1 if exchange else self.step, exchange
        try:
            results = self.ranks.each(partial(self._advance, end))
        except Breakdown:
            self._unfinished = None
            raise
        self.step, self._unfinished = end, None
        return results

    def _advance(self, end: int) -> tuple[float, bool, dict[int, Failure]]:
        assert self._unfinished
        least, exchange = self._unfinished
        if exchange:
            exchange.apply()
            self._unfinished = least, None
        began = time.perf_counter()
        advance(self.batches, end)
        return time.perf_counter() - began, self.stop_requested, self.new_failures()

    def settle(self) -> None:
        """After an interrupt, bring the replicas that are behind up to the others. Their frames wait for a run."""
        if self._unfinished is None:
            return
        end = max(self._unfinished[0], *(batch.stepper.step for batch in self.batches))
        try:
            for batch in self.batches:
                batch.runner.holding = True
            self._advance(end)
        except Breakdown:
            self._unfinished = None
            raise
        finally:
            for batch in self.batches:
                batch.runner.holding = False
        self.step, self._unfinished = end, None
