"""V = C12/r^12 - C6/r^6 with the modifiers of the GROMACS manual, and the correction for what they cut off."""

import math
from typing import NamedTuple

import numpy as np

from mdlite.formula import Number, maximum, parameter, polynomial
from mdlite.physics.coulomb import Separation
from mdlite.settings import Settings
from mdlite.system import System


def potential(inverse_sixth: Number, c6: Number, c12: Number) -> Number:
    """The energy without a cut-off or a modifier."""
    return (c12 * inverse_sixth - c6) * inverse_sixth


class LennardJones:
    def __init__(self, settings: Settings) -> None:
        self.modifier, self.cutoff = settings.vdw_modifier, float(settings.vdw_cutoff)
        self.switch = float(settings.vdw_switch) if "switch" in self.modifier else self.cutoff

    def __call__(self, separation: Separation, six_c6: Number, twelve_c12: Number) -> tuple[Number, Number]:
        """|F|/r and the energy, within the cut-off."""
        distance, inverse_square, inverse_sixth = separation
        force = (twelve_c12 * inverse_sixth - six_c6) * (inverse_sixth * inverse_square)
        c6, c12 = six_c6 / 6, twelve_c12 / 12
        energy = potential(inverse_sixth, c6, c12)
        if self.modifier == "potential-shift":
            energy = energy + c6 * parameter(self.cutoff**-6) + c12 * parameter(-(self.cutoff**-12))
        elif "switch" in self.modifier:
            past, inverse = maximum(distance + parameter(-self.switch), 0.0), inverse_square * distance
            if self.modifier == "force-switch":
                a, b, shift = (
                    twelve_c12 * parameter(repulsion) + six_c6 * parameter(-dispersion)
                    for repulsion, dispersion in zip(self._force_switch(12), self._force_switch(6))
                )
                force = force + (a + b * past) * (past * past * inverse)
                energy = energy - (a / 3 + b / 4 * past) * past**3 - shift
            else:
                rate = parameter(1 / (self.cutoff - self.switch))
                t = past * rate
                kept = 1 + t**3 * polynomial(t, [-10.0, 15.0, -6.0])
                force = force * kept + energy * (30 * rate) * (t - t * t) ** 2 * inverse
                energy = energy * kept
        return force, energy

    def shift(self, power: int) -> float:
        """How far the modifier lowers 1/r^power at short range."""
        if self.modifier == "force-switch":
            return power * self._force_switch(power)[2]
        return self.cutoff**-power if self.modifier == "potential-shift" else 0.0

    def _force_switch(self, power: int) -> tuple[float, float, float]:
        """For V = r^-power / power, the force gains A s^2 + B s^3 at s past the switch. Returns A, B and V's shift."""
        width, scale = self.cutoff - self.switch, self.cutoff ** -(power + 2)
        a = -((power + 4) * self.cutoff - (power + 1) * self.switch) * scale / width**2
        b = ((power + 3) * self.cutoff - (power + 1) * self.switch) * scale / width**3
        return a, b, self.cutoff**-power / power - a / 3 * width**3 - b / 4 * width**4


class DispersionCorrection(NamedTuple):
    """E = constant + energy_times_volume / V, and P = pressure_times_volume_squared / V^2 in kJ/mol/nm^3."""

    constant: float = 0.0
    energy_times_volume: float = 0.0
    pressure_times_volume_squared: float = 0.0


def dispersion_correction(system: System, settings: Settings) -> DispersionCorrection:
    """For a uniform fluid, the part of -<C6>/r^6, and perhaps <C12>/r^12, that cut-off and modifier leave out."""
    if settings.dispersion_correction == "no":
        return DispersionCorrection()
    c6 = system.c6
    if settings.vdw == "pme":  # only what its mesh gets wrong is left
        c6 = c6 - np.sqrt(abs(np.outer(c6.diagonal(), c6.diagonal())))
    correction = _missing(system, settings, -c6, 6)
    if settings.corrects_repulsion:
        correction = correction + _missing(system, settings, system.c12, 12)
    return DispersionCorrection(*correction.tolist())


def _missing(system: System, settings: Settings, coefficients: np.ndarray, power: int) -> np.ndarray:
    """The correction's three numbers for the potential `coefficients` / r^power."""
    atoms, counts = len(system), np.bincount(system.atom_types, minlength=len(system.c6))
    pairs = atoms * (atoms - 1) / 2 - len(system.exclusions)
    excluded = coefficients[tuple(system.atom_types[system.exclusions.T])].sum()
    mean = ((counts @ coefficients @ counts - counts @ coefficients.diagonal()) / 2 - excluded) / pairs if pairs else 0

    form = LennardJones(settings)
    nodes, weights = np.polynomial.legendre.leggauss(24)
    r = form.switch + (form.cutoff - form.switch) * (nodes + 1) / 2
    shells = 4 * math.pi * r**2 * weights * (form.cutoff - form.switch) / 2
    force, energy = form(Separation.of(r * r), *((-6.0, 0.0) if power == 6 else (0.0, 12.0)))
    inner = form.shift(power)  # what is missing of 1/r^power below the switch
    tail = 4 * math.pi / (power - 3) / form.cutoff ** (power - 3)
    missing_energy = 4 * math.pi / 3 * form.switch**3 * inner + shells @ (r**-power - energy) + tail
    missing_virial = shells @ (power * r**-power - force * r**2) + power * tail
    with_pressure = settings.dispersion_correction == "energy-and-pressure"
    return mean * np.array(
        [-atoms / 2 * inner, atoms**2 / 2 * missing_energy, with_pressure * atoms**2 / 6 * missing_virial]
    )
