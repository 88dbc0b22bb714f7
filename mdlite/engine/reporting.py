"""Run batches until the next reporter is due, and call the reporters."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mdlite.engine.state import State
from mdlite.engine.step import Step
from mdlite.engine.stepping.stepper import Stepper
from mdlite.errors import StopSimulation
from mdlite.view import Rows, Shown, describe_box, with_units


@dataclass(frozen=True, repr=False)
class Frame(Shown):
    """What a reporter is given. The arrays are None unless it asked for atoms."""

    step: int
    time: float  # ps
    energies: dict[str, float]  # the columns of the .csv file
    box: np.ndarray  # (3, 3) nm
    positions: np.ndarray | None = None  # (N, 3) nm, continuous across the periodic boundaries
    velocities: np.ndarray | None = None  # (N, 3) nm/ps, half a step earlier unless the integrator is md-vv
    forces: np.ndarray | None = None  # (N, 3) kJ/mol/nm, without constraint forces
    series: dict[str, np.ndarray] = field(default_factory=dict)  # what the .xvg files are made from

    def _line(self) -> str:
        atoms = "" if self.positions is None else f", {len(self.positions):,} atoms"
        return f"step {self.step:,}, {self.time:.10g} ps{atoms}, {describe_box(self.box)}"

    def _rows(self) -> Rows:
        return with_units(self.energies)


@dataclass(eq=False)
class Subscription:
    reporter: Callable[[Frame], object]
    every: int
    atoms: bool
    last_step: int | None = None  # the latest that it was given
    replica: int = 0  # counted within its stepper
    only_positions: bool = False  # of the atoms' arrays

    def is_due(self, step: int) -> bool:
        return step % self.every == 0 and step != self.last_step


def _observing(due: list[Subscription]) -> Step:
    if any([each.atoms and not each.only_positions for each in due]):
        return Step.OBSERVE | Step.KEEP_FORCES
    return Step.OBSERVE if due else Step.PLAIN


class Runner:
    """A batch counts only once the reporters have had its first step, so their exceptions leave the run at that step.

    A device that can queue a second batch works on that meanwhile.
    """

    def __init__(self, stepper: Stepper) -> None:
        self._stepper = stepper
        self.subscriptions: list[Subscription] = []
        self.reporting = False  # whether a reporter is being called
        self.holding = False  # whether frames are kept for later
        self._held: deque[tuple[Subscription, Frame]] = deque()

    def run(
        self,
        end: int | None,
        after_batch: Callable[[], bool],
        pause_every: int | None = None,
        on_stop: Callable[[], None] = lambda: None,
    ) -> None:
        """Go on to step `end`, until `after_batch` returns true, or until a reporter raises StopSimulation.

        A batch ends at each multiple of `pause_every`. `on_stop` comes before the later reporters get the last step.
        """
        stepper = self._stepper
        discarded = 0  # how many queued batches in a row were undone because `after_batch` read the state
        try:
            stepper.settle()
            while (step := stepper.step) != end:
                if stepper.is_idle:
                    self.submit_batch(end, pause_every)
                self.finish_batch(end, pause_every, may_queue=discarded < 2)
                has_queued = not stepper.is_idle
                if stepper.step != step and after_batch():
                    break
                if has_queued:
                    discarded = discarded + 1 if stepper.is_idle else 0
        except StopSimulation:
            on_stop()
        finally:
            self.reporting = False
        while due := self.due():
            with suppress(StopSimulation):
                self.report_now(due)

    def report_now(self, subscriptions: list[Subscription]) -> None:
        """A step's kinetic energy and pressure need the half step after it, so that step is taken and undone."""
        try:
            self._stepper.settle()
            while subscriptions:
                self.submit_probe(subscriptions)
                subscriptions = [] if self.finish_probe(subscriptions) else subscriptions
        finally:
            self.reporting = False

    def due(self) -> list[Subscription]:
        step = self._stepper.step
        return [subscription for subscription in self.subscriptions if subscription.is_due(step)]

    def submit_batch(self, end: int | None, pause_every: int | None = None) -> None:
        """Queue the next batch, unless the queue is full or the host wants to see the state at which it would start."""
        stepper = self._stepper
        step, longest = stepper.next_step(), stepper.batch_length.steps
        if step is None or step == end or (pause_every and step % pause_every == 0 and not stepper.is_idle):
            return
        periods = {longest, pause_every or longest, *[each.every for each in self.subscriptions]}
        steps = min([period - step % period for period in periods])
        observe = _observing([each for each in self.subscriptions if each.is_due(step)])
        stepper.submit(step, steps if end is None else min(steps, end - step), observe)

    def finish_batch(self, end: int | None, pause_every: int | None = None, may_queue: bool = True) -> None:
        stepper, due, subscribed = self._stepper, self.due(), len(self.subscriptions)
        queues = may_queue and stepper.queue_depth > 1
        if queues and not any(subscription.atoms for subscription in due):  # reading atoms needs an idle device
            self.submit_batch(end, pause_every)
        outcome = stepper.wait()
        frames = self._frames(due, outcome.observed) if outcome.observed else []
        if queues and not stepper.is_idle:
            self.submit_batch(end, pause_every)
        self.deliver(frames)
        stepper.commit(outcome)
        if len(self.subscriptions) > subscribed:  # a reporter has added one, whose step may be queued unobserved
            stepper.settle()

    def submit_probe(self, subscriptions: list[Subscription]) -> None:
        self._stepper.submit(self._stepper.step, 1, _observing(subscriptions), probe=True)

    def finish_probe(self, subscriptions: list[Subscription]) -> bool:
        """Report the step that `submit_probe` observed. Returns False if it must be submitted again."""
        outcome = self._stepper.wait()
        frames = self._frames(subscriptions, outcome.observed) if outcome.observed else []
        self._stepper.commit(outcome)
        self.deliver(frames)
        return bool(frames)

    def deliver(self, frames: list[tuple[Subscription, Frame]]) -> None:
        """Call the reporters, first with any frames that were held back."""
        try:
            self.reporting = True
            while self._held and not self.holding:
                subscription, frame = self._held.popleft()
                subscription.reporter(frame)
            for subscription, frame in frames:
                subscription.last_step = frame.step
                if self.holding:
                    self._held.append((subscription, frame))
                else:
                    subscription.reporter(frame)
        finally:
            self.reporting = False

    def _frames(self, due: list[Subscription], state: State) -> list[tuple[Subscription, Frame]]:
        with_atoms = {subscription.replica for subscription in due if subscription.atoms}
        with_all = {each.replica for each in due if each.atoms and not each.only_positions}
        replicas = {each.replica for each in due}
        frames = {index: self._frame(index, state, index in with_atoms, index in with_all) for index in replicas}
        return [(subscription, frames[subscription.replica]) for subscription in due]

    def _frame(self, index: int, state: State, with_positions: bool, with_all: bool) -> Frame:
        step, plan, replica = self._stepper.step, self._stepper.plan, self._stepper.replicas[index]
        executor, settings = replica.executor, replica.settings
        arrays: list[Any] = [state.read_positions(executor)] if with_positions else []
        if with_all:
            forces = executor.view(plan.observed_forces)[:, :3].astype(np.float64)
            arrays += [plan.observed_velocities(executor, state), forces]
        time, box = settings.start_time + step * settings.time_step, state.read_box(executor)
        series = {name: values for force in plan.forces for name, values in force.series(executor, box).items()}
        named = dict(zip(("positions", "velocities", "forces"), arrays))
        return Frame(step, time, plan.energies(executor, box), box, series=series, **named)
