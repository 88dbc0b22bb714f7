"""Short-range electrostatics between unit charges, without Coulomb's constant. Forces are |F|/r."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mdlite.formula import Number, parameter, select, sqrt
from mdlite.physics.rational import fit
from mdlite.settings import Settings

_erf = np.vectorize(math.erf)


class Separation(NamedTuple):
    """What Lennard-Jones reuses. The inverse powers are 0 for an excluded pair."""

    distance: Number
    inverse_square: Number
    inverse_sixth: Number

    @classmethod
    def of(cls, squared: Number, included: Number = True) -> "Separation":
        inverse_square = select(included, 1 / squared, 0.0)
        return cls(sqrt(squared), inverse_square, inverse_square**3)


class Pair(NamedTuple):
    force: Number
    energy: Number
    separation: Separation


class ReactionField:
    """V = 1/r + k r^2 - c. An excluded pair loses only the 1/r, or without `exclusions` all of it."""

    def __init__(
        self, cutoff: float, epsilon_r: float, epsilon_rf: float, shifted: bool, exclusions: bool = True
    ) -> None:
        ratio = epsilon_r / epsilon_rf if epsilon_rf and math.isfinite(epsilon_r) else 0.0
        self.k = (1 - ratio) / ((2 + ratio) * cutoff**3)
        self.c = 1 / cutoff + self.k * cutoff**2 if shifted else 0.0
        self.self_energy, self._exclusions = -self.c / 2 if exclusions else 0.0, exclusions

    def __call__(self, squared: Number, included: Number) -> Pair:
        inverse = select(included, 1 / sqrt(squared), 0.0)
        inverse_square = inverse * inverse
        inverse_cube = inverse_square * inverse
        energy = inverse + parameter(self.k) * squared + parameter(-self.c)
        separation = Separation(squared * inverse, inverse_square, inverse_cube * inverse_cube)
        force = inverse_cube + parameter(-2 * self.k)
        if not self._exclusions:
            force, energy = select(included, force, 0.0), select(included, energy, 0.0)
        return Pair(force, energy, separation)


class Ewald:
    """V = 1/r - erf(beta r)/r - shift. An excluded pair keeps only the erf, which cancels its share of the mesh."""

    def __init__(self, cutoff: float, tolerance: float, shifted: bool) -> None:
        low, high = 0.0, 10.0
        for _ in range(60):  # erfc(beta cutoff) = tolerance
            middle = (low + high) / 2
            low, high = (middle, high) if math.erfc(middle) > tolerance else (low, middle)
        self.beta = beta = low / cutoff
        self.shift = math.erfc(low) / cutoff if shifted else 0.0
        self.self_energy = -beta / math.sqrt(math.pi)

        def energy(squared: np.ndarray) -> np.ndarray:
            return -_erf(beta * np.sqrt(squared)) / np.sqrt(squared)

        def force(squared: np.ndarray) -> np.ndarray:
            return (energy(squared) + 2 * beta / math.sqrt(math.pi) * np.exp(-(beta**2) * squared)) / squared

        self._energy = fit(energy, cutoff**2, 0, 3e-8 * beta)
        self._force = fit(force, cutoff**2, 0.5, 6e-7 * beta**2)

    def __call__(self, squared: Number, included: Number) -> Pair:
        # 1/r^3 + P/Q = (Q + P r^3) / (Q r^3) takes one square root and one division.
        above, below = self._force.parts(squared)
        distance = sqrt(squared)
        cube, direct = select(included, squared * distance, 1.0), select(included, below, 0.0)
        inverse = 1 / (below * cube)
        inverse_cube = direct * inverse
        energy_above, energy_below = self._energy.parts(squared)
        energy = inverse_cube * squared + energy_above / energy_below + select(included, parameter(-self.shift), 0.0)
        return Pair(
            (above * cube + direct) * inverse, energy, Separation(distance, inverse_cube * distance, inverse_cube**2)
        )


_fitted_ewald = lru_cache(Ewald)  # several parts of a run ask for it, and its fits take milliseconds


def short_range(settings: Settings) -> Ewald | ReactionField:
    if settings.coulomb == "pme":
        return _fitted_ewald(
            float(settings.coulomb_cutoff), float(settings.ewald_tolerance), bool(settings.coulomb_shift)
        )
    dielectrics, exclusions = (settings.epsilon_r, settings.epsilon_rf), settings.reaction_field_exclusions
    return ReactionField(settings.coulomb_cutoff, *dielectrics, settings.coulomb_shift, exclusions)
