"""A system's two alchemical states, and the states between them, on the host."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdlite.formula import Number
from mdlite.settings import Settings
from mdlite.system import Interactions, StateB, System


class LambdaVector(NamedTuple):
    """In the order of `lambdas.COMPONENTS`."""

    fep: Number
    mass: Number
    coul: Number
    vdw: Number
    bonded: Number
    restraint: Number


def state_b_of(system: System, settings: Settings) -> StateB | None:
    return system.state_b if settings.free_energy else None


def in_state_b(system: System) -> System:
    """The system with state B's masses, charges, atom types and constraints. Its terms are still state A's."""
    if not (b := system.state_b):
        return system
    changed = {name: getattr(system, name).copy() for name in ("masses", "charges", "atom_types")}
    for name, values in changed.items():
        values[b.atoms] = getattr(b, name)
    lengths = system.constraints.parameters.copy()
    if b.constraints:
        lengths[b.constraints.rows] = b.constraints.parameters
    return replace(system, **changed, constraints=Interactions(system.constraints.atoms, lengths), state_b=None)


def at_step(system: System, settings: Settings, step: int) -> System:
    """The system with the masses, charges and constraints that a run has at this step."""
    if not (settings.free_energy and system.state_b):
        return system
    b, lambdas = in_state_b(system), LambdaVector(*settings.free_energy.lambdas(settings.lambda_state, step))
    lengths = between(system.constraints.parameters, b.constraints.parameters, lambdas.bonded)
    return replace(
        system,
        masses=between(system.masses, b.masses, lambdas.mass),
        charges=between(system.charges, b.charges, lambdas.coul),
        constraints=Interactions(system.constraints.atoms, lengths),
        state_b=None,
    )


def mass_changes(system: System, settings: Settings) -> np.ndarray:
    """(N,) u, from state A to state B."""
    return (in_state_b(system) if settings.free_energy else system).masses - system.masses


def changes_motion(system: System, settings: Settings) -> bool:
    """Whether masses or constraints depend on lambda, so that part of dH/dlambda arises only in a time step."""
    b = state_b_of(system, settings)
    return bool(b and (b.constraints or mass_changes(system, settings).any()))


def between(a: Number, b: Number, share: Number) -> Number:
    return a + (b - a) * share
