"""Temperature coupling: from one step's kinetic energy to the next step's velocity scaling, or friction and noise."""

from collections.abc import Sequence

import numpy as np

from mdlite.backends.interface import Executor
from mdlite.engine.constraints.selection import Constraints, group_atoms
from mdlite.engine.integrators.center_of_mass import CenterOfMassMotion
from mdlite.engine.integrators.energies import KineticEnergy, if_in
from mdlite.engine.integrators.internal_motion import InternalMotion
from mdlite.engine.state import State
from mdlite.errors import InputError
from mdlite.formula import Number, Value, Vector, exp, maximum, parameter, select
from mdlite.physics import langevin, thermostats
from mdlite.physics.annealing import target_temperature
from mdlite.plan import Array, Sums
from mdlite.settings import Bath, Settings
from mdlite.system import System

MOST_BATHS = 100


def default_interval(time_constant: float, time_step: float, couplings: int) -> int:
    """As in GROMACS 2026: the longest divisor of 100 that gives this many `couplings` within the time constant."""
    longest = max(1.0, time_constant / time_step / couplings + 1e-3)
    return max(steps for steps in range(1, 101) if 100 % steps == 0 and steps <= longest)


def _assign_baths(system: System, settings: Settings) -> tuple[tuple[Bath, ...], np.ndarray]:
    """The baths, with an uncoupled one for any atoms that are left over, and each atom's bath."""
    baths, count = tuple(settings.baths), len(settings.baths)
    if count > MOST_BATHS:
        raise settings.error("baths", f"{count} groups are too many. Merge them into {MOST_BATHS} or fewer.")
    bath_of = np.full(len(system), count, np.min_scalar_type(count))
    for number, bath in enumerate(baths):
        bath_of[group_atoms(system, settings, "baths", bath.group)] = number
    return (*baths, Bath("rest", time_constant=-1.0)) if count in bath_of else baths, bath_of


