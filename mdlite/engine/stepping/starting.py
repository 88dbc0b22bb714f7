"""Bring a run to its first step: constrain the starting state, and draw velocities if they are wanted."""

import numpy as np

from mdlite.engine.diagnostics.failures import worst_constraint
from mdlite.engine.step import DynamicsPlan
from mdlite.engine.stepping.replica import Replica
from mdlite.engine.stepping.stepper import Stepper
from mdlite.errors import InputError
from mdlite.physics.constants import BOLTZMANN
from mdlite.physics.lincs import BROKEN
from mdlite.settings import Settings
from mdlite.system import System

ROUNDS = 4  # of constraining the start, which may be much further off than a step leaves it


def check_dynamics(settings: Settings) -> None:
    if settings.dynamics_refusals:
        raise InputError("\n".join(settings.dynamics_refusals))
    if settings.integrator not in ("md", "sd"):
        remedy = "Run `mdlite minimize`, or use md or sd for dynamics."
        raise settings.error("integrator", f"{settings.integrator} minimises the energy. {remedy}")


def draws_velocities(system: System, settings: Settings) -> bool:
    return system.velocities is None if settings.draw_velocities is None else settings.draw_velocities


def checked_velocities(velocities: np.ndarray, atoms: int) -> np.ndarray:
    velocities = np.asarray(velocities, float)
    if velocities.shape != (atoms, 3) or not np.isfinite(velocities).all():
        raise InputError(f"velocities must be {atoms} x 3 finite numbers.")
    return velocities


def _constrain_positions(stepper: Stepper) -> None:
    stepper.executor.run(stepper.plan.constrain_positions * ROUNDS + stepper.plan.forces.place_sites)
    for replica, system in zip(stepper.replicas, stepper.current_systems()):
        error, description = worst_constraint(system, stepper.plan.constraints.free)
        if not error <= BROKEN:
            raise InputError(
                f"the starting positions{f' of {replica.name}' * bool(replica.name)} cannot be constrained: "
                f"{description}. Check the coordinates, and that the constraints do not contradict each other or the "
                "frozen groups."
            )


def start(stepper: Stepper, settings: Settings) -> None:
    replicas, draws = stepper.replicas, draws_velocities(stepper.system, settings)
    if draws or not settings.continuation:
        _constrain_positions(stepper)
    if not draws:
        stepper.set_velocities(*(_given(each.system) for each in replicas), constrain=not settings.continuation)
        return
    stepper.set_velocities(*map(_drawn, replicas), constrain=True)
    stepper.set_velocities(*(_at_temperature(each, stepper.plan) for each in replicas), constrain=True)


def _given(system: System) -> np.ndarray:
    return checked_velocities(
        np.zeros((len(system), 3)) if system.velocities is None else system.velocities, len(system)
    )


def _drawn(replica: Replica) -> np.ndarray:
    settings, masses = replica.settings, replica.system.masses[:, None]
    random = np.random.default_rng(replica.seed if settings.draw_seed is None else settings.draw_seed)
    spread = np.sqrt(BOLTZMANN * settings.draw_temperature / np.where(masses > 0, masses, np.inf))
    return random.standard_normal((len(masses), 3)) * spread


def _at_temperature(replica: Replica, plan: DynamicsPlan) -> np.ndarray:
    """Its constrained velocities without their drift, and with exactly the kinetic energy that was asked for."""
    masses, thermal = replica.system.masses[:, None], BOLTZMANN * replica.settings.draw_temperature
    velocities = plan.state.read_velocities(replica.executor)
    if plan.coupling.removes_drift:
        velocities -= (masses * velocities).sum(axis=0) * plan.coupling.inverse_total_mass * plan.constraints.free
    twice_kinetic = (masses * velocities**2).sum()
    return velocities * (np.sqrt(plan.coupling.freedom * thermal / twice_kinetic) if thermal else 0.0)
