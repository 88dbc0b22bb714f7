"""A run that is thrown away: to check a device, or to time it."""

import time

from mdlite.backends.interface import Device
from mdlite.engine.diagnostics.input_checks import prepared
from mdlite.engine.reporting import Frame, Runner, Subscription
from mdlite.engine.stepping.replica import ReplicaSpecification
from mdlite.engine.stepping.starting import start
from mdlite.engine.stepping.stepper import Stepper
from mdlite.settings import Settings
from mdlite.system import System

ROUNDS = 3


class Trial:
    def __init__(
        self,
        system: System,
        settings: Settings,
        device: Device,
        fft: str,
        batch_steps: int | None = None,
        replicas: int = 1,
    ) -> None:
        system = prepared(system, settings)
        specifications = [ReplicaSpecification(system, settings, seed) for seed in range(1, 1 + replicas)]
        hottest = settings.draw_temperature if replicas > 1 else None
        self.stepper = Stepper(specifications[0], device, fft, specifications, hottest, batch_steps)
        start(self.stepper)
        self._runner = Runner(self.stepper)

    def frames(self, steps: int, every: int, atoms: bool = False) -> list[Frame]:
        frames: list[Frame] = []
        self._runner.subscriptions = [Subscription(frames.append, every, atoms)]
        self._runner.run(self.stepper.step + steps, lambda: False)
        return frames

    def microseconds_per_step(self, seconds: float) -> float:
        """The best of a few rounds of whole batches, the first of which also records them."""
        self._runner.subscriptions = []
        return min(self._time(seconds / ROUNDS) for _ in range(ROUNDS))

    def _time(self, seconds: float) -> float:
        began, first = time.perf_counter(), self.stepper.step
        self._runner.run(None, lambda: time.perf_counter() - began > seconds)
        return (time.perf_counter() - began) / (self.stepper.step - first) * 1e6
