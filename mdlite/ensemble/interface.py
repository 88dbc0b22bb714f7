"""The Python interface to many replicas."""

import logging
import secrets
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mdlite.arguments import checked
from mdlite.engine.reporting import Frame
from mdlite.engine.stepping.replica import ReplicaSpecification
from mdlite.engine.stepping.starting import draws_velocities
from mdlite.ensemble.driver import Driver
from mdlite.ensemble.exchange import WITHOUT, Ladder
from mdlite.ensemble.ladders import TemperatureLadder, WindowLadder
from mdlite.ensemble.placement import Placement
from mdlite.ensemble.production import Production
from mdlite.ensemble.ranks import Ranks
from mdlite.ensemble.replica_batch import ReplicaBatch
from mdlite.ensemble.specifications import Group, group_alike, make_specifications
from mdlite.ensemble.steered_start import SteeredStart
from mdlite.ensemble.windows import Windows, check_reach, lambda_windows, umbrella_windows
from mdlite.errors import InputError, SimulationError, StopSimulation
from mdlite.run.production import Schedule, Timing
from mdlite.settings import Settings
from mdlite.system import System

EXCHANGE_INTERVAL = 100  # steps

log = logging.getLogger("mdlite")


@checked
class Ensemble:
    """Replicas that run side by side, each with its own random numbers.

    Their number is `replicas`, or the length of a list of `systems`, `settings`, `temperatures` (K), `lambdas` (states'
    numbers, or "all") or `umbrellas` (positions of the first pull coordinate, which a steered run of `steer_steps`
    reaches first). Neighbours try to exchange configurations every `exchange_every` steps, or with 0 never; by default
    temperatures do every 100, and windows never. With `keep_going`, a replica that blows up is dropped.

    All of a backend's GPUs are used, unless `device` names one. With an mpi4py `communicator`, every rank makes the
    same calls and gets the same results, and `threads` is each rank's ceiling.
    """

    def __init__(
        self,
        systems: System | Sequence[System],
        settings: Settings | Sequence[Settings],
        *,
        replicas: int | None = None,
        temperatures: Sequence[float] | None = None,
        lambdas: str | Sequence[int] | None = None,
        umbrellas: Sequence[float] | None = None,
        steer_steps: int | None = None,
        exchange_every: int | None = None,
        keep_going: bool = False,
        backend: str = "auto",
        device: int | None = None,
        threads: int | None = None,
        fft: str = "auto",
        precise_maths: bool = False,
        seed: int | None = None,
        communicator: Any = None,
    ) -> None:
        ranks = Ranks(communicator)
        first = settings[0] if isinstance(settings, Sequence) and settings else settings
        self._asked_seed = getattr(first, "seed", None) if seed is None else seed
        chosen = ranks.first(lambda: secrets.randbits(32)) if self._asked_seed is None else self._asked_seed
        windows = ranks.own(lambda: _windows(settings, temperatures, lambdas, umbrellas, steer_steps))
        specifications, groups, ladder = ranks.own(
            lambda: _replicas_and_ladder(systems, settings, replicas, temperatures, windows, exchange_every, chosen)
        )
        if umbrellas is not None:
            ranks.own(lambda: check_reach(specifications))
        if ladder and keep_going:
            raise InputError(f"replicas that exchange cannot go on without one. Leave out --keep-going, {WITHOUT}")
        placement, self._reason = Placement(specifications, groups, ranks, device, threads, fft, precise_maths), ""
        if backend == "auto":
            backend, self._reason = ranks.first(placement.fastest_backend)
        batches = ranks.own(lambda: placement.replica_batches(backend))
        self._own_driver = Driver(
            specifications, placement.rank_of, ranks, batches, ladder, chosen, specifications[0].settings.first_step
        )
        for batch in batches:
            batch.keeps_going = keep_going
        self._steering = (
            SteeredStart(self._own_driver, steer_steps) if umbrellas is not None and steer_steps != 0 else None
        )
        self._places, self._varied = ranks.each(lambda: _describe(batches)), ""
        if temperatures is not None:
            self._varied = f" at {', '.join(f'{kelvin:g}' for kelvin in temperatures)} K"
        elif windows:
            first_name, last_name = windows.names[0], windows.names[-1]
            self._varied = f" windows, from {first_name} to {last_name}" if len(self) > 1 else f" window, {first_name}"
        elif ranks.rank == 0 and _are_identical(specifications):
            log.warning("The replicas will be identical: nothing in them is random. Draw velocities (gen-vel = yes).")

    def __len__(self) -> int:
        return len(self._own_driver.specifications)

    def __str__(self) -> str:
        ladder, many = self._own_driver.ladder, len(self._places) > 1
        choices = {
            "Replicas": f"{len(self)}{self._varied}" + (f", exchanging every {ladder.every} steps" if ladder else ""),
            **{f"Rank {rank}" if many else "Devices": place for rank, place in enumerate(self._places)},
            **({"Backend": self._reason} if self._reason else {}),
            **({"Steered run": f"{self._steering.steps:,} steps, before the first"} if self._steering else {}),
            "Seed": self.seed,
        }
        return "\n".join(f"{topic + ':':15}{choice}" for topic, choice in choices.items())

    def add_reporter(self, reporter: Callable[[int, Frame], object], every: int, *, atoms: bool = False) -> None:
        """Call `reporter(replica, frame)` at each step that is a multiple of `every`, on the rank of that replica."""
        if every < 1:
            raise InputError(f"a reporter's interval must be 1 or more steps, not {every}.")
        driver = self._driver

        def report_or_stop(replica: int, frame: Frame) -> None:
            try:
                reporter(replica, frame)
            except StopSimulation:  # other replicas may be further on, so all finish their stretch
                driver.stop_requested = True

        for batch in driver.batches:
            batch.runner.subscriptions += batch.subscriptions(report_or_stop, every, atoms)

    def run(self, steps: int) -> None:
        """Take `steps` more steps. Without `keep_going`, a replica that fails stops them all."""
        if steps < 0 or steps != int(steps):
            raise InputError(f"steps must be a whole number, 0 or more, not {steps}.")
        driver = self._steer()
        driver.run(driver.step + int(steps), lambda: False)
        driver.report(lambda batch: batch.runner.due())

    def run_to_files(
        self,
        folder: str | Path = "ensemble",
        *,
        resume: bool = False,
        checkpoint_every: int | None = None,
        max_hours: float | None = None,
        progress: Callable[[int], object] | None = None,
    ) -> Timing:
        """Do what `mdlite ensemble` does. The options are those of `Simulation.run_to_files`."""
        schedule = Schedule(checkpoint_every, max_hours)
        with Production(self._driver, Path(folder)) as production:
            production.lock()
            note = production.resume(self._asked_seed) if resume else ""
            if production.has_resumed:
                self._steering = None
            heading, step = str(self), self.step
            self._steer(lambda: (progress and progress(step)) is True or schedule.is_out_of_time())
            production.open(heading, note)
            return production.run(schedule, progress)

    def frames(self) -> list[Frame | None]:
        """Each replica's current step, with its energies and arrays, or None if it has been dropped."""
        driver, frames = self._steer(), dict[int, Frame | None]()
        driver.report(lambda batch: batch.subscriptions(frames.__setitem__, 1, atoms=True))
        return driver.ranks.merged(lambda: frames | dict.fromkeys(driver.failures))

    @property
    def systems(self) -> list[System]:
        """Each replica's system as it is now, or as it was before it failed."""
        driver = self._steer()

        def own() -> dict[int, System]:
            systems = {number: each.system for batch in driver.batches for number, each in batch.failures.items()}
            for batch in driver.batches:
                systems.update(zip(batch.numbers, batch.stepper.current_systems()))
            return systems

        return driver.ranks.merged(own)

    @property
    def dropped(self) -> dict[int, str]:
        """The replicas that `keep_going` has dropped, each with its message."""
        return {number: failure.message for number, failure in sorted(self._own_driver.failures.items())}

    @property
    def step(self) -> int:
        return self._driver.step

    @property
    def seed(self) -> int:
        return self._own_driver.seed

    @property
    def acceptance(self) -> np.ndarray:
        """(replicas - 1,) the share of each pair of neighbours' exchanges that was accepted; NaN before the first."""
        accepted, tried = self._ladder.counts() if self._ladder else np.zeros((2, len(self) - 1))
        return accepted / np.where(tried, tried, np.nan)

    @property
    def walk(self) -> np.ndarray:
        """(1 + rounds of exchange, replicas) the replica in which each one's configuration started."""
        return self._ladder.walk().astype(int) if self._ladder else np.arange(len(self))[None]

    @property
    def _ladder(self) -> Ladder | None:
        """A reporter may read it too."""
        return self._own_driver.ladder if self._is_reporting else self._driver.ladder

    @property
    def _is_reporting(self) -> bool:
        return any(batch.runner.reporting for batch in self._own_driver.batches)

    @property
    def _driver(self) -> Driver:
        """With all replicas at one step, which an interrupt may have left otherwise."""
        if self._is_reporting:
            raise SimulationError(
                "a reporter is called while the next steps are under way, so it must use its frame, not the ensemble."
            )
        self._own_driver.settle()
        return self._own_driver

    def _steer(self, is_stopped: Callable[[], bool] = lambda: False) -> Driver:
        """The steered run waits until it is needed, which it is not if the ensemble resumes."""
        driver = self._driver
        if self._steering:
            self._steering.run(is_stopped)
            self._steering = None
        return driver


