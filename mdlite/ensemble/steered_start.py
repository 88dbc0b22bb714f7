"""Bring umbrella windows to their positions before their first step, all at once, each by a steered run of its own."""

import logging
from collections.abc import Callable
from dataclasses import replace

from mdlite.engine.diagnostics.failures import Breakdown
from mdlite.engine.stepping.replica import ReplicaSpecification
from mdlite.ensemble.driver import Driver
from mdlite.ensemble.replica_batch import ReplicaBatch
from mdlite.ensemble.specifications import own_seed
from mdlite.errors import SimulationError
from mdlite.physics.centers import pull_value
from mdlite.physics.pull import deviation

SHARE, FEWEST_STEPS, STEPS_WITHOUT_END = 0.1, 1000, 50_000  # by default; the share is of the run's steps

log = logging.getLogger("mdlite")


class SteeredStart:
    """The windows' specifications stay as they were given, so a resumed ensemble needs no steered run."""

    def __init__(self, driver: Driver, steps: int | None) -> None:
        total = driver.specifications[0].settings.steps
        usual = STEPS_WITHOUT_END if total < 0 else max(FEWEST_STEPS, round(SHARE * total))
        self._driver, self.steps = driver, usual if steps is None else int(steps)
        self._starts = {batch: [each.snapshot() for each in batch.stepper.replicas] for batch in driver.batches}

    def run(self, is_stopped: Callable[[], bool]) -> None:
        """It writes and reports nothing. After any exception, it can be run again from its start."""
        driver, ranks = self._driver, self._driver.ranks
        steering, end = replace(driver, ladder=None), driver.step + self.steps
        kept = [(batch, batch.runner.subscriptions, batch.keeps_going) for batch in driver.batches]
        if ranks.rank == 0:
            log.info("Steering each window to its position, in %s steps.", f"{self.steps:,}")
        try:
            for batch in driver.batches:
                batch.runner.subscriptions, batch.keeps_going = [], False
            ranks.each(self._start_steering)
            steering.run(end, lambda: any(ranks.each(is_stopped)))
        except Breakdown as error:
            raise SimulationError(f"in the steered run, {error}\nTo steer more slowly, raise --steer-steps.") from None
        finally:
            for batch, subscriptions, keeps_going in kept:
                batch.runner.subscriptions, batch.keeps_going = subscriptions, keeps_going
        if steering.step != end:
            raise SimulationError("stopped in the steered run, before the first step. No file was written.")
        ranks.each(self._end_steering)

    def _moving(self, window: ReplicaSpecification) -> ReplicaSpecification:
        """Its umbrella goes from the system's own value to its position, the shorter way round if there is a period."""
        system, settings, seed, name = window
        coordinate, began = settings.pull[0], settings.start_time + settings.first_step * settings.time_step
        value = pull_value(system, settings, replace(coordinate, reference=0.0))
        rate = float(deviation(coordinate.reference, value, coordinate.period)) / (self.steps * settings.time_step)
        pull = replace(coordinate, reference=value - rate * began, rate=rate), *settings.pull[1:]
        return ReplicaSpecification(system, replace(settings, pull=pull), own_seed(seed, 0), name)

    def _rewind(self, batch: ReplicaBatch, change: Callable[[ReplicaSpecification], ReplicaSpecification]) -> None:
        driver, stepper, count = self._driver, batch.stepper, len(batch.numbers)
        specifications = [change(driver.specifications[number]) for number in batch.numbers]
        stepper.go_to(
            driver.step, stepper.template, specifications, self._starts[batch], [None] * count, [True] * count
        )

    def _start_steering(self) -> None:
        for batch in self._driver.batches:
            self._rewind(batch, self._moving)

    def _end_steering(self) -> None:
        for batch in self._driver.batches:
            arrived = {at: each.configuration() for at, each in enumerate(batch.stepper.replicas)}
            self._rewind(batch, lambda window: window)
            batch.stepper.set_configurations(arrived)
