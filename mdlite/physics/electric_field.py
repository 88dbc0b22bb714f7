"""An applied electric field along one axis: E0 cos(omega (t - t0)) exp(-(t - t0)^2 / 2 sigma^2), in V/nm.

With sigma = 0 there is no pulse, and it is E0 cos(omega t). Time is counted in whole steps, to keep its precision.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

from mdlite.formula import Number, Value, cos, exp, minimum, parameter, to_float
from mdlite.physics.annealing import phase_at


def field_strength(field: Sequence[float], start_time: float, time_step: float, step: Sequence[Value]) -> Number:
    """At the step with these low and high words. `field` is E0, omega (1/ps), t0 (ps) and sigma (ps)."""
    amplitude, omega, peak_time, sigma = map(float, field)
    strength, peak_time = parameter(amplitude), peak_time if sigma > 0 else 0.0
    if omega:
        frequency = Fraction(omega / (2 * math.pi))
        turns = phase_at(step, frequency * Fraction(start_time - peak_time), frequency * Fraction(time_step))
        strength = strength * cos(2 * math.pi * turns)
    if sigma > 0:
        widths = _steps_since(step, (peak_time - start_time) / time_step) * parameter(time_step / sigma)
        strength = strength * exp(-minimum(widths * widths / 2, 50.0))  # less would only make slow denormal numbers
    return strength


def _steps_since(step: Sequence[Value], origin: float) -> Number:
    """The step less `origin`, subtracted in parts that a float holds exactly."""
    (low, high), (coarse, fine) = step, divmod(origin, 2.0**16)
    return (to_float(high << 16 | low >> 16) - parameter(coarse)) * 2.0**16 + (to_float(low & 0xFFFF) - parameter(fine))
