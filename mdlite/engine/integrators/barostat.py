"""Pressure coupling: from the pressure at one step to the growth of the box."""

from mdlite.backends.interface import VIRIAL_PAIRS
from mdlite.engine.constraints.selection import Constraints
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.total import Forces
from mdlite.engine.integrators.thermostat import MOST_BATHS, Thermostat, default_interval
from mdlite.engine.state import State
from mdlite.formula import Number, parameter
from mdlite.physics import barostats
from mdlite.physics.constants import BAR
from mdlite.physics.strain import six_components
from mdlite.settings import Settings

_RANDOM_USER = -1 - MOST_BATHS
# The components of the strain that change as one, by their places in VIRIAL_PAIRS.
_MODES: dict[str, list[tuple[int, ...]]] = {
    "isotropic": [(0, 1, 2)],
    "semi-isotropic": [(0, 1), (2,)],
    "anisotropic": [(component,) for component in range(len(VIRIAL_PAIRS))],
}


def coupling_interval(settings: Settings, constrained: bool) -> int:
    """GROMACS's nstpcouple."""
    couplings = 200 if settings.barostat == "parrinello-rahman" else 25
    usual = default_interval(settings.barostat_time_constant, settings.time_step, couplings)
    interval = settings.barostat_interval or usual
    # Restoring scaled constraints lowers the next step's pressure, and raises that of the step after by as much.
    # A barostat that saw only the rise would be driven on by its own motion.
    return 1 if interval == 2 and constrained else interval


class Barostat:
    """Without off-diagonal compressibilities it scales each axis, so a triclinic box stays as tilted as it was."""

    def __init__(
        self, settings: Settings, state: State, forces: Forces, thermostat: Thermostat, constraints: Constraints
    ) -> None:
        if settings.barostat == "c-rescale" and not thermostat.coupled:
            raise settings.error(
                "barostat", "C-rescale needs a temperature. Add a thermostat, or use another barostat."
            )
        self._settings, self._state, self._forces, self._thermostat = settings, state, forces, thermostat
        self.interval = coupling_interval(settings, constrained=len(constraints.waters) + len(constraints.bonds) > 0)
        self._pressure, self._compressibility = map(six_components, (settings.pressure, settings.compressibility))
        modes = _MODES[settings.barostat_shape]
        self._modes = {
            number: mode for number, mode in enumerate(modes) if mode[0] < 3 or self._compressibility[number]
        }
        self.kinetic_components = tuple(mode[0] for mode in self._modes.values() if len(mode) == 1)  # that it needs
        # Parrinello-Rahman's velocity.
        self._last_growth = state.declare("box_growth", len(modes), travels=True, thermal=True)

    def couple(self, sums: EnergySums) -> tuple[list[Number], Number]:
        """For the item that ends a step. Returns the growth of each component, and the work done on the atoms."""
        growths: list[Number] = [0.0] * len(VIRIAL_PAIRS)
        works = []
        for number, mode in self._modes.items():
            growth, work = self._couple(number, mode, sums)
            works.append(work)
            for component in mode:
                growths[component] = growth
        return growths, sum(works)

    def _kinetic(self, mode: tuple[int, ...]) -> Number:
        kinetic = self._thermostat.kinetic
        if len(mode) == 1:
            return kinetic.component_at_step(mode[0])
        return kinetic.at_step() if len(mode) == 3 else kinetic.at_step() - kinetic.component_at_step(2)

    def _couple(self, number: int, mode: tuple[int, ...], sums: EnergySums) -> tuple[Number, Number]:
        """The growth of the logarithm of these axes' lengths, or the shear, and the work that it does."""
        settings, volume, is_shear = self._settings, self._state.box().volume(), mode[0] >= 3
        # Energies, in kJ/mol, that are the volume times the sum of these components of the pressure.
        virial = sum(sums[component] for component in mode)
        if not is_shear:
            virial += parameter(float(len(mode) * self._forces.pressure_times_volume_squared)) / volume
        internal = virial + 2 * self._kinetic(mode)
        external = volume * parameter(len(mode) * self._pressure[mode[0]] / BAR)

        excess = (internal - external) / volume * (BAR / len(mode))
        # As in GROMACS, a shear takes the change of both off-diagonal elements.
        compressibility = self._compressibility[mode[0]] * (2 if is_shear else 1)
        share = self.interval * settings.time_step / settings.barostat_time_constant
        if settings.barostat == "berendsen":
            growth = barostats.berendsen(excess, compressibility, share)
            return growth, -growth * virial
        if settings.barostat == "c-rescale":
            temperature, random = self._thermostat.ensemble_temperature(), self._state.random(_RANDOM_USER - number)
            growth = barostats.c_rescale(
                excess, compressibility, share, temperature, volume, len(mode), random.normal()
            )
            return growth, -growth * internal
        last = self._last_growth[number]
        self._last_growth[number] = growth = barostats.parrinello_rahman(excess, compressibility, share, last)
        # Minus the changes of the reference pressure's energy and of the box's kinetic energy.
        return growth, -growth * external - (last + growth) / 2 * (internal - external)
