"""Run batches until the next reporter is due, and call the reporters while the following batch runs."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mdlite.display import of_frame, shown
from mdlite.engine.diagnostics.failures import Breakdown
from mdlite.engine.stepping.stepper import Batch, Stepper
from mdlite.settings import Settings


@shown(of_frame)
@dataclass(frozen=True)
class Frame:
    """What a reporter is given. The arrays are None unless it asked for atoms."""

    step: int
    time: float  # ps
    energies: dict[str, float]  # the columns of the .csv file
    box: np.ndarray  # (3, 3) nm
    positions: np.ndarray | None = None  # (N, 3) nm, continuous across the periodic boundaries
    velocities: np.ndarray | None = None  # (N, 3) nm/ps, half a step earlier
    forces: np.ndarray | None = None  # (N, 3) kJ/mol/nm, without constraint forces


@dataclass
class Subscription:
    reporter: Callable[[Frame], object]
    every: int
    atoms: bool
    last_step: int | None = None  # the latest that it was given
    replica: int = 0  # counted within its stepper

    def is_due(self, step: int) -> bool:
        return step % self.every == 0 and step != self.last_step


def usual_batch_steps(atoms: int, settings: Settings, replicas: int = 1) -> int:
    """Enough to hide the host's work, and few enough that a slow GPU stays well under a display's watchdog."""
    if atoms <= 256 and settings.coulomb != "pme":
        return 1000 if replicas <= 16 else 200 if replicas <= 1024 else 50
    return 100 if atoms * replicas <= 1000 else 50 if atoms * replicas <= 200_000 else 10


Submitted = tuple[Batch, list[Subscription]]  # and those that are due at its first step


class Runner:
    def __init__(self, stepper: Stepper, settings: Settings, batch_steps: int | None = None) -> None:
        self._stepper, self._settings = stepper, settings
        self._batch_steps = batch_steps or usual_batch_steps(len(stepper.system), settings, len(stepper.replicas))
        self.subscriptions: list[Subscription] = []
        self.reporting = False  # whether a reporter is being called
        self._undelivered: deque[tuple[Subscription, Frame]] = deque()

    def run(self, end: int | None, after_batch: Callable[[], bool], pause_every: int | None = None) -> None:
        """Go on to step `end`, or until `after_batch` returns true. A batch ends at each multiple of `pause_every`."""
        try:
            while self._stepper.step != end:
                self.finish(self.submit_batch(end, pause_every))
                if after_batch():
                    break
            self.report_now(self.due())
        finally:
            self.deliver()

    def report_now(self, subscriptions: list[Subscription]) -> None:
        if subscriptions:
            self.finish(self.submit_probe(subscriptions))
            self.deliver()

    def due(self) -> list[Subscription]:
        step = self._stepper.step
        return [subscription for subscription in self.subscriptions if subscription.is_due(step)]

    def submit_batch(self, end: int | None, pause_every: int | None = None) -> Submitted:
        step, due = self._stepper.step, self.due()
        periods = {self._batch_steps, pause_every or self._batch_steps, *[each.every for each in self.subscriptions]}
        steps = min([period - step % period for period in periods])
        batch = self._stepper.next_batch(steps if end is None else min(steps, end - step), bool(due))
        self._stepper.submit(batch)
        return batch, due

    def submit_probe(self, subscriptions: list[Subscription]) -> Submitted:
        """A step's kinetic energy and pressure need the half step after it, so that step is taken and undone."""
        batch = self._stepper.next_batch(1, observe=True, probe=True)
        self._stepper.submit(batch)
        return batch, subscriptions

    def finish(self, submitted: Submitted) -> None:
        """Deliver the earlier frames while the batch runs, and then wait for it."""
        step, (batch, due) = self._stepper.step, submitted
        try:
            self.deliver()
        finally:
            try:
                self._stepper.finish(batch)
            except Breakdown:
                if self._stepper.step > step:  # the observed step was still good
                    self._collect(step, due)
                raise
            self._collect(step, due)

    def _collect(self, step: int, due: list[Subscription]) -> None:
        frames: dict[int, Frame] = {}
        with_atoms = {subscription.replica for subscription in due if subscription.atoms}
        for subscription in due:
            if (replica := subscription.replica) not in frames:
                frames[replica] = self._observation(step, replica, replica in with_atoms)
            self._undelivered.append((subscription, frames[replica]))
            subscription.last_step = step

    def deliver(self) -> None:
        """After this, between batches, the reporters have had every frame before the current step."""
        self.reporting = True
        try:
            while self._undelivered:
                subscription, frame = self._undelivered.popleft()
                subscription.reporter(frame)
        finally:
            self.reporting = False

    def _observation(self, step: int, replica: int, with_atoms: bool) -> Frame:
        plan, executor, arrays = self._stepper.plan, self._stepper.replicas[replica].executor, []
        if with_atoms:
            forces = executor.read(plan.observed_forces)[:, :3].astype(np.float64)
            arrays = [plan.saved.read_positions(executor), plan.saved.read_velocities(executor), forces]
        time, box = self._settings.start_time + step * self._settings.time_step, plan.saved.read_box(executor)
        return Frame(step, time, plan.energies(executor, box), box, *arrays)
