"""The forces with which OpenMM holds a temperature or a pressure, as settings."""

from typing import Any

import openmm
from openmm import unit

from mdlite.openmm.values import plain, refusal
from mdlite.settings import Bath, Settings

KINDS = "CMMotionRemover", "AndersenThermostat", "MonteCarloBarostat", "MonteCarloMembraneBarostat"


def coupling_settings(force: Any) -> dict[str, Any]:
    """V-rescale and C-rescale stand in for them, and sample the same ensembles."""
    if isinstance(force, openmm.CMMotionRemover):
        return {"drift_removal_interval": Settings.drift_removal_interval}
    temperature = plain(force.getDefaultTemperature())
    settings: dict[str, Any] = {"baths": (Bath(temperature=temperature),), "draw_temperature": temperature}
    if isinstance(force, openmm.AndersenThermostat) or force.getFrequency() == 0:
        return settings
    pressure = force.getDefaultPressure().value_in_unit(unit.bar)
    settings |= {"barostat": "c-rescale", "pressure": (pressure, pressure)}
    if isinstance(force, openmm.MonteCarloMembraneBarostat):
        if force.getDefaultSurfaceTension()._value:
            raise refusal(force, "a surface tension is not supported.")
        if force.getXYMode() != force.XYIsotropic or force.getZMode() == force.ConstantVolume:
            raise refusal(force, "only XYIsotropic is supported, with ZFree or ZFixed.")
        across, along = Settings.compressibility
        settings["barostat_shape"] = "semi-isotropic"
        settings["compressibility"] = across, along if force.getZMode() == force.ZFree else 0.0
    return settings
