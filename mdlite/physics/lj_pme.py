"""PME for dispersion, with geometric combination on the grid (Essmann et al., J. Chem. Phys. 103, 8577, 1995).

The grid holds -C6 (1 - g(beta r)) / r^6 for all pairs, where g(x) = exp(-x^2) (1 + x^2 + x^4 / 2) and C6 is the
geometric mean of the two atoms' own. Within the cut-off, the pair loops take that away again and add the true
potential, so that only the pairs beyond it see the geometric mean (Wennberg et al., J. Chem. Theory Comput. 11, 5737).
"""

import math

import numpy as np

from mdlite.formula import Number, Vector, exp, minimum, parameter, select, sqrt
from mdlite.physics.box import Box
from mdlite.physics.rational import Rational, fit
from mdlite.settings import Settings
from mdlite.system import System

LARGEST_B = 6.0  # of pi |m| / beta; a wave beyond it is left out


def own_c6(system: System) -> np.ndarray:
    return system.c6.diagonal()[system.atom_types]


def _tail(x: np.ndarray, first: int) -> np.ndarray:
    """exp(-x) times the series of exp(x) from its `first` term on, over x^first. It has no cancellation near 0."""
    return np.exp(-x) * sum(x**n / float(math.factorial(first + n)) for n in range(100))


def _at(rational: Rational, x: Number) -> Number:
    above, below = rational.parts(x)
    return above / below


class DispersionEwald:
    """The real-space and the reciprocal parts, for a unit C6."""

    energy_name = "LJ recip."

    def __init__(self, settings: Settings) -> None:
        cutoff, low, high = float(settings.vdw_cutoff), 0.0, 40.0
        for _ in range(60):  # g(beta cutoff) = the tolerance
            x = (low + high) / 2
            low, high = (x, high) if math.exp(-x) * (1 + x + x * x / 2) > settings.ewald_tolerance_lj else (low, x)
        self.beta = beta = math.sqrt(low) / cutoff
        self.self_energy = beta**6 / 12
        self._shift = (settings.ewald_tolerance_lj - 1) / cutoff**6 if settings.vdw_modifier != "none" else 0.0
        self._energy = fit(lambda squared: beta**6 * _tail(beta**2 * squared, 3), cutoff**2, 1, 2e-8 * beta**4)
        self._force = fit(lambda squared: 6 * beta**8 * _tail(beta**2 * squared, 4), cutoff**2, 1, 1e-7 * beta**6)

        # The transform is exp(-b^2) h(b) / 3, with h = 1 - 2 b^2 p and p = 1 - sqrt(pi) b exp(b^2) erfc(b).
        p = np.vectorize(lambda b: 1 - math.sqrt(math.pi) * b * math.exp(b * b) * math.erfc(b))
        self._h = fit(lambda b: 1 - 2 * b * b * p(b), LARGEST_B, 0, 3e-8)
        self._p_over_h = fit(lambda b: p(b) / (1 - 2 * b * b * p(b)), LARGEST_B, 0, 1e-7)

    def real_space(self, squared: Number, included: Number) -> tuple[Number, Number]:
        """|F|/r and the energy that cancel the grid's, also for an excluded pair."""
        return _at(self._force, squared), _at(self._energy, squared) + select(included, parameter(self._shift), 0.0)

    def influence(self, wave: Vector, correction: Number, box: Box) -> Number:
        b = self._b(wave)
        scale = parameter(-(math.pi**1.5) * self.beta**3 / 3) / box.volume()
        return select(b < LARGEST_B, scale * exp(-b * b) * _at(self._h, b) * correction, 0.0)

    def virial_factor(self, wave: Vector) -> Number:
        return parameter(6 * (math.pi / self.beta) ** 2) * _at(self._p_over_h, self._b(wave))

    def _b(self, wave: Vector) -> Number:
        return minimum(sqrt(wave.dot(wave)) * parameter(math.pi / self.beta), LARGEST_B)
