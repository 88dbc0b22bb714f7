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
from mdlite.ensemble.exchange import Ladder
from mdlite.ensemble.placement import Placement
from mdlite.ensemble.production import Production
from mdlite.ensemble.ranks import Ranks
from mdlite.ensemble.replica_batch import ReplicaBatch, report
from mdlite.ensemble.specifications import Group, group_alike, make_specifications
from mdlite.errors import InputError, SimulationError, StopSimulation
from mdlite.run.production import Schedule, Timing
from mdlite.settings import Settings
from mdlite.system import System

EXCHANGE_INTERVAL = 100  # steps

log = logging.getLogger("mdlite")


@checked
class Ensemble:
    """Replicas that run side by side, each with its own random numbers.

    Their number is `replicas`, or the length of a list of `systems`, `settings` or `temperatures` (K). With
    temperatures, neighbours try to exchange configurations every `exchange_every` steps: 100 by default, or 0 for
    never. All of a backend's GPUs are used, unless `device` names one. With an mpi4py `communicator`, every rank makes
    the same calls and gets the same results, and `threads` is each rank's ceiling.
    """

    def __init__(
        self,
        systems: System | Sequence[System],
        settings: Settings | Sequence[Settings],
        *,
        replicas: int | None = None,
        temperatures: Sequence[float] | None = None,
        exchange_every: int | None = None,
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
        specifications, groups, ladder = ranks.own(
            lambda: _cast(systems, settings, replicas, temperatures, exchange_every, chosen)
        )
        placement, self._reason = Placement(specifications, groups, ranks, device, threads, fft, precise_maths), ""
        if backend == "auto":
            backend, self._reason = ranks.first(placement.fastest_backend)
        batches = ranks.own(lambda: placement.replica_batches(backend))
        self._idle = Driver(
            specifications, placement.rank_of, ranks, batches, ladder, chosen, specifications[0].settings.first_step
        )
        self._kelvins, self._places = temperatures, ranks.each(lambda: _describe(batches))
        if ranks.rank == 0 and temperatures is None and _are_identical(specifications):
            log.warning("The replicas will be identical: nothing in them is random. Draw velocities (gen-vel = yes).")

    def __len__(self) -> int:
        return len(self._idle.specifications)

    def __str__(self) -> str:
        ladder, many = self._idle.ladder, len(self._places) > 1
        kelvins = "" if self._kelvins is None else f" at {', '.join(f'{kelvin:g}' for kelvin in self._kelvins)} K"
        choices = {
            "Replicas": f"{len(self)}{kelvins}" + (f", exchanging every {ladder.every} steps" if ladder else ""),
            **{f"Rank {rank}" if many else "Devices": place for rank, place in enumerate(self._places)},
            **({"Backend": self._reason} if self._reason else {}),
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
        """Take `steps` more steps. A replica that fails stops them all."""
        if steps < 0 or steps != int(steps):
            raise InputError(f"steps must be a whole number, 0 or more, not {steps}.")
        driver = self._driver
        driver.run(driver.step + int(steps), lambda: False)
        driver.ranks.each(lambda: report(driver.batches, lambda batch: batch.runner.due()))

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
            production.open(str(self), note)
            return production.run(schedule, progress)

    def frames(self) -> list[Frame]:
        """The current step of each replica, with its energies and arrays."""
        driver, frames = self._driver, dict[int, Frame]()

        def observe() -> dict[int, Frame]:
            report(driver.batches, lambda batch: batch.subscriptions(frames.__setitem__, 1, atoms=True))
            return frames

        return driver.ranks.merged(observe)

    @property
    def systems(self) -> list[System]:
        """Each replica's system as it is now."""
        driver = self._driver
        return driver.ranks.merged(
            lambda: {n: s for batch in driver.batches for n, s in zip(batch.numbers, batch.stepper.current_systems())}
        )

    @property
    def step(self) -> int:
        return self._driver.step

    @property
    def seed(self) -> int:
        return self._idle.seed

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
        return self._idle.ladder if self._is_reporting else self._driver.ladder

    @property
    def _is_reporting(self) -> bool:
        return any(batch.runner.reporting for batch in self._idle.batches)

    @property
    def _driver(self) -> Driver:
        if self._is_reporting:
            raise SimulationError(
                "a reporter is called while the next steps are under way, so it must use its frame, not the ensemble."
            )
        self._idle.settle()
        return self._idle


def _cast(
    systems: System | Sequence[System],
    settings: Settings | Sequence[Settings],
    replicas: int | None,
    temperatures: Sequence[float] | None,
    every: int | None,
    seed: int,
) -> tuple[list[ReplicaSpecification], list[Group], Ladder | None]:
    if seed < 0 or (every or 0) < 0 or (every or 0) % 1:
        raise InputError("the seed and the steps between exchanges must be whole numbers, 0 or more.")
    if every and temperatures is None:
        raise InputError("replicas exchange between temperatures. Give those, or leave out the exchange interval.")
    kelvins = None if temperatures is None else [float(kelvin) for kelvin in temperatures]
    specifications = make_specifications(systems, settings, replicas, kelvins, seed)
    groups, every = group_alike(specifications), EXCHANGE_INTERVAL if every is None else int(every)
    return specifications, groups, Ladder(specifications, groups, kelvins, every) if kelvins and every else None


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
