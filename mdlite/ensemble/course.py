"""Take all replicas forward together, in stretches at whose ends the ranks meet."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from mdlite.engine.stepping.replica import Member
from mdlite.ensemble.exchange import Ladder, exchange
from mdlite.ensemble.ranks import Ranks
from mdlite.ensemble.shares import Share, advance

STRETCHES = 10, 50, 100, 1000, 10_000, 100_000  # steps; few different batches make these up
STRETCH_SECONDS = 2.0  # at most: how long a request to stop, or a rank that has failed, has to wait


@dataclass
class Course:
    members: Sequence[Member]  # of all ranks
    rank_of: Sequence[int]
    ranks: Ranks
    shares: Sequence[Share]  # of this rank
    ladder: Ladder | None
    seed: int
    step: int  # the last that all have reached

    def run(self, end: int | None, after_stretch: Callable[[], bool], pause_every: int | None = None) -> None:
        """To step `end`, or until `after_stretch` returns true. An exchange is made on leaving its step."""
        stretch = STRETCHES[0]
        while self.step != end:
            if self.ladder and self.ladder.is_due(self.step):
                exchange(self.ladder, self.seed, self.step, self.shares, self.ranks, self.rank_of)
            periods = filter(None, (stretch, pause_every, self.ladder.every if self.ladder else None))
            steps = min(period - self.step % period for period in periods)
            steps = steps if end is None else min(steps, end - self.step)
            seconds = max(self.ranks.each(partial(self._advance, steps)))
            self.step += steps
            stretch = max([STRETCHES[0], *(each for each in STRETCHES if each * seconds < steps * STRETCH_SECONDS)])
            if after_stretch():
                break

    def _advance(self, steps: int) -> float:
        began = time.perf_counter()
        advance(self.shares, self.step + steps)
        return time.perf_counter() - began
