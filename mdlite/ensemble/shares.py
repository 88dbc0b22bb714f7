"""The replicas that share a stepper, and how one thread keeps the devices of several steppers busy."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from mdlite.backends.interface import Device
from mdlite.engine.reporting import Frame, Runner, Submitted, Subscription
from mdlite.engine.stepping.replica import Member
from mdlite.engine.stepping.starting import start
from mdlite.engine.stepping.stepper import Stepper
from mdlite.ensemble.members import Group
from mdlite.errors import SimulationError


class Share:
    def __init__(self, group: Group, members: dict[int, Member], device: Device, fft: str) -> None:
        """`members` are by their numbers in the ensemble."""
        system, settings, seed, _ = group.template
        self.numbers, self.device = list(members), device
        self.stepper = Stepper(system, settings, device, fft, seed, list(members.values()), group.hottest)
        start(self.stepper, settings)
        self.stepper.compile()
        self.runner = Runner(self.stepper, settings)

    def subscriptions(self, reporter: Callable[[int, Frame], object], every: int, atoms: bool) -> list[Subscription]:
        """One for each replica."""
        return [
            Subscription(partial(reporter, number), every, atoms, replica=index)
            for index, number in enumerate(self.numbers)
        ]


def advance(shares: Sequence[Share], end: int) -> None:
    """To step `end`, whose own frames are left for later."""
    _side_by_side(shares, lambda share: share.runner.submit_batch(end) if share.stepper.step < end else None)


def report(shares: Sequence[Share], wanted: Callable[[Share], list[Subscription]]) -> None:
    """Give the current step to these subscriptions."""
    waiting = {share: subscriptions for share in shares if (subscriptions := wanted(share))}
    _side_by_side(shares, lambda share: share.runner.submit_probe(waiting.pop(share)) if share in waiting else None)


def _side_by_side(shares: Sequence[Share], submit: Callable[[Share], Submitted | None]) -> None:
    """A share gets its next batch as soon as its last is done. If one fails, the others end theirs."""
    running: deque[tuple[Share, Submitted]] = deque()

    def feed(share: Share) -> None:
        if submitted := submit(share):
            running.append((share, submitted))

    try:
        for share in shares:
            feed(share)
        while running:
            share, submitted = running.popleft()
            share.runner.finish(submitted)
            feed(share)
    finally:
        for share, submitted in running:
            with suppress(SimulationError):
                share.runner.finish(submitted)
        for share in shares:
            share.runner.deliver()