class Thermostat:
    """The scaling that one step decides is pending until the next step's kick applies it."""

    def __init__(
        self, system: System, settings: Settings, state: State, constraints: Constraints, center: CenterOfMassMotion
    ) -> None:
        self._settings, self._state = settings, state
        self._baths, self.bath_of = _assign_baths(system, settings)
        self.method = "langevin" if settings.integrator == "sd" else settings.thermostat
        self.internal, count = None, len(self._baths)
        if any(bath.internal for bath in self._baths):
            self.internal = InternalMotion(system, settings, state, constraints, self._baths, self.bath_of)

        freedom = np.bincount(self.bath_of, constraints.degrees_of_freedom(), count)
        if freedom.sum() <= 0:
            raise InputError("no atom is free to move. Freeze fewer atoms.")
        self._freedom = freedom * (1 - center.removed_share(self.bath_of, count))
        self.freedom = float(self._freedom.sum())
        if self.internal:
            self._freedom -= self.internal.rigid_freedom
        self.thermal_freedom = float(self._freedom.sum())  # what counts towards the temperature
        if self.thermal_freedom <= 0:
            raise settings.error("baths", "constraints leave no internal motion. Use an ordinary bath.")
        self.coupled = [n for n, bath in enumerate(self._baths) if self.is_coupled(bath) and self._freedom[n] > 0]
        self.interval = self._interval()
        self.groups = [(bath.name, float(freedom)) for bath, freedom in zip(self._baths, self._freedom)]
        self._is_leapfrog = settings.integrator != "md-vv"

        self.kinetic = KineticEnergy(count)
        frictions = [langevin.friction(settings.time_step, bath.time_constant) for bath in self._baths]
        self._langevin_friction, self._heat = Array.of("langevin_friction", np.array(frictions)), Sums("heat", count)
        self._references = Array("reference_temperatures", count)  # each replica's own, for baths that do not anneal
        self.parameters = [self._references]
        self._targets = state.declare("target_temperatures", count)
        self._growth = state.declare("velocity_growth", count)  # pending: the scale factor less 1
        self._friction = state.declare("nose_hoover_friction", 2 * count, travels=True)  # the last two, in each bath

    def is_coupled(self, bath: Bath) -> bool:
        """As in GROMACS, only V-rescale gives a time constant of 0 a meaning."""
        instant = bath.time_constant == 0 and self.method == "v-rescale"
        return self.method != "no" and (bath.time_constant > 0 or instant)

    def _interval(self) -> int:
        """GROMACS's nsttcouple, or 0 for never."""
        if self.method == "langevin":
            return 1
        if not self.coupled:
            return 0
        shortest = min(self._baths[number].time_constant or np.inf for number in self.coupled)
        usual = default_interval(shortest, self._settings.time_step, 20 if self.method == "nose-hoover" else 5)
        return self._settings.thermostat_interval or usual

    # For the host. `settings` are those of a replica, whose baths may have other temperatures than the plan's.

    def highest_temperature(self, settings: Settings) -> float:
        """That it ever aims at, or 0."""
        baths = (settings.baths[number] for number in self.coupled)
        return max((kelvin for bath in baths for _, kelvin in bath.annealing or [(0, bath.temperature)]), default=0.0)

    def write_temperatures(self, executor: Executor, settings: Settings) -> None:
        kelvins = [bath.temperature for bath in (*settings.baths, *self._baths[len(settings.baths) :])]
        executor.write(self._references, np.array(kelvins, np.float32))

    # For the launches that move atoms.

    def thermal_velocity(self, atom: Value, velocity: Vector, bath: Number) -> Vector:
        return velocity - self.internal.rigid_velocity(atom, bath) if self.internal else velocity

    def scaling(self, atom: Value, velocity: Vector, kick: Vector, bath: Number) -> tuple[Vector, Vector]:
        """The velocity's changes before the force's `kick`, and during it."""
        if self.method in ("no", "langevin"):
            return Vector(), Vector()
        velocity = self.thermal_velocity(atom, velocity, bath)
        if self.method == "nose-hoover" and self._is_leapfrog:  # halfway through the kick, the step stays reversible
            return Vector(), (velocity + kick / 2) * self._growth[bath]
        return velocity * self._growth[bath], Vector()

    def friction_and_noise(self, atom: Value, velocity: Vector, bath: Number) -> Vector:
        inverse_mass, friction = self._state.inverse_mass(atom), self._langevin_friction[bath]
        return langevin.velocity_change(velocity, inverse_mass, friction, self._targets[bath], self._state.random(atom))

    def add_langevin_heat(self, heats: Sequence[Number], baths: Sequence[Number]) -> None:
        """Of some atoms."""
        for number in range(len(self._baths)):
            self._heat.add(number, sum(if_in(bath, number, heat) for heat, bath in zip(heats, baths)))

    # For the single item that ends a step.

    def take_langevin_heats(self) -> list[Number]:
        if self.method != "langevin":
            return [0.0] * len(self._baths)
        self._heat.clear()
        return [self._heat[number] for number in range(len(self._baths))]

    def thermal_energy(self) -> Value:
        """The kinetic energy at the step that is ending, less the rigid motions of internal baths."""
        return self.kinetic.at_step() - (self.internal.mean_energy() if self.internal else 0.0)

    def thermal_energies(self) -> list[Value]:
        """The same in each of `groups`, at an observed step."""
        if len(self.groups) == 1:
            return [self.thermal_energy()]
        kinetic, rigid = self.kinetic, self.internal.energies() if self.internal else {}
        return [
            (kinetic.of_bath_before(n) + kinetic.of_bath(n) - rigid.get(n, 0.0)) / 2 for n in range(len(self.groups))
        ]

    def ensemble_temperature(self) -> Number:
        """The coupled baths' targets, weighted by their degrees of freedom."""
        weights = self._freedom[self.coupled] / self._freedom[self.coupled].sum()
        return sum(self._targets[number] * parameter(weight) for number, weight in zip(self.coupled, weights))

    def heats_ahead(self) -> list[Number]:
        """Half of the heat of Nose-Hoover's last friction is only added up at its next coupling. This is that half."""
        heats: list[Number] = [0.0] * len(self._baths)
        if self.method == "nose-hoover" and self.interval > 1 and self._is_leapfrog:
            for number in self.coupled:
                half = -self.kinetic.of_bath(number) * self._friction[2 * number + 1]
                heats[number] = select(self._growth[number].equals(0), half, 0.0)
        return heats

    def decide(self, due: bool, step: Sequence[Value], removed: Number, again: bool) -> list[Number]:
        """Set the scaling that is pending for `step`, and return each bath's heat.

        `removed` is the energy of the centre of mass that goes at the same time. `again` replaces an earlier decision.
        """
        settings, heats = self._settings, list[Number]([0.0] * len(self._baths))
        rigid_energies = self.internal.update() if self.internal else {}
        for number in self.coupled:
            bath, target = self._baths[number], self._references[number]
            if bath.annealing:
                target = target_temperature(bath, settings.start_time, settings.time_step, step)
            if due or again:
                self._targets[number] = target
            kinetic = self.kinetic.of_bath(number) - (removed if len(self._baths) == 1 else 0.0)
            if number in rigid_energies:
                kinetic = maximum(kinetic - rigid_energies[number], 0.0)
            couplings = bath.time_constant / (self.interval * settings.time_step)  # within the time constant
            if not due or self.method == "langevin":
                self._growth[number] = 0.0
            elif self.method == "nose-hoover":
                heats[number] = self._decide_friction(number, kinetic, target, couplings, again)
            else:
                heats[number] = self._decide_scaling(number, kinetic, target, couplings, step)
        return heats

    def _decide_scaling(
        self, number: int, kinetic: Value, target: Number, couplings: float, step: Sequence[Value]
    ) -> Number:
        freedom = self._freedom[number]
        if self.method == "berendsen":
            change = thermostats.berendsen(kinetic, target, freedom, couplings)
        else:
            change = thermostats.v_rescale(kinetic, target, freedom, couplings, self._state.random(-1 - number, step))
        self._growth[number] = thermostats.velocity_growth(kinetic, change)
        return select(kinetic > 0, change, 0.0)

    def _decide_friction(self, number: int, kinetic: Value, target: Number, couplings: float, again: bool) -> Number:
        """The sum of the heats that it returns is minus the change of the thermostat's own energy."""
        last = self._friction[2 * number if again else 2 * number + 1]
        if not self._is_leapfrog:  # half of the scaling comes before the friction's change, which makes it reversible
            kinetic *= exp(-last)
        friction = thermostats.nose_hoover(last, kinetic, target, self._freedom[number], couplings)
        self._friction[2 * number], self._friction[2 * number + 1] = last, friction
        acting = friction if self._is_leapfrog else (last + friction) / 2
        self._growth[number] = -acting / (1 + acting / 2)
        return -kinetic * (last + friction)
