"""Minimise, and then let the solvent settle about the restrained solute."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from mdlite.minimization import minimize
from mdlite.openmm.bonded import joined
from mdlite.openmm.preparation.report import Report
from mdlite.openmm.values import interactions
from mdlite.settings import Settings
from mdlite.simulation import Simulation
from mdlite.system import System

STIFFNESS = 1000.0  # kJ/mol/nm^2
FORCE_TOLERANCE, MINIMIZER_STEPS = 500.0, 1000  # kJ/mol/nm
SAME_PLACE = 1e-4  # nm
STEPS_AT_ONCE = 100


def restrained(system: System, observed: np.ndarray, report: Report) -> System:
    """Restrain the atoms that lie at the `observed` positions. What was built stays free."""
    atoms = np.flatnonzero((KDTree(observed).query(system.positions)[0] < SAME_PLACE) & (system.masses > 0))
    report.say("Restraints", f"{STIFFNESS:g} kJ/mol/nm² on the file's {len(atoms):,} heavy atoms, until production")
    points = system.positions[atoms]
    held = interactions(atoms[:, None], *points.T, *(points @ np.linalg.inv(system.box)).T, *[STIFFNESS] * 3)
    return replace(system, terms=joined([*system.terms.items(), ("position_restraint", held)]))


def minimized(system: System, settings: Settings, engine: dict[str, Any], report: Report) -> System:
    def watch(step: int, row: dict[str, float]) -> None:
        report.stage("Minimising", 0.1 + 0.15 * step / MINIMIZER_STEPS)

    watch(0, {})
    settings = replace(settings, steps=MINIMIZER_STEPS, force_tolerance=FORCE_TOLERANCE)
    minimum = minimize(system, settings, reporter=watch, **engine)
    text = f"{len(system):,} particles in {minimum.steps:,} steps, to a largest force of {minimum.largest_force:.0f}"
    report.say("Minimised", f"{text} kJ/mol/nm")
    return minimum.system


def equilibrated(
    system: System, settings: Settings, length: float, seed: int, engine: dict[str, Any], report: Report
) -> System:
    """For `length` ps at constant pressure, with a barostat that acts faster than in production."""
    report.stage("Equilibrating", 0.3)
    settings = replace(settings, barostat_time_constant=1.0, restraint_scaling="com")
    settings = replace(settings, steps=math.ceil(length / settings.time_step))
    simulation, rows = Simulation(system, settings, seed=seed, **engine), []
    simulation.add_reporter(lambda frame: rows.append(frame.energies), STEPS_AT_ONCE)
    steps = settings.steps
    while simulation.step < steps:
        simulation.run(min(STEPS_AT_ONCE, steps - simulation.step))
        report.stage("Equilibrating", 0.3 + 0.7 * simulation.step / steps)
    temperature, density = (
        np.mean([row[name] for row in rows[len(rows) // 2 :]]) for name in ("Temperature", "Density")
    )
    report.say("Equilibrated", f"{length:g} ps; in the second half, {temperature:.1f} K and {density:.0f} kg/m³")
    return simulation.system
