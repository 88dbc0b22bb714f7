"""What differs between replicas that exchange: the temperature, or the Hamiltonian.

Sugita and Okamoto, Chem. Phys. Lett. 314, 141 (1999); Sugita, Kitao and Okamoto, J. Chem. Phys. 113, 6042 (2000).
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from mdlite.engine.reporting import Frame
from mdlite.engine.stepping.replica import ReplicaSpecification
from mdlite.ensemble.exchange import WITHOUT, Energies, Ladder
from mdlite.ensemble.specifications import Group
from mdlite.errors import InputError
from mdlite.physics.constants import BAR, BOLTZMANN
from mdlite.physics.pull import pull_energy
from mdlite.physics.strain import six_components
from mdlite.settings import Settings


class TemperatureLadder(Ladder):
    rungs = "temperatures"

    def __init__(
        self, specifications: Sequence[ReplicaSpecification], groups: list[Group], temperatures: list[float], every: int
    ) -> None:
        if len(temperatures) < 2 or temperatures != sorted(temperatures):
            raise InputError(
                f"replica exchange needs two or more temperatures, from low to high. Give those, {WITHOUT}"
            )
        super().__init__(specifications, groups, [f"{kelvin:.12g} K" for kelvin in temperatures], every)
        settings = specifications[0].settings
        if any((own.lambda_state, own.pull) != (settings.lambda_state, settings.pull) for _, own, *_ in specifications):
            raise InputError(f"temperatures exchange within one lambda state and one umbrella. Use one, {WITHOUT}")
        self._temperatures, self._pressure = np.array(temperatures), _pressure(settings)
        self._dispersion_acts = settings.dispersion_correction != "energy"  # else it is only reported

    def _log_acceptances(self, energies: Sequence[Energies]) -> np.ndarray:
        return np.diff(1 / (BOLTZMANN * self._temperatures)) * np.diff([*map(self._enthalpy, energies)])

    def _enthalpy(self, energies: Energies) -> float:
        only_reported = 0.0 if self._dispersion_acts else energies["Disper. corr."]
        return energies["Potential"] - only_reported + self._pressure * energies["Volume"] / BAR

    def effect_of_move(self, source: int, target: int, energies: Energies) -> tuple[float, float]:
        ratio = self._temperatures[target] / self._temperatures[source]
        return math.sqrt(ratio), (ratio - 1) * energies["Kinetic En."]


def _pressure(settings: Settings) -> float:
    """In bar; 0 at constant volume."""
    if settings.barostat == "no":
        return 0.0
    pressure, compressibility = six_components(settings.pressure), six_components(settings.compressibility)
    axes = range(1 if settings.barostat_shape == "isotropic" else 3)
    acting = {pressure[axis] for axis in axes if compressibility[axis]}
    if len(acting) > 1 or any(stress and own for stress, own in zip(pressure[3:], compressibility[3:])):
        raise settings.error("pressure", "replica exchange needs one pressure. Use the same along all axes.")
    return max(acting, default=0.0)


class WindowLadder(Ladder):
    """Of lambda states or umbrellas. They share the temperature and the pressure, so PV cancels."""

    rungs = "windows"

    def __init__(
        self, specifications: Sequence[ReplicaSpecification], groups: list[Group], names: list[str], every: int
    ) -> None:
        if len(names) < 2:
            raise InputError(f"replica exchange needs two or more windows. Give those, {WITHOUT}")
        super().__init__(specifications, groups, names, every)
        if (state_b := specifications[0].system.state_b) and state_b.constraints:
            raise InputError(f"windows whose constraints differ in length cannot exchange. Use bonds there, {WITHOUT}")
        self._settings = [specification.settings for specification in specifications]
        kelvins = {each.coupled_temperature for each in self._settings}
        if len(kelvins) > 1 or not (kelvin := kelvins.pop()):
            cause = "windows exchange at one temperature, which sd or a thermostat must hold in every group."
            raise self._settings[0].error("baths", f"{cause} Give them that, without annealing, {WITHOUT}")
        self._kt = BOLTZMANN * kelvin

    def measure(self, number: int, frame: Frame) -> Energies:
        """With the energy that the configuration would gain in each neighbour."""
        neighbors = {"down": number - 1, "up": number + 1}
        own, among = self._settings[number], range(len(self._settings))
        return frame.energies | {
            way: _energy_change(frame, own, self._settings[n]) for way, n in neighbors.items() if n in among
        }

    def _log_acceptances(self, energies: Sequence[Energies]) -> np.ndarray:
        return np.array([-(low["up"] + high["down"]) / self._kt for low, high in pairwise(energies)])

    def effect_of_move(self, source: int, target: int, energies: Energies) -> tuple[float, float]:
        return 1.0, energies["up" if target > source else "down"]


def _energy_change(frame: Frame, own: Settings, other: Settings) -> float:
    """Of the frame's configuration, from its own window to the other, in kJ/mol."""
    gain = frame.series["foreign"][other.lambda_state] if other.lambda_state != own.lambda_state else 0.0
    for ours, theirs, value in zip(own.pull, other.pull, frame.series.get("pull", ())):
        gain += pull_energy(theirs, value) - pull_energy(ours, value)
    return float(gain)
