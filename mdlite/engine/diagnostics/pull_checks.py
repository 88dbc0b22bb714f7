"""Refuse pull coordinates that cannot be computed, and say why a run's pulling has failed."""

import math

import numpy as np

from mdlite.formula import Vector
from mdlite.physics.box import Box
from mdlite.physics.centers import pull_value, started, vectors
from mdlite.physics.pull import counted_axes, too_long
from mdlite.pulling import Measure, PullCoordinate
from mdlite.settings import Settings
from mdlite.system import System


def check_pull(system: System, settings: Settings) -> None:
    """Refuse what grompp and the first step of mdrun refuse."""
    box, time = Box.of(system.box), settings.start_time + settings.first_step * settings.time_step
    for number, coordinate in enumerate(started(system, settings)):
        lowest, highest = coordinate.limits
        if not (coordinate.rate or coordinate.kind == "constant-force" or lowest <= coordinate.reference <= highest):
            raise settings.error("pull", explain_fault(number, coordinate, too_far=False))
        if not math.isfinite(pull_value(system, settings, coordinate)):
            raise settings.error("pull", f"pull coordinate {number + 1} has no finite value at these positions.")
        if isinstance(measure := coordinate.variable, Measure) and system.box.any():
            found = vectors(system, measure, settings.has_walls, coordinate.reference_at(time))
            if any(too_long(measure, found, box, settings.has_walls)):
                raise settings.error("pull", explain_fault(number, coordinate, too_far=True))


def is_out_of_reach(system: System, settings: Settings, coordinate: PullCoordinate) -> bool:
    """Whether a vector as long as the reference is too long for the box."""
    measure = coordinate.variable
    if not (isinstance(measure, Measure) and measure.geometry in ("distance", "direction", "cylinder")):
        return False
    along = measure.vector if any(measure.vector) else np.eye(3)[counted_axes(measure)[0]]
    vector = Vector(*along) * coordinate.reference
    return bool(system.box.any() and any(too_long(measure, [vector], Box.of(system.box), settings.has_walls)))


def explain_fault(number: int, coordinate: PullCoordinate, too_far: bool) -> str:
    if too_far:
        return (
            f"the groups of pull coordinate {number + 1} are over 0.49 of the box apart, where another periodic image "
            "takes over. Use a larger box, or the geometry direction-periodic."
        )
    allowed = "below 0 nm" if coordinate.geometry == "distance" else "outside 0 to 180 degrees"
    return f"the reference of pull coordinate {number + 1} is {allowed}. Change its init, its rate or its geometry."