def _windows(
    settings: Settings | Sequence[Settings],
    temperatures: Sequence[float] | None,
    lambdas: str | Sequence[int] | None,
    umbrellas: Sequence[float] | None,
    steer_steps: int | None,
) -> Windows | None:
    if sum(each is not None for each in (temperatures, lambdas, umbrellas)) > 1:
        raise InputError("replicas differ in their temperatures, their lambdas or their umbrellas. Give only one.")
    if steer_steps is not None and (umbrellas is None or steer_steps < 0):
        raise InputError("a steered run leads to umbrellas, in 0 or more steps. Give those, or leave out its steps.")
    if lambdas is not None:
        return lambda_windows(settings, lambdas)
    return None if umbrellas is None else umbrella_windows(settings, umbrellas)


def _replicas_and_ladder(
    systems: System | Sequence[System],
    settings: Settings | Sequence[Settings],
    replicas: int | None,
    temperatures: Sequence[float] | None,
    windows: Windows | None,
    every: int | None,
    seed: int,
) -> tuple[list[ReplicaSpecification], list[Group], Ladder | None]:
    if seed < 0 or (every or 0) < 0 or (every or 0) % 1:
        raise InputError("the seed and the steps between exchanges must be whole numbers, 0 or more.")
    if every and temperatures is None and not windows:
        raise InputError("replicas exchange between temperatures or windows. Give those, or leave out the interval.")
    kelvins = None if temperatures is None else [float(kelvin) for kelvin in temperatures]
    specifications = make_specifications(systems, windows.settings if windows else settings, replicas, kelvins, seed)
    groups = group_alike(specifications)
    ladder: Ladder | None = None
    if kelvins and every != 0:
        ladder = TemperatureLadder(specifications, groups, kelvins, int(every or EXCHANGE_INTERVAL))
    elif windows and every:
        ladder = WindowLadder(specifications, groups, windows.names, int(every))
    return specifications, groups, ladder


def _describe(batches: Sequence[ReplicaBatch]) -> str:
    held = Counter[Any]()
    for batch in batches:
        held[batch.device] += len(batch.numbers)
    return "; ".join(f"{count} on {device.backend} ({device.description})" for device, count in held.items())


def _are_identical(specifications: Sequence[ReplicaSpecification]) -> bool:
    system, settings, *_ = specifications[0]
    noisy = settings.integrator == "sd" or settings.thermostat == "v-rescale"
    drawn = draws_velocities(system, settings) and settings.draw_temperature > 0
    return (
        len(specifications) > 1
        and not noisy
        and not drawn
        and all(specification.system is system for specification in specifications)
    )
