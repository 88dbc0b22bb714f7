"""Barostats. Each gives the growth of the logarithm of a box length over one coupling period.

`excess` is the pressure less its reference (bar), `compressibility` is in 1/bar, and `share` is the coupling period
over the time constant.
"""

import math

from mdlite.formula import Number, parameter, sqrt
from mdlite.physics.constants import BAR, BOLTZMANN


def berendsen(excess: Number, compressibility: float, share: float) -> Number:
    """Berendsen et al., J. Chem. Phys. 81, 3684 (1984). The mean volume is right, but it fluctuates too little."""
    return excess * parameter(compressibility * share / 3)


def c_rescale(
    excess: Number, compressibility: float, share: float, temperature: Number, volume: Number, axes: int, normal: Number
) -> Number:
    """Bernetti and Bussi, J. Chem. Phys. 153, 114107 (2020), for `axes` lengths that scale as one."""
    variance = temperature / volume * parameter(2 * BOLTZMANN * BAR * compressibility * share / (3 * axes))
    return berendsen(excess, compressibility, share) + sqrt(variance) * normal


def parrinello_rahman(excess: Number, compressibility: float, share: float, previous: Number) -> Number:
    """Parrinello and Rahman, J. Appl. Phys. 52, 7182 (1981), by leap-frog from the `previous` growth.

    The box's mass is such that it swings with the time constant as its period, if the compressibility is right.
    """
    return previous + excess * parameter(compressibility * (2 * math.pi * share) ** 2 / 3)
