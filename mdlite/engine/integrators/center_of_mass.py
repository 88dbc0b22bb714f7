"""The removal of centre-of-mass motion."""

from collections.abc import Sequence

import numpy as np

from mdlite.engine.constraints.selection import Constraints
from mdlite.engine.state import State
from mdlite.formula import Number, Value, Vector, parameter
from mdlite.plan import Sums
from mdlite.settings import Settings
from mdlite.system import System


class CenterOfMassMotion:
    """The velocity that one step measures is pending until the next step's kick takes it off."""

    def __init__(self, system: System, settings: Settings, state: State, constraints: Constraints) -> None:
        self._masses, self._free = system.masses[:, None], constraints.free
        moving_mass = system.masses @ constraints.free  # along each axis
        if settings.has_walls:  # they hold it along z
            moving_mass[2] = 0
        self._inverse_mass, axes = (moving_mass > 0) / np.maximum(moving_mass, 1e-30), np.count_nonzero(moving_mass)
        kept = system.jigs or any(bath.internal for bath in settings.baths)
        self.interval = 0 if kept or constraints.degrees_of_freedom().sum() <= axes else settings.drift_removal_interval
        self.removed_freedom = int(axes) if self.interval else 0
        self._momentum, self._velocity = Sums("momentum", 3), state.declare("center_of_mass_velocity", 3)

    def removed_from(self, velocities: np.ndarray) -> np.ndarray:
        """For the host."""
        mean = (self._masses * velocities).sum(axis=0) * self._inverse_mass
        return velocities - mean * self._free if self.interval else velocities

    # For the launches that move atoms.

    def pending(self) -> Vector:
        return Vector(*(self._velocity[axis] for axis in range(3))) if self.interval else Vector()

    def measure(self, masses: Sequence[Value], velocities: Sequence[Vector]) -> None:
        if self.interval:
            for axis, momentum in enumerate(sum((each * mass for mass, each in zip(masses, velocities)), Vector())):
                self._momentum.add(axis, momentum)

    # For the single item that ends a step.

    def decide(self, due: bool) -> Number:
        """Returns the kinetic energy that will be removed."""
        momentum = Vector(*(self._momentum[axis] for axis in range(3))) if due and self.interval else Vector()
        velocity = momentum.times(Vector(*map(parameter, self._inverse_mass)))
        for axis, component in enumerate(velocity):
            self._velocity[axis] = component
        return velocity.dot(momentum) / 2

    def clear(self) -> None:
        self._momentum.clear()
