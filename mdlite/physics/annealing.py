"""A temperature that follows straight lines between corners in time, as a function of the 64-bit step."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

from mdlite.formula import Number, Value, maximum, parameter, select, to_float
from mdlite.formula.functions import multiply_high
from mdlite.settings import Bath

_SIGN = 2**31  # flipping this bit makes a signed comparison an unsigned one


def target_temperature(bath: Bath, start_time: float, time_step: float, step: Sequence[Value]) -> Number:
    """In K, at the step with these low and high words."""
    if not bath.annealing:
        return parameter(float(bath.temperature))
    # As the decimals that were written, so that a period of whole steps never slips.
    start, tick, *times = (Fraction(str(time)) for time in (start_time, time_step, *(t for t, _ in bath.annealing)))
    temperatures = [float(kelvin) for _, kelvin in bath.annealing]
    origin = Fraction(0) if bath.annealing_repeats else min(start, times[0])
    period = times[-1] if bath.annealing_repeats else 2 * (max(start, times[-1]) - origin + tick)

    phase, temperature = phase_at(step, (start - origin) / period, tick / period), parameter(temperatures[0])
    for (begin, end), (first, last) in zip(pairwise(times), pairwise(temperatures)):
        if end > begin:
            elapsed = phase - parameter(math.floor((begin - origin) / period * 2**24) / 2**24)  # cut as the phase is
            slope = parameter((last - first) * float(period / (end - begin)))
            temperature = select(elapsed >= 0, parameter(first) + elapsed * slope, temperature)
    if not bath.annealing_repeats:
        over = _has_reached(step, max(0, math.ceil((times[-1] - start) / tick)))
        temperature = select(over, parameter(temperatures[-1]), temperature)
    return maximum(0.0, temperature)


def phase_at(step: Sequence[Value], offset: Fraction, rate: Fraction) -> Number:
    """The fractional part of offset + rate * step, to 24 bits: whole periods fall off the top of 32-bit sums."""
    low, high = step
    fine, middle, coarse = (parameter(int(rate * 2**96) >> bits & 2**32 - 1) for bits in (0, 32, 64))
    turns = low * coarse + multiply_high(low, middle) + high * middle + multiply_high(high, fine)
    lost_to_truncation = 5
    return to_float(turns + parameter((math.floor(offset * 2**32) + lost_to_truncation) % 2**32) >> 8) * 2.0**-24


def _has_reached(step: Sequence[Value], goal: int) -> Number:
    low, high = step
    goal_high, goal_low = map(parameter, divmod(min(goal, 2**63 - 1), 2**32))
    return (high > goal_high) | (high.equals(goal_high) & (low ^ _SIGN >= goal_low ^ _SIGN))
