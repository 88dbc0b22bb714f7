"""Friction and noise as an impulse after each kick (Goga et al., J. Chem. Theory Comput. 8, 3637, 2012)."""

import math

from mdlite.formula import Number, Vector, sqrt
from mdlite.physics.constants import BOLTZMANN
from mdlite.physics.random import Stream


def friction(time_step: float, time_constant: float) -> float:
    """The share of a velocity that one step takes away. Without a positive time constant there is none."""
    return -math.expm1(-time_step / time_constant) if time_constant > 0 else 0.0


def velocity_change(
    velocity: Vector, inverse_mass: Number, lost: Number, temperature: Number, random: Stream
) -> Vector:
    """dv = -f v + sqrt(f (2 - f) kT/m) g, which leaves Maxwell's distribution as it is."""
    spread = sqrt(lost * (2 - lost) * temperature * BOLTZMANN * inverse_mass)
    return Vector(random.normal(), random.normal(), random.normal()) * spread - velocity * lost
