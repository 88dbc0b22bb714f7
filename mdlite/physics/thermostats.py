"""Thermostats that scale velocities. They act on a group's kinetic energy, `couplings` times in a time constant."""

import math

from mdlite.formula import Number, maximum, minimum, parameter, select, sqrt
from mdlite.physics.constants import BOLTZMANN
from mdlite.physics.random import Stream


def v_rescale(kinetic: Number, temperature: Number, freedom: float, couplings: float, random: Stream) -> Number:
    """The kinetic energy's change: Bussi, Donadio and Parrinello, J. Chem. Phys. 126, 014101 (2007), equation A7."""
    lost = -math.expm1(-1 / couplings) if couplings else 1.0
    share, first = temperature * (BOLTZMANN / 2), random.normal()
    squares = first * first + random.chi_squared(freedom - 1)
    noise = first * sqrt(kinetic * share) * parameter(2 * math.sqrt(lost * (1 - lost)))
    return (share * squares - kinetic) * parameter(lost) + noise


def berendsen(kinetic: Number, temperature: Number, freedom: float, couplings: float) -> Number:
    """The kinetic energy's change: Berendsen et al., J. Chem. Phys. 81, 3684 (1984).

    As in GROMACS, the velocities' scale factor stays between 0.8 and 1.25.
    """
    change = (temperature * parameter(freedom * BOLTZMANN / 2) - kinetic) * parameter(1 / max(couplings, 1.0))
    return minimum(maximum(change, kinetic * (0.8**2 - 1)), kinetic * (1.25**2 - 1))


def nose_hoover(friction: Number, kinetic: Number, temperature: Number, freedom: float, couplings: float) -> Number:
    """The next friction times the coupling interval: Hoover, Phys. Rev. A 31, 1695 (1985).

    d(friction)/dt = (2 pi / period)^2 (T / T0 - 1), which has no meaning for T0 = 0; then there is no friction.
    """
    excess = kinetic / (temperature * parameter(freedom * BOLTZMANN / 2)) - 1
    return select(temperature > 0, friction + excess * parameter((2 * math.pi / couplings) ** 2), 0.0)


def velocity_growth(kinetic: Number, change: Number) -> Number:
    """The velocities' scale factor less 1, which keeps its precision when it is tiny."""
    relative = select(kinetic > 0, change / kinetic, 0.0)
    return relative / (1 + sqrt(maximum(0.0, 1 + relative)))
