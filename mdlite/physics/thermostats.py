"""Thermostats that scale velocities. Each gives the change of a group's kinetic energy over one step."""

import math

from mdlite.formula import Number, maximum, parameter, select, sqrt
from mdlite.physics.constants import BOLTZMANN
from mdlite.physics.random import Stream


def v_rescale(kinetic: Number, temperature: Number, freedom: float, steps_to_relax: float, random: Stream) -> Number:
    """Bussi, Donadio and Parrinello, J. Chem. Phys. 126, 014101 (2007), equation A7."""
    lost = -math.expm1(-1 / steps_to_relax) if steps_to_relax else 1.0
    share, first = temperature * (BOLTZMANN / 2), random.normal()
    squares = first * first + random.chi_squared(freedom - 1)
    noise = first * sqrt(kinetic * share) * parameter(2 * math.sqrt(lost * (1 - lost)))
    return (share * squares - kinetic) * parameter(lost) + noise


def velocity_growth(kinetic: Number, change: Number) -> Number:
    """The velocities' scale factor less 1, which keeps its precision when it is tiny."""
    relative = select(kinetic > 0, change / kinetic, 0.0)
    return relative / (1 + sqrt(maximum(0.0, 1 + relative)))
