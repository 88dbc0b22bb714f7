"""Temperature coupling and the removal of drift: from one step's kinetic sums to the next step's velocity scaling."""

from collections.abc import Sequence

import numpy as np

from mdlite.backends.interface import Executor
from mdlite.engine.constraints.selection import Constraints, group_atoms
from mdlite.engine.integrators.internal_motion import InternalMotion
from mdlite.engine.state import State
from mdlite.errors import InputError
from mdlite.formula import Number, Value, Vector, maximum, parameter, select
from mdlite.physics import langevin, thermostats
from mdlite.physics.annealing import target_temperature
from mdlite.physics.precise import Precise
from mdlite.plan import Array, Sums
from mdlite.settings import Bath, Settings
from mdlite.system import System

# Slots of the sums: three components of momentum, the heat from friction and noise, the kinetic energy along z,
# and the kinetic energy of each bath.
_MOMENTUM, _HEAT, _VERTICAL, _KINETIC = 0, 3, 4, 5
MOST_BATHS = 100


def _assign_baths(system: System, settings: Settings) -> tuple[tuple[Bath, ...], np.ndarray]:
    """The baths, with an uncoupled one for any atoms that are left over, and each atom's bath."""
    baths, count = tuple(settings.baths), len(settings.baths)
    if count > MOST_BATHS:
        raise settings.error("baths", f"{count} groups are too many. Merge them into {MOST_BATHS} or fewer.")
    bath_of = np.full(len(system), count, np.int32)
    for number, bath in enumerate(baths):
        bath_of[group_atoms(system, settings, "baths", bath.group)] = number
    return (*baths, Bath("rest", time_constant=-1.0)) if count in bath_of else baths, bath_of


