"""One combination of system and device, and how it is timed."""

import math
import statistics
import time
from dataclasses import dataclass, field
from typing import Any

from mdlite.benchmark.profile import Profile, profiled
from mdlite.engine.forces.nonbonded import Nonbonded
from mdlite.engine.stepping.batching import usual_batch_steps
from mdlite.run.production import Timing
from mdlite.simulation import Simulation

COULOMB_NAMES = {"pme": "PME", "reaction-field": "reaction field", "": ""}


@dataclass(frozen=True)
class Case:
    """What was asked for. None leaves the choice to mdlite."""

    system: str
    atoms: int
    coulomb: str  # empty for the built-in molecules, which have no choice
    backend: str
    fft: str | None = None
    threads: int | None = None
    batch_steps: int | None = None

    @property
    def method(self) -> str:
        """All but the system and its electrostatics."""
        threads = self.threads and f"{self.threads} {'threads' if self.threads > 1 else 'thread'}"
        batch = self.batch_steps and f"{self.batch_steps} steps/submission"
        return ", ".join(part for part in (self.backend, self.fft and f"{self.fft} FFT", threads, batch) if part)

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.system, f"{self.atoms:,} atoms", COULOMB_NAMES[self.coulomb], self.method)))


@dataclass(frozen=True)
class Measurement:
    """The speed of one combination, or the `error` that kept it from running."""

    case: Case
    rounds: tuple[float, ...] = ()  # µs/step of each
    steps: int = 0  # in a round
    time_step: float = 0.0  # ps
    device: str = ""
    settings: dict[str, str] = field(default_factory=dict)  # as they were in effect
    profile: Profile | None = None
    error: str = ""
    failed: bool = False  # the error is a run's, not a refusal

    @property
    def microseconds_per_step(self) -> float:
        """The median."""
        return statistics.median(self.rounds) if self.rounds else math.nan

    @property
    def ns_per_day(self) -> float:
        return Timing(1, self.microseconds_per_step / 1e6, self.time_step).ns_per_day

    @property
    def spread(self) -> float:
        """Half the range of the rounds, over their median."""
        return (max(self.rounds) - min(self.rounds)) / 2 / self.microseconds_per_step if self.rounds[1:] else math.nan

    def __str__(self) -> str:
        return f"{self.case}: {self.error or f'{self.microseconds_per_step:,.2f} µs/step'}"


def _seconds_of(simulation: Simulation, steps: int) -> float:
    """`run` returns when the device is done."""
    began = time.perf_counter()
    simulation.run(steps)
    return time.perf_counter() - began


def warm_up(simulation: Simulation, seconds: float, batch_steps: int | None) -> int:
    """Run for about `seconds`, and return the steps of a round as long.

    A round holds whole lives of the pair list, so that it has its share of searches. If it can, it also holds whole
    batches, so that none has to be recorded while the clock runs.
    """
    life = simulation._stepper.status.policies[0].search_interval
    whole = math.lcm(life, batch_steps or usual_batch_steps(simulation._stepper.state.atoms, simulation.settings))
    simulation.run(steps := life)  # a GPU's driver may still compile
    while (taken := _seconds_of(simulation, steps)) < seconds / 2:
        steps *= 2
    wanted = steps * seconds / taken
    unit = whole if whole <= 2 * wanted else life
    simulation.run(-simulation.step % unit + unit * (unit > steps))
    return unit * max(1, round(wanted / unit))


def measure(case: Case, simulation: Simulation, seconds: float, repeats: int, profile: bool) -> Measurement:
    """The profile is of a further round, so it costs the others nothing."""
    steps, kernels = warm_up(simulation, seconds, case.batch_steps), None
    rounds = tuple(_seconds_of(simulation, steps) / steps * 1e6 for _ in range(repeats))
    if profile:
        with profiled(simulation) as kernels:
            simulation.run(steps)
    device = simulation._stepper.device
    described = f"{device.backend}: {device.description}"
    return Measurement(
        case, rounds, steps, simulation.settings.time_step, described, _in_effect(simulation, case), kernels
    )


def _in_effect(simulation: Simulation, case: Case) -> dict[str, str]:
    """What bears on the speed. As text, because JSON has no infinite cut-off."""
    settings, stepper = simulation.settings, simulation._stepper
    names = "integrator", "time_step", "coulomb_cutoff", "vdw_cutoff", "vdw_modifier", "buffer_tolerance"
    found: dict[str, Any] = {name: getattr(settings, name) for name in (*names, "thermostat", "barostat")}
    found["constraints"] = 3 * len(stepper.template.system.settles) + len(stepper.template.system.constraints)
    found["batch_steps"] = case.batch_steps or usual_batch_steps(case.atoms, settings)
    policy = stepper.status.policies[0]
    found["list_lifetimes"] = f"{policy.search_interval}, {policy.prune_interval}"
    if mesh := next(force.mesh for force in stepper.plan.forces if isinstance(force, Nonbonded)):
        grid = " x ".join(map(str, mesh.shape))
        found |= {"pme_grid": grid, "pme_order": settings.pme_order, "fft": mesh.convolution.description}
    return {name: str(value) for name, value in found.items()}
