"""The replicas that share a stepper, and how one thread keeps the devices of several steppers busy."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

from mdlite.backends.interface import Device
from mdlite.engine.reporting import Frame, Runner, Subscription
from mdlite.engine.stepping.replica import ReplicaSpecification
from mdlite.engine.stepping.starting import start
from mdlite.engine.stepping.stepper import Stepper
from mdlite.ensemble.specifications import Group


class ReplicaBatch:
    """Replicas that go through the same launches on one device."""

    def __init__(self, group: Group, specifications: dict[int, ReplicaSpecification], device: Device, fft: str) -> None:
        """`specifications` are by their numbers in the ensemble."""
        self.numbers, self.device = list(specifications), device
        self.stepper = Stepper(group.template, device, fft, list(specifications.values()), group.hottest)
        start(self.stepper)
        self.runner = Runner(self.stepper)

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
    waiting = {batch: wanted(batch) for batch in batches}

    def submit(batch: ReplicaBatch) -> bool:
        if waiting[batch]:
            batch.runner.submit_probe()
        return bool(waiting[batch])

    def finish(batch: ReplicaBatch) -> None:
        if batch.runner.finish_probe(waiting[batch]):
            waiting[batch] = []

    _side_by_side(batches, submit, finish)


def _side_by_side(
    batches: Sequence[ReplicaBatch], submit: Callable[[ReplicaBatch], bool], finish: Callable[[ReplicaBatch], None]
) -> None:
    """Each gets more work as soon as its last is done, until `submit` says that there is none."""
    try:
        for batch in batches:
            batch.stepper.settle()
        running = deque(filter(submit, batches))
        while running:
            finish(batch := running.popleft())
            if submit(batch):
                running.append(batch)
    finally:
        for batch in batches:
            batch.runner.reporting = False