class Coupling:
    """The coupling acts at every step. What it decides is pending until the next step's kick applies it."""

    def __init__(self, system: System, settings: Settings, state: State, constraints: Constraints) -> None:
        self._settings, self._state = settings, state
        self._baths, self.bath_of = _assign_baths(system, settings)
        self.thermostat = "langevin" if settings.integrator == "sd" else settings.thermostat
        self._splits_axes = settings.barostat != "no" and settings.barostat_shape == "semi-isotropic"
        self.internal, count = None, len(self._baths)
        if any(bath.internal for bath in self._baths):
            self.internal = InternalMotion(system, settings, state, constraints, self._baths, self.bath_of)

        freedom = np.bincount(self.bath_of, constraints.degrees_of_freedom(), count)
        if freedom.sum() <= 0:
            raise InputError("no atom is free to move. Freeze fewer atoms.")
        moving_mass = system.masses @ constraints.free
        self.inverse_total_mass = (moving_mass > 0) / np.maximum(moving_mass, 1e-30)  # of what moves along each axis
        drifts = np.count_nonzero(moving_mass)
        keeps_drift = bool(system.jigs or self.internal)
        self.removes_drift = settings.drift_removal_interval > 0 and not keeps_drift and freedom.sum() > drifts
        self._freedom = freedom * (1 - drifts * self.removes_drift / freedom.sum())
        self.freedom = float(self._freedom.sum())
        if self.internal:
            self._freedom -= self.internal.rigid_freedom
        self.thermal_freedom = float(self._freedom.sum())  # what counts towards the temperature
        if self.thermal_freedom <= 0:
            raise settings.error("baths", "constraints leave no internal motion. Use an ordinary bath.")
        self.coupled = [n for n, bath in enumerate(self._baths) if self.is_coupled(bath) and self._freedom[n] > 0]

        self._sums = Sums("motion", _KINETIC + count)
        frictions = [langevin.friction(settings.time_step, bath.time_constant) for bath in self._baths]
        self._langevin_friction = Array.of("langevin_friction", np.array(frictions))
        self._references = Array("reference_temperatures", count)  # each replica's own, for baths that do not anneal
        self._targets = state.declare("target_temperatures", count)
        self._growth = state.declare("velocity_growth", count)  # pending: the scale factor less 1
        self._drift = state.declare("drift", 3)  # pending: the centre of mass's velocity
        self._friction = state.declare("nose_hoover_friction", 2 * count, travels=True)  # the last, and the pending
        self._kinetic = state.declare("kinetic", 2)  # before the kick: in all, and along z
        self._added = state.declare("added_energy", 3, travels=True)  # by all coupling, as a Precise; and pending

    def is_coupled(self, bath: Bath) -> bool:
        """As in GROMACS, only V-rescale gives a time constant of 0 a meaning."""
        instant = bath.time_constant == 0 and self.thermostat == "v-rescale"
        return self.thermostat != "no" and (bath.time_constant > 0 or instant)

    # For the host. `settings` are those of a replica, whose baths may have other temperatures than the plan's.

    def highest_temperature(self, settings: Settings) -> float:
        """That a thermostat ever aims at, or 0."""
        baths = (settings.baths[number] for number in self.coupled)
        return max((kelvin for bath in baths for _, kelvin in bath.annealing or [(0, bath.temperature)]), default=0.0)

    def write_temperatures(self, executor: Executor, settings: Settings) -> None:
        if any(not self._baths[number].annealing for number in self.coupled):
            kelvins = [bath.temperature for bath in (*settings.baths, *self._baths[len(settings.baths) :])]
            executor.write(self._references, np.array(kelvins, np.float32))

    def book(self, executor: Executor, energy: float) -> None:
        """Count what the host has added, in kJ/mol, so that the conserved energy does not jump."""
        rounded, remainder, pending = executor.read(self._added).tolist()
        total = rounded + remainder + energy
        executor.write(self._added, np.array([total, total - float(np.float32(total)), pending], np.float32))

    # For the kernels that move atoms.

    def velocity_change(self, atom: Value, velocity: Vector, kick: Vector, bath: Number) -> Vector:
        """`kick` is the change that the force makes."""
        drift = Vector(*(self._drift[axis] for axis in range(3))) if self.removes_drift else Vector()
        if self.thermostat in ("no", "langevin"):
            return kick - drift
        # Nose-Hoover's friction acts halfway through the kick, which keeps the step reversible.
        scaled = velocity - drift + (kick / 2 if self.thermostat == "nose-hoover" else Vector())
        if self.internal:
            scaled -= self.internal.rigid_velocity(atom, bath)
        return scaled * self._growth[bath] - drift + kick

    def friction_and_noise(self, atom: Value, velocity: Vector, bath: Number) -> Vector:
        inverse_mass, random = self._state.inverse_mass(atom), self._state.random(atom)
        return langevin.velocity_change(
            velocity, inverse_mass, self._langevin_friction[bath], self._targets[bath], random
        )

    def add_heat(self, heat: Number) -> None:
        self._sums.add(_HEAT, heat)

    def measure(self, masses: Sequence[Value], velocities: Sequence[Vector], baths: Sequence[Number]) -> None:
        momenta = [velocity * mass for mass, velocity in zip(masses, velocities)]
        for axis, momentum in enumerate(sum(momenta, Vector()) if self.removes_drift else ()):
            self._sums.add(_MOMENTUM + axis, momentum)
        if self._splits_axes:
            self._sums.add(
                _VERTICAL, sum(momentum.z * velocity.z for momentum, velocity in zip(momenta, velocities)) / 2
            )
        for number in range(len(self._baths)):
            twice = (
                select(len(self._baths) == 1 or bath.equals(number), momentum.dot(velocity), 0.0)
                for momentum, velocity, bath in zip(momenta, velocities, baths)
            )
            self._sums.add(_KINETIC + number, sum(twice) / 2)

    # For the single item that ends a step.

    def kinetic_energy(self) -> Number:
        """Half a step after the step that is ending."""
        return sum(self._sums[_KINETIC + number] for number in range(len(self._baths)))

    def mean_kinetic_energy(self) -> Value:
        """At the step that is ending: the mean of its two half steps."""
        return (self._kinetic[0] + self.kinetic_energy()) / 2

    def mean_thermal_energy(self) -> Value:
        """Its part that is not the rigid motion of an internal bath."""
        return self.mean_kinetic_energy() - (self.internal.mean_energy() if self.internal else 0.0)

    def mean_vertical_kinetic_energy(self) -> Value:
        """Its part along z, which is only measured for a semi-isotropic barostat."""
        return (self._kinetic[1] + self._sums[_VERTICAL]) / 2

    def ensemble_temperature(self) -> Number:
        """The coupled baths' targets, weighted by their degrees of freedom."""
        weights = self._freedom[self.coupled] / self._freedom[self.coupled].sum()
        return sum(self._targets[number] * parameter(weight) for number, weight in zip(self.coupled, weights))

    def commit(self, work: Number) -> Precise:
        """Book this step's heat, and the barostat's `work` after it. Returns the energy added up to this step."""
        half_heat = self._sums[_HEAT] / 2  # the mean kinetic energy holds half of what friction and noise just gave
        added = Precise(self._added[0], self._added[1]).plus(self._added[2] + half_heat)
        self._added[0], self._added[1] = added.plus(half_heat + work)
        return added

    def decide(self, step: Sequence[Value], stepped: bool) -> None:
        """Take the measured sums, and set what is pending for `step`. Unless `stepped`, that replaces a decision."""
        settings, momentum = self._settings, Vector(*(self._sums[_MOMENTUM + axis] for axis in range(3)))
        drift = momentum.times(Vector(*map(parameter, self.inverse_total_mass))) if self.removes_drift else Vector()
        for axis, component in enumerate(drift):
            self._drift[axis] = component
        drift_energy, heat = drift.dot(momentum) / 2, 0.0
        rigid_energies = self.internal.update() if self.internal else {}
        for number in self.coupled:
            bath, target = self._baths[number], self._references[number]
            if bath.annealing:
                target = target_temperature(bath, settings.start_time, settings.time_step, step)
            self._targets[number] = target
            kinetic = self._sums[_KINETIC + number] - (drift_energy if len(self._baths) == 1 else 0.0)
            if number in rigid_energies:
                kinetic = maximum(kinetic - rigid_energies[number], 0.0)
            if self.thermostat == "nose-hoover":
                heat += self._decide_friction(number, kinetic, target, stepped)
            elif self.thermostat != "langevin":
                heat += self._decide_scaling(number, kinetic, target, step)
        before_kick = self.kinetic_energy() - drift_energy + (0.0 if self.thermostat == "nose-hoover" else heat)
        self._kinetic[0], self._kinetic[1] = before_kick, self._sums[_VERTICAL]
        self._added[2] = heat - drift_energy
        self._sums.clear()

    def _decide_scaling(self, number: int, kinetic: Value, target: Number, step: Sequence[Value]) -> Number:
        """Returns the heat."""
        freedom, steps = self._freedom[number], self._baths[number].time_constant / self._settings.time_step
        if self.thermostat == "berendsen":
            change = thermostats.berendsen(kinetic, target, freedom, steps)
        else:
            change = thermostats.v_rescale(kinetic, target, freedom, steps, self._state.random(-1 - number, step))
        self._growth[number] = thermostats.velocity_growth(kinetic, change)
        return select(kinetic > 0, change, 0.0)

    def _decide_friction(self, number: int, kinetic: Value, target: Number, stepped: bool) -> Number:
        """Returns the heat from the last step to the next. Its sum is minus the change of the thermostat's energy."""
        last, period = (
            self._friction[2 * number + stepped],
            self._baths[number].time_constant / self._settings.time_step,
        )
        friction = thermostats.nose_hoover(last, kinetic, target, self._freedom[number], period)
        self._friction[2 * number], self._friction[2 * number + 1] = last, friction
        self._growth[number] = -friction / (1 + friction / 2)
        return -kinetic * (last + friction)
