"""A whole ensemble with its files, its checkpoints and its timing."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from mdlite.engine.diagnostics.failures import Breakdown
from mdlite.engine.diagnostics.summary import summary
from mdlite.engine.reporting import Subscription
from mdlite.engine.stepping.saving import SavedState, restore, save
from mdlite.ensemble.driver import Driver
from mdlite.ensemble.folder import EnsembleFiles, common_step, lock_replicas, usable_checkpoints
from mdlite.ensemble.replica_batch import Failure, ReplicaBatch
from mdlite.errors import SimulationError
from mdlite.io.checkpoint import Checkpoint
from mdlite.run.files import RunFiles
from mdlite.run.production import Schedule, Timing, last_step

Dropped = dict[int, tuple[str, int]]  # by replica: the message, and its last good step

log = logging.getLogger("mdlite")


class Production(ExitStack):
    """Every rank makes the same calls. It holds the locks and the open files."""

    def __init__(self, driver: Driver, folder: Path) -> None:
        super().__init__()
        self._driver, self._ranks, self._folder = driver, driver.ranks, folder
        self._checkpoints: dict[int, Checkpoint] = {}  # by replica: those that this rank goes on from
        self._saved_step: int | None = None

    def lock(self) -> None:
        def lock_common() -> None:
            self._common = self.enter_context(EnsembleFiles(self._folder, len(self._driver.specifications)))

        def lock_own() -> None:
            ours = {
                number: self._driver.specifications[number]
                for batch in self._driver.batches
                for number in batch.numbers
            }
            self._files: dict[int, RunFiles] = lock_replicas(self._folder, ours, self)

        self._ranks.first(lock_common)
        self._ranks.each(lock_own)

    def resume(self, seed: int | None) -> str:
        """Go to the latest step that all have kept, and change no file. `seed` is the one asked for. Returns a note."""
        driver, found = self._driver, dict[int, dict[int, Checkpoint]]()

        def find_own() -> dict[int, dict[int, Dropped]]:
            for number, files in self._files.items():
                found[number] = usable_checkpoints(files, self._identity() | {"seed": seed})
            return {number: {step: _dropped(each) for step, each in own.items()} for number, own in found.items()}

        def restore_own(failed: Dropped) -> tuple[list[int], bool]:
            exact = True
            for batch in driver.batches:
                for number in failed.keys() & batch.numbers:
                    own = found[number]
                    last = own[max(own)].current if own else driver.specifications[number].system
                    batch.drop(number, Failure(*failed[number], last))
                if ours := [self._checkpoints[number] for number in batch.numbers]:
                    exact &= restore(batch.stepper, [SavedState(each.portable, each.exact) for each in ours])
                    exact &= all(each.device == batch.device.label for each in ours)
                for subscription in batch.runner.subscriptions:
                    subscription.last_step = None
            return [each.ensemble["seed"] for each in self._checkpoints.values() if each.ensemble], exact

        kept = {number: own for part in self._ranks.each(find_own) for number, own in part.items()}
        dropped = {step: each for own in kept.values() for step, each in own.items()}
        # A replica needs no checkpoint of a step before which it was dropped.
        steps = {n: [step for step in dropped if step in own or n in dropped[step]] for n, own in kept.items()}
        if (step := common_step(self._folder, steps, driver.step)) is None:
            return f"{self._folder} has no checkpoint: starting afresh."
        self._checkpoints = {number: own[step] for number, own in found.items() if number not in dropped[step]}
        self._saved_step = step
        if ladder := driver.ladder:
            first = driver.specifications[0].settings.first_step
            rows = 1 + max(0, (step - 1) // ladder.every - first // ladder.every)
            ladder.restore(*self._ranks.first(lambda: self._common.read_walk(rows)))
        seeds, exact = zip(*self._ranks.each(partial(restore_own, dropped[step])))
        driver.step, driver.seed = step, next(chain(*seeds))
        driver.note_failures(self._ranks.each(driver.new_failures))
        rounding = "" if all(exact) else " It ran on another device or version of mdlite, so the rounding differs."
        return f"Resuming from step {step}.{rounding}"

    def open(self, heading: str, note: str) -> None:
        driver = self._driver

        def open_common() -> None:
            self._common.open(self.has_resumed, heading)
            if note:
                log.info(note)
                self._common.log.write(note)

        def open_own() -> None:
            for batch in driver.batches:
                self.callback(_disconnect, batch, [*batch.runner.subscriptions])
                batch.on_failure = self._write_failure
                for index, (number, replica) in enumerate(zip(batch.numbers, batch.stepper.replicas)):
                    files, choices = self._files[number], summary(batch.stepper, index)
                    files.open(self._checkpoints.get(number), f"{'Ensemble:':15}{replica.name}\n{choices}")
                    for subscription in files.subscriptions:
                        subscription.replica = index
                    batch.runner.subscriptions += files.subscriptions

        self._ranks.first(open_common)
        self._ranks.each(open_own)

    def run(self, schedule: Schedule, progress: Callable[[int], object] | None) -> Timing:
        driver, settings = self._driver, self._driver.specifications[0].settings
        first, end = driver.step, last_step(settings)
        end = None if end is None else max(first, end)

        def requests() -> tuple[bool, bool]:
            stopping = (progress and progress(driver.step)) is True or schedule.is_out_of_time()
            return stopping, self._ranks.rank == 0 and schedule.wants_checkpoint(driver.step)

        def after_stretch() -> bool:
            stopping, saving = map(any, zip(*self._ranks.each(requests)))
            if stopping or saving or driver.stop_requested or driver.step == end:
                self._save()
            return stopping

        try:
            if self._saved_step is None:  # it keeps the seed, and finds at once what cannot be written
                self._save()
            started = time.perf_counter()
            driver.run(end, after_stretch, schedule.every)
            driver.report(self._last_subscriptions)
            timing = Timing(driver.step - first, time.perf_counter() - started, settings.time_step)
            self._ranks.each(lambda: self._close_own(timing))
        except SimulationError as error:
            raise self._after_failure(error) from error.__cause__
        stop = "" if driver.step == end else f"Stopped at step {driver.step}.\n"
        self._ranks.first(lambda: self._close_common(timing, stop))
        return timing

    @property
    def has_resumed(self) -> bool:
        return self._saved_step is not None

    def _write_failure(self, number: int, failure: Failure) -> None:
        self._files[number].after_breakdown(Breakdown(failure.message), failure.step, failure.system)

    def _identity(self) -> dict[str, Any]:
        driver = self._driver
        every = driver.ladder.every if driver.ladder else 0
        return {"replicas": len(driver.specifications), "exchange interval": every, "seed": driver.seed}

    def _save(self) -> None:
        driver = self._driver
        dropped = [(number, failure.message, failure.step) for number, failure in sorted(driver.failures.items())]
        identity = self._identity() | ({"dropped": dropped} if dropped else {})

        def save_own() -> None:
            for batch in driver.batches:
                for number, (portable, exact) in zip(batch.numbers, save(batch.stepper)):
                    start, settings, *_ = driver.specifications[number]
                    settings, device = replace(settings, seed=portable["seed"]), batch.device.label
                    checkpoint = Checkpoint(start, settings, device, portable, exact, ensemble=identity)
                    self._files[number].write_checkpoint(checkpoint)

        if ladder := driver.ladder:
            self._ranks.first(lambda: self._common.write_walk(ladder))
        self._ranks.each(save_own)
        self._saved_step = driver.step

    def _last_subscriptions(self, batch: ReplicaBatch) -> list[Subscription]:
        """The table has the last step in any case."""
        step, tables = batch.stepper.step, [self._files[number].table for number in batch.numbers]
        due = batch.runner.due()
        return due + [each for each in tables if each.last_step != step and each not in due]

    def _close_own(self, timing: Timing) -> None:
        for batch in self._driver.batches:
            for number, system in zip(batch.numbers, batch.stepper.current_systems()):
                self._files[number].write_structure(system)
                self._files[number].log.write(timing)

    def _close_common(self, timing: Timing, stop: str) -> None:
        count = len(self._driver.specifications) - len(self._driver.failures)
        if self._driver.ladder:
            log.info("%s", self._driver.ladder)
            self._common.log.write(self._driver.ladder)
        for _, failure in sorted(self._driver.failures.items()):
            self._common.log.write(f"Dropped {failure.message}")
        self._common.log.write(f"{stop}Each replica: {timing}\nAll {count}: {timing.ns_per_day * count:.1f} ns/day")

    def _after_failure(self, error: SimulationError) -> SimulationError:
        """Write the last good frame of each replica that broke down. Returns the error to raise."""

        def write_broken() -> dict[int, str]:
            notes = {}
            for batch in self._driver.batches:
                if isinstance(error, Breakdown) and (broken := batch.stepper.breakdown):
                    number, system = batch.numbers[broken[0]], batch.stepper.current_systems()[broken[0]]
                    notes[number] = str(self._files[number].after_breakdown(broken[1], batch.stepper.step, system))
            return notes

        notes = self._ranks.merged(write_broken) or [str(error)]
        if self._saved_step is not None:
            notes.append(f"The ensemble's last checkpoint is at step {self._saved_step}.")
        with suppress(SimulationError):
            self._ranks.first(lambda: self._common.log.write("Error: " + "\n".join(notes)))
        return type(error)("\n".join(notes))


def _dropped(checkpoint: Checkpoint) -> Dropped:
    assert checkpoint.ensemble
    return {number: (message, step) for number, message, step in checkpoint.ensemble.get("dropped", ())}


def _disconnect(batch: ReplicaBatch, earlier: list[Subscription]) -> None:
    batch.runner.subscriptions = [*filter(set(earlier).__contains__, batch.runner.subscriptions)]
    batch.on_failure = None
