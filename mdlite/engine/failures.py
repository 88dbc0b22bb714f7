"""Say in words why a run cannot go on."""

import numpy as np

from mdlite.backends.interface import Flag
from mdlite.engine.constraints import free_axes, water_triangles
from mdlite.engine.geometry import describe_atom
from mdlite.engine.watchdog import Alarm
from mdlite.errors import SimulationError
from mdlite.formula import Vector
from mdlite.physics.box import Box
from mdlite.settings import Settings
from mdlite.system import System

_REMEDY = "Atoms that are too close or too long a time step cause this: minimise the energy first, or shorten dt."


class Breakdown(SimulationError):
    """The physics failed, not the device: the run stands at its last good step."""


def explain(flags: int, step: int, good: System, failed: System, settings: Settings) -> Breakdown:
    """`good` is the system before the step that failed, and `failed` is as that step left it."""
    with np.errstate(all="ignore"):
        return Breakdown(_message(flags, step, failed, settings))


def _message(flags: int, step: int, system: System, settings: Settings) -> str:
    if flags >> Flag.NOT_FINITE & 1:
        assert system.velocities is not None
        atom = int(np.argmax(np.linalg.norm(system.velocities, axis=1)))  # the first NaN, if there is one
        return f"the system blew up at step {step}, first at atom {atom + 1} ({describe_atom(system, atom)}). {_REMEDY}"
    if flags >> Alarm.BROKEN_CONSTRAINT & 1:
        return (
            f"a constraint failed at step {step}: {worst_constraint(system, free_axes(system, settings))[1]}. "
            f"{_REMEDY} Tightly coupled constraints may need a higher lincs-order."
        )
    if flags >> Alarm.UNSTABLE_BOX & 1:
        return (
            f"the barostat blew up at step {step}: the pressure is too far from ref-p. "
            "Minimise the energy and equilibrate at constant volume first, or lengthen tau-p."
        )
    return (
        f"at step {step} the box shrank to less than twice the cut-off of {settings.coulomb_cutoff:g} nm. "
        "Use a larger system, or shorten rcoulomb and rvdw."
    )


def worst_constraint(system: System, free: np.ndarray) -> tuple[float, str]:
    """The largest relative error of a constrained distance that can change, and which that is."""
    waters = water_triangles(system.settles)
    pairs = np.concatenate([system.constraints.atoms, waters.atoms])
    lengths = np.concatenate([system.constraints.parameters, waters.parameters])[:, 0]
    if not len(pairs):
        return 0.0, ""
    box = Box.from_rows(*(Vector(*row) for row in system.box))
    distances = box.minimum_image(Vector(*(system.positions[pairs[:, 1]] - system.positions[pairs[:, 0]]).T)).length()
    errors = abs(distances / lengths - 1) * free[pairs].any(axis=(1, 2))
    worst = int(np.argmax(errors))
    first, second = pairs[worst]
    return float(errors[worst]), (
        f"atoms {first + 1} and {second + 1} ({describe_atom(system, first)} and {describe_atom(system, second)}) "
        f"are {distances[worst]:.4g} nm apart instead of {lengths[worst]:.4g}"
    )
