"""Bring a run to its first step: constrain the starting state, and draw velocities if they are wanted."""

import numpy as np

from mdlite.engine.failures import worst_constraint
from mdlite.engine.stepper import Stepper
from mdlite.errors import InputError
from mdlite.physics.constants import BOLTZMANN
from mdlite.physics.lincs import BROKEN
from mdlite.settings import Settings
from mdlite.system import System

ROUNDS = 4  # of constraining the start, which may be much further off than a step leaves it


def draws_velocities(system: System, settings: Settings) -> bool:
    return system.velocities is None if settings.draw_velocities is None else settings.draw_velocities


def checked_velocities(velocities: np.ndarray, atoms: int) -> np.ndarray:
    velocities = np.asarray(velocities, float)
    if velocities.shape != (atoms, 3) or not np.isfinite(velocities).all():
        raise InputError(f"velocities must be {atoms} x 3 finite numbers.")
    return velocities


def _constrain_positions(stepper: Stepper) -> None:
    stepper.executor.run(stepper.plan.constrain_positions * ROUNDS + stepper.plan.forces.place_sites)
    error, description = worst_constraint(stepper.current_system(), stepper.plan.constraints.free)
    if not error <= BROKEN:
        raise InputError(
            f"the starting positions cannot be constrained: {description}. "
            "Check the coordinates, and that the constraints do not contradict each other or the frozen groups."
        )


def start(stepper: Stepper, settings: Settings, seed: int) -> None:
    system, plan = stepper.system, stepper.plan
    draws = draws_velocities(system, settings)
    if draws or not settings.continuation:
        _constrain_positions(stepper)
    if not draws:
        given = np.zeros((len(system), 3)) if system.velocities is None else system.velocities
        stepper.set_velocities(checked_velocities(given, len(system)), constrain=not settings.continuation)
        return

    random = np.random.default_rng(seed if settings.draw_seed is None else settings.draw_seed)
    masses, thermal = system.masses[:, None], BOLTZMANN * settings.draw_temperature
    drawn = random.standard_normal((len(system), 3)) * np.sqrt(thermal / np.where(masses > 0, masses, np.inf))
    stepper.set_velocities(drawn, constrain=True)
    velocities = plan.state.read_velocities(stepper.executor)
    if plan.coupling.removes_drift:
        velocities -= (masses * velocities).sum(axis=0) * plan.coupling.inverse_total_mass * plan.constraints.free
    twice_kinetic = (masses * velocities**2).sum()
    scale = np.sqrt(plan.coupling.freedom * thermal / twice_kinetic) if thermal else 0.0
    stepper.set_velocities(velocities * scale, constrain=True)
