"""Temperature coupling and the removal of drift: from one step's kinetic sums to the next step's velocity scaling."""

from collections.abc import Sequence

import numpy as np

from mdlite.engine.bodies import degrees_of_freedom
from mdlite.engine.state import State
from mdlite.formula import Number, Value, Vector, parameter, select
from mdlite.physics import thermostats
from mdlite.physics.precise import Precise
from mdlite.physics.random import Stream
from mdlite.plan import Sums
from mdlite.settings import Settings
from mdlite.system import System

_MOMENTUM, _KINETIC = 0, 3  # slots of the sums: three components, then a kinetic energy for each bath


class Coupling:
    """The coupling acts at every step. What it decides is pending until the next step's kick applies it."""

    def __init__(self, system: System, settings: Settings, state: State) -> None:
        self._settings, self._baths = settings, settings.baths
        self.bath_of = np.zeros(len(system), np.int32)
        for number, bath in enumerate(self._baths[1:], 1):
            self.bath_of[system.groups[bath.group]] = number
        freedom = np.bincount(self.bath_of, degrees_of_freedom(system), len(self._baths))
        self.removes_drift = settings.drift_removal_interval > 0 and freedom.sum() > 3
        self._freedom = freedom * (1 - 3 / freedom.sum()) if self.removes_drift else freedom
        self.freedom, self._total_mass = float(self._freedom.sum()), float(system.masses.sum())

        self._sums = Sums("motion", _KINETIC + len(self._baths))
        self._growth = state.declare("velocity_growth", len(self._baths))  # pending: the scale factor less 1
        self._drift = state.declare("drift", 3)  # pending: the centre of mass's velocity
        self._kinetic = state.declare("kinetic", 2)  # the kinetic energy, and its pending change
        self._heat = state.declare("heat", 2)  # what the coupling has added so far, as a Precise

    @property
    def temperature(self) -> float:
        """The highest that a thermostat aims at, or 0."""
        coupled = self._baths if self._settings.thermostat != "no" else ()
        return max((bath.temperature for bath in coupled if bath.time_constant >= 0), default=0.0)

    # For the kernels that move atoms.

    def velocity_change(self, velocity: Vector, bath: Number) -> Vector:
        drift = Vector(*(self._drift[axis] for axis in range(3))) if self.removes_drift else Vector()
        return ((velocity - drift) * self._growth[bath] if self._settings.thermostat != "no" else Vector()) - drift

    def measure(self, masses: Sequence[Value], velocities: Sequence[Vector], baths: Sequence[Number]) -> None:
        momenta = [velocity * mass for mass, velocity in zip(masses, velocities)]
        for axis, momentum in enumerate(sum(momenta, Vector()) if self.removes_drift else ()):
            self._sums.add(_MOMENTUM + axis, momentum)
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
        return (self._kinetic[0] + self._kinetic[1] + self.kinetic_energy()) / 2

    def commit(self) -> Precise:
        """Book the change that this step applied. Returns the heat added so far."""
        heat = Precise(self._heat[0], self._heat[1]).plus(self._kinetic[1])
        self._heat[0], self._heat[1] = heat
        return heat

    def decide(self, step: Sequence[Value], key: Sequence[Value]) -> None:
        """Take the measured sums, and set what is pending for `step`."""
        settings, momentum = self._settings, Vector(*(self._sums[_MOMENTUM + axis] for axis in range(3)))
        drift = momentum * parameter(1 / self._total_mass) if self.removes_drift else Vector()
        for axis, component in enumerate(drift):
            self._drift[axis] = component
        total_change = -drift.dot(momentum) / 2
        for number, (bath, freedom) in enumerate(zip(self._baths, self._freedom)):
            kinetic = self._sums[_KINETIC + number]
            if len(self._baths) == 1:
                kinetic = kinetic + total_change
            if settings.thermostat != "no" and bath.time_constant >= 0 and freedom > 0:
                steps_to_relax, random = bath.time_constant / settings.time_step, Stream(key, step, -1 - number)
                change = thermostats.v_rescale(
                    kinetic, parameter(float(bath.temperature)), freedom, steps_to_relax, random
                )
                self._growth[number] = thermostats.velocity_growth(kinetic, change)
                total_change = total_change + select(kinetic > 0, change, 0.0)
        self._kinetic[0], self._kinetic[1] = self.kinetic_energy(), total_change
        self._sums.clear()
