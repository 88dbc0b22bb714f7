"""Bring a run to its first step: constrain the starting state, and draw velocities if they are wanted."""

from collections.abc import Sequence

import numpy as np

from mdlite.engine.diagnostics.failures import worst_constraint
from mdlite.engine.diagnostics.input_checks import GUESSED_PERIODS, is_as_built
from mdlite.engine.step import StepPlan
from mdlite.engine.stepping.replica import Replica
from mdlite.engine.stepping.stepper import Stepper
from mdlite.errors import InputError, warn
from mdlite.physics.constants import BOLTZMANN
from mdlite.physics.end_states import at_step
from mdlite.physics.lincs import BROKEN
from mdlite.settings import Settings
from mdlite.system import System

ROUNDS = 4  # of constraining the start, which may be much further off than a step leaves it


def check_dynamics(system: System, settings: Settings) -> None:
    if settings.dynamics_refusals:
        raise InputError("\n".join(settings.dynamics_refusals))
    if settings.integrator not in ("md", "md-vv", "sd"):
        remedy = "Run `mdlite minimize`, or use md or sd for dynamics."
        raise settings.error("integrator", f"{settings.integrator} minimises the energy. {remedy}")
    if settings.barostat == "no" and is_as_built(system, settings):
        warn(f"{GUESSED_PERIODS} Minimise first, which relaxes them.")


def draws_velocities(system: System, settings: Settings) -> bool:
    return system.velocities is None if settings.draw_velocities is None else settings.draw_velocities


def _constrain_positions(stepper: Stepper) -> None:
    stepper.constrain_positions(ROUNDS)
    for replica, system in zip(stepper.replicas, stepper.current_systems()):
        error, description = worst_constraint(
            at_step(system, replica.settings, stepper.step), stepper.plan.constraints.free
        )
        if not error <= BROKEN:
            raise InputError(
                f"the starting positions{f' of {replica.name}' if replica.name else ''} cannot be constrained: "
                f"{description}. Check the coordinates, and that the constraints do not contradict each other or the "
                "frozen groups."
            )


def start(stepper: Stepper, systems: Sequence[System] = ()) -> None:
    """`systems` have the replicas' velocities, if their own were left out to save memory."""
    replicas, settings = stepper.replicas, stepper.template.settings
    systems = systems or [each.system for each in replicas]
    draws = draws_velocities(systems[0], settings)
    if draws or not settings.continuation:
        _constrain_positions(stepper)
    if not draws:
        given = map(_given, replicas, systems)
        stepper.set_velocities(*given, constrain=not settings.continuation, continued=settings.continuation)
    else:
        stepper.set_velocities(*map(_drawn, replicas), constrain=True)
        stepper.set_velocities(*(_at_temperature(each, stepper.plan) for each in replicas), constrain=True)
    stepper.compile()


def _given(replica: Replica, system: System) -> np.ndarray:
    """As the State holds them: relative to the flow of a deforming box, in the frame where they have no momentum."""
    settings, plan = replica.settings, replica.plan
    if system.velocities is None:
        return np.zeros((len(system), 3))
    velocities = np.asarray(system.velocities, float)
    if any(settings.deformation):
        velocities = velocities if settings.add_flow else plan.with_flow(velocities, replica.executor, plan.state, -1)
        velocities = velocities - np.average(velocities, axis=0, weights=replica.masses)
    if plan.verlet and not settings.continuation:  # leap-frog's first kick removes it
        velocities = plan.center_of_mass.removed_from(system.positions, velocities)
    return velocities


def _drawn(replica: Replica) -> np.ndarray:
    settings, masses = replica.settings, replica.masses[:, None]
    random = np.random.default_rng(replica.seed if settings.draw_seed is None else settings.draw_seed)
    spread = np.sqrt(BOLTZMANN * settings.draw_temperature / np.where(masses > 0, masses, np.inf))
    return random.standard_normal((len(masses), 3)) * spread


def _at_temperature(replica: Replica, plan: StepPlan) -> np.ndarray:
    """Its constrained velocities without centre-of-mass motion, at exactly the temperature that was asked for."""
    masses, thermal = replica.masses[:, None], BOLTZMANN * replica.settings.draw_temperature
    velocities = plan.center_of_mass.removed_from(replica.system.positions, replica.velocities())
    twice_kinetic = (masses * velocities**2).sum()
    return velocities * (np.sqrt(plan.thermostat.freedom * thermal / twice_kinetic) if thermal else 0.0)
