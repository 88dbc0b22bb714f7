"""A whole ensemble with its files, its checkpoints and its timing."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from mdlite.engine.diagnostics.failures import Breakdown
from mdlite.engine.diagnostics.summary import summary
from mdlite.engine.reporting import Subscription
from mdlite.ensemble.course import Course
from mdlite.ensemble.folder import Common, common_step, lock_replicas, usable_checkpoints
from mdlite.ensemble.members import own_seed
from mdlite.ensemble.shares import Share, report
from mdlite.errors import SimulationError
from mdlite.io.checkpoint import Checkpoint
from mdlite.run.files import RunFiles
from mdlite.run.production import Schedule, Timing, last_step

log = logging.getLogger("mdlite")


class Production(ExitStack):
    """Every rank makes the same calls. It holds the locks and the open files."""

    def __init__(self, course: Course, folder: Path) -> None:
        super().__init__()
        self._course, self._ranks, self._folder = course, course.ranks, folder
        self._checkpoints: dict[int, Checkpoint] = {}  # by replica: those that this rank goes on from
        self._saved_step: int | None = None

    def lock(self) -> None:
        def lock_common() -> None:
            self._common = self.enter_context(Common(self._folder, len(self._course.members)))

        def lock_own() -> None:
            ours = {number: self._course.members[number] for share in self._course.shares for number in share.numbers}
            self._files: dict[int, RunFiles] = lock_replicas(self._folder, ours, self)

        self._ranks.first(lock_common)
        self._ranks.each(lock_own)

    def resume(self, seed: int | None) -> str:
        """Go to the latest step that all have kept, and change no file. `seed` is the one asked for. Returns a note."""
        course, found = self._course, dict[int, dict[int, Checkpoint]]()

        def look() -> dict[int, list[int]]:
            for number, files in self._files.items():
                found[number] = usable_checkpoints(files, self._identity() | {"seed": seed})
            return {number: list(own) for number, own in found.items()}

        def restore() -> tuple[int, bool]:
            moved = False
            for share in course.shares:
                ours = [self._checkpoints[number] for number in share.numbers]
                share.stepper.restore(*(each.state for each in ours))
                moved |= any(each.device != _name(share) for each in ours)
                for subscription in share.runner.subscriptions:
                    subscription.last_step = None
            return ours[0].state["ensemble"]["seed"], moved

        if (step := common_step(self._folder, self._ranks.merged(look), course.step)) is None:
            return f"{self._folder} has no checkpoint: starting afresh."
        self._checkpoints, self._saved_step = {number: own[step] for number, own in found.items()}, step
        if ladder := course.ladder:
            first = course.members[0].settings.first_step
            rows = 1 + max(0, (step - 1) // ladder.every - first // ladder.every)
            ladder.restore(*self._ranks.first(lambda: self._common.read_walk(rows)))
        seeds, moved = zip(*self._ranks.each(restore))
        course.step, course.seed = step, seeds[0]
        return f"Resuming from step {step}." + " It ran on another device, so the rounding differs." * any(moved)

    def open(self, heading: str, note: str) -> None:
        course = self._course

        def open_common() -> None:
            self._common.open(bool(self._checkpoints), heading)
            if note:
                log.info(note)
                self._common.log.write(note)

        def open_own() -> None:
            for share in course.shares:
                self.callback(setattr, share.runner, "subscriptions", [*share.runner.subscriptions])
                for index, (number, replica) in enumerate(zip(share.numbers, share.stepper.replicas)):
                    files, seed = self._files[number], own_seed(course.seed, number)
                    choices = summary(replica, share.device, "", seed)
                    files.open(self._checkpoints.get(number), f"{'Ensemble:':15}{replica.name}\n{choices}")
                    for subscription in files.subscriptions:
                        subscription.replica = index
                    share.runner.subscriptions += files.subscriptions

        self._ranks.first(open_common)
        self._ranks.each(open_own)

    def run(self, schedule: Schedule, progress: Callable[[int], object] | None) -> Timing:
        course, settings = self._course, self._course.members[0].settings
        first, end = course.step, last_step(settings)
        end = None if end is None else max(first, end)

        def wishes() -> tuple[bool, bool]:
            stopping = (progress and progress(course.step)) is True or schedule.is_out_of_time()
            return stopping, self._ranks.rank == 0 and schedule.wants_checkpoint(course.step)

        def after_stretch() -> bool:
            stopping, saving = map(any, zip(*self._ranks.each(wishes)))
            if stopping or saving or course.step == end:
                self._save()
            return stopping

        try:
            if self._saved_step is None:  # it keeps the seed, and finds at once what cannot be written
                self._save()
            started = time.perf_counter()
            course.run(end, after_stretch, schedule.every)
            self._ranks.each(lambda: report(course.shares, self._last_subscriptions))
            timing = Timing(course.step - first, time.perf_counter() - started, settings.time_step)
            self._ranks.each(lambda: self._close_own(timing))
        except SimulationError as error:
            raise self._after(error) from error.__cause__
        stop = f"Stopped at step {course.step}.\n" * (course.step != end)
        self._ranks.first(lambda: self._close_common(timing, stop))
        return timing

    def _identity(self) -> dict[str, Any]:
        course = self._course
        every = course.ladder.every if course.ladder else 0
        return {"replicas": len(course.members), "exchange interval": every, "seed": course.seed}

    def _save(self) -> None:
        course = self._course

        def save_own() -> None:
            for share in course.shares:
                for index, (number, current) in enumerate(zip(share.numbers, share.stepper.current_systems())):
                    start, settings, *_ = course.members[number]
                    settings = replace(settings, seed=own_seed(course.seed, number))
                    state = share.stepper.save(index) | {"ensemble": self._identity()}
                    checkpoint = Checkpoint.of(start, settings, _name(share), course.step, current, state)
                    self._files[number].write_checkpoint(checkpoint)

        if ladder := course.ladder:
            self._ranks.first(lambda: self._common.write_walk(ladder))
        self._ranks.each(save_own)
        self._saved_step = course.step

    def _last_subscriptions(self, share: Share) -> list[Subscription]:
        """The table has the last step in any case."""
        step, tables = share.stepper.step, [self._files[number].table for number in share.numbers]
        return share.runner.due() + [each for each in tables if each.last_step != step and not each.is_due(step)]

    def _close_own(self, timing: Timing) -> None:
        for share in self._course.shares:
            for number, system in zip(share.numbers, share.stepper.current_systems()):
                self._files[number].write_structure(system)
                self._files[number].log.write(timing)

    def _close_common(self, timing: Timing, stop: str) -> None:
        count = len(self._course.members)
        if self._course.ladder:
            log.info("%s", self._course.ladder)
            self._common.log.write(self._course.ladder)
        self._common.log.write(f"{stop}Each replica: {timing}\nAll {count}: {timing.ns_per_day * count:.1f} ns/day")

    def _after(self, error: SimulationError) -> SimulationError:
        """Write the last good frame of each replica that broke down. Returns the error to raise."""

        def write_broken() -> dict[int, str]:
            notes = {}
            for share in self._course.shares:
                if isinstance(error, Breakdown) and (broken := share.stepper.breakdown):
                    number, system = share.numbers[broken[0]], share.stepper.current_systems()[broken[0]]
                    notes[number] = str(self._files[number].after_breakdown(broken[1], share.stepper.step, system))
            return notes

        notes = self._ranks.merged(write_broken) or [str(error)]
        if self._saved_step is not None:
            notes.append(f"The ensemble's last checkpoint is at step {self._saved_step}.")
        with suppress(SimulationError):
            self._ranks.first(lambda: self._common.log.write("Error: " + "\n".join(notes)))
        return type(error)("\n".join(notes))


def _name(share: Share) -> str:
    return f"{share.device.backend} ({share.device.description})"
