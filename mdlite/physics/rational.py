"""Near-minimax rational fits, which stand in for erf in the pair kernels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval, polyvander

from mdlite.formula import Number, parameter, polynomial

_DEGREES = (3, 4), (4, 4), (4, 5), (5, 5), (6, 6), (7, 7)


class Rational(NamedTuple):
    """Coefficients from the constant term up. The denominator's highest is 1, and is left out."""

    numerator: np.ndarray
    denominator: np.ndarray

    def parts(self, x: Number) -> tuple[Number, Number]:
        """Numerator and denominator, so that the caller can share the division."""
        above, below = ([parameter(c) for c in coefficients] for coefficients in self)
        return polynomial(x, above), polynomial(x, [*below, 1.0])


def fit(function: Callable[[np.ndarray], np.ndarray], end: float, weight_power: float, tolerance: float) -> Rational:
    """The cheapest fit on (0, end] whose error times x^weight_power is within `tolerance`, or else the best one."""
    t = np.sin(np.linspace(0.02, 1, 120) * np.pi / 2) ** 2
    values, weights, fits = function(t * end), (t * end) ** weight_power, []
    for above, below in _DEGREES:
        # Linearised least squares (Sanathanan and Koerner), reweighted toward equal ripple (Lawson).
        matrix = np.hstack([polyvander(t, above), -values[:, None] * polyvander(t, below)[:, 1:]])
        denominators, emphasis = np.ones_like(t), np.ones_like(t)
        for round_ in range(10):
            scale = weights / denominators * np.sqrt(emphasis)
            solution = np.linalg.lstsq(matrix * scale[:, None], values * scale, rcond=None)[0]
            numerator, denominator = solution[: above + 1], np.append(1, solution[above + 1 :])
            denominators = polyval(t, denominator)
            errors = abs(polyval(t, numerator) / denominators - values) * weights
            emphasis = emphasis * (errors / errors.mean() + 1e-6) if round_ > 2 else emphasis
        if denominators.min() > 0:  # no pole
            numerator, denominator = (c / end ** np.arange(len(c)) for c in (numerator, denominator))
            fits.append((errors.max(), Rational(numerator / denominator[-1], denominator[:-1] / denominator[-1])))
            if errors.max() <= tolerance:
                break
    return min(fits, key=lambda found: found[0])[1]
