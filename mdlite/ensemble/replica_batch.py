"""The replicas that share a stepper, and how one thread keeps the devices of several steppers busy."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from mdlite.backends.interface import Device
from mdlite.engine.diagnostics.failures import Breakdown
from mdlite.engine.reporting import Frame, Runner, Subscription
from mdlite.engine.stepping.replica import ReplicaSpecification
from mdlite.engine.stepping.starting import start
from mdlite.engine.stepping.stepper import Stepper
from mdlite.ensemble.specifications import Group
from mdlite.system import System


class Failure(NamedTuple):
    """Of a replica that was dropped."""

    message: str
    step: int  # its last good one
    system: System  # at that step


class ReplicaBatch:
    """Replicas that go through the same launches on one device."""

    def __init__(self, group: Group, specifications: dict[int, ReplicaSpecification], device: Device, fft: str) -> None:
        """`specifications` are by their numbers in the ensemble."""
        self.numbers, self.device = list(specifications), device
        self.stepper = Stepper(group.template, device, fft, list(specifications.values()), group.hottest)
        start(self.stepper)
        self.runner = Runner(self.stepper)
        self.keeps_going = False  # whether a replica that breaks down is dropped
        self.failures: dict[int, Failure] = {}
        self.on_failure: Callable[[int, Failure], None] | None = None

    def drop_broken(self) -> None:
        assert self.stepper.breakdown
        (index, error), step = self.stepper.breakdown, self.stepper.step
        number, failure = self.numbers[index], Failure(str(error), step, self.stepper.current_systems()[index])
        self.drop(number, failure)
        if self.on_failure:
            self.on_failure(number, failure)

    def drop(self, number: int, failure: Failure) -> None:
        """Once its last replica is gone, the stepper is left as it is."""
        index = self.numbers.index(number)
        if len(self.numbers) > 1:
            self.stepper.remove(index)
        self.failures[self.numbers.pop(index)] = failure
        self.runner.subscriptions = [each for each in self.runner.subscriptions if each.replica != index]
        for subscription in self.runner.subscriptions:
            subscription.replica -= subscription.replica > index

    def subscriptions(self, reporter: Callable[[int, Frame], object], every: int, atoms: bool) -> list[Subscription]:
        """One for each replica."""
        return [
            Subscription(partial(reporter, number), every, atoms, replica=index)
            for index, number in enumerate(self.numbers)
        ]


def advance(batches: Sequence[ReplicaBatch], end: int) -> None:
    """To step `end`, whose own frames are left for later."""

    def submit(batch: ReplicaBatch) -> bool:
        if batch.stepper.is_idle and batch.stepper.step < end:
            batch.runner.submit_batch(end)
        return not batch.stepper.is_idle

    _side_by_side(batches, submit, lambda batch: batch.runner.finish_batch(end))


def report(batches: Sequence[ReplicaBatch], wanted: Callable[[ReplicaBatch], list[Subscription]]) -> None:
    """Give the current step to these subscriptions."""
    done, waiting = set[ReplicaBatch](), dict[ReplicaBatch, list[Subscription]]()

    def submit(batch: ReplicaBatch) -> bool:
        waiting[batch] = [] if batch in done else wanted(batch)  # asked each time, for a replica may have been dropped
        if waiting[batch]:
            batch.runner.submit_probe(waiting[batch])
        return bool(waiting[batch])

    def finish(batch: ReplicaBatch) -> None:
        if batch.runner.finish_probe(waiting[batch]):
            done.add(batch)

    _side_by_side(batches, submit, finish)


def _side_by_side(
    batches: Sequence[ReplicaBatch], submit: Callable[[ReplicaBatch], bool], finish: Callable[[ReplicaBatch], None]
) -> None:
    """Each gets more work as soon as its last is done, until `submit` says that there is none."""
    try:
        for batch in batches:
            batch.stepper.settle()
        running = deque(batch for batch in batches if batch.numbers and submit(batch))
        while running:
            try:
                finish(batch := running.popleft())
            except Breakdown:
                if not batch.keeps_going:
                    raise
                batch.drop_broken()
            if batch.numbers and submit(batch):
                running.append(batch)
    finally:
        for batch in batches:
            batch.runner.reporting = False
