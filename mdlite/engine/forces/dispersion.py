"""The correction for the dispersion beyond the cut-off. It depends on the volume alone, so it needs no launch."""

from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.interface import Force, ForceContext
from mdlite.physics.lennard_jones import dispersion_correction
from mdlite.physics.openmm_dispersion import openmm_dispersion_correction
from mdlite.plan import Launch
from mdlite.settings import Settings
from mdlite.system import System


class DispersionCorrection(Force):
    adds_forces_in_maps = False
    allows_any_origin = True

    @staticmethod
    def acts_on(system: System, settings: Settings) -> bool:
        return settings.dispersion_correction != "no"

    def __init__(self, context: ForceContext) -> None:
        settings = context.settings
        as_openmm = settings.dispersion_convention == "openmm" and settings.vdw != "pme"
        correction = openmm_dispersion_correction if as_openmm else dispersion_correction
        self._correction = correction(context.system, settings)
        self.pressure_times_volume_squared = self._correction.pressure_times_volume_squared

    def launches(self, sums: EnergySums | None) -> list[Launch]:
        return []

    def host_energies(self, volume: float) -> dict[str, float]:
        return {"Disper. corr.": self._correction.constant + self._correction.energy_times_volume / volume}
