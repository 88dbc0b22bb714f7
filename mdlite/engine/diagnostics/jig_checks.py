"""Whether jigs suit their system, and whether new settings suit a running simulation."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from mdlite.errors import InputError
from mdlite.jigs import KINDS, Anchor, Jig, Motor, Spring
from mdlite.physics.centers import center
from mdlite.pulling import PullGroup
from mdlite.system import System


def center_of_mass(system: System, atoms: np.ndarray) -> np.ndarray:
    return np.average(system.positions[atoms], axis=0, weights=system.masses[atoms])


def checked_jigs(system: System) -> tuple[Jig, ...]:
    """The system's jigs, once checked. A spring with no far end gets the point where its atoms start."""
    jigs = _as_tuple(system.jigs)
    for jig in jigs:
        for atoms in [jig.atoms, jig.other] if isinstance(jig, Spring) and jig.other is not None else [jig.atoms]:
            if atoms[-1] >= len(system):
                raise jig.error(f"there is no atom {atoms[-1]}. Use indices from 0 to {len(system) - 1}.")
            if not isinstance(jig, Anchor) and not system.masses[atoms].any():
                raise jig.error("its atoms have no mass. Select atoms that are not virtual sites.")
    names = list(motor_names(jigs).values())
    if len(set(names)) < len(names):
        raise InputError(f"two motors share a name: {', '.join(names)}. Give each its own.")
    return tuple(_with_point(jig, system) for jig in jigs)


def motor_names(jigs: tuple[Jig, ...]) -> dict[int, str]:
    """The motors' names, by their indices among the jigs."""
    motors = [(place, jig) for place, jig in enumerate(jigs) if isinstance(jig, Motor)]
    return {place: motor.name or f"Motor {number}" for number, (place, motor) in enumerate(motors, 1)}


def adjusted_jigs(current: tuple[Jig, ...], wanted: Iterable[Jig]) -> tuple[Jig, ...]:
    """The current jigs with the settings of the wanted ones. Progress is not a setting."""
    wanted, adjusted = _as_tuple(wanted), []
    if [*map(type, wanted)] != [*map(type, current)]:
        raise InputError("a simulation keeps its kinds of jigs and their order. Make a new Simulation to change them.")
    for old, new in zip(current, wanted):
        for name in sorted(old.differences(new) - {*old.adjustable, *old.progress}):
            raise old.error(f"'{name}' cannot change within a simulation. Make a new Simulation from its system.")
        names = set(old.adjustable) - ({"point"} if _lacks_far_end(new) else set())
        adjusted.append(replace(old, **{name: getattr(new, name) for name in names}))
    return tuple(adjusted)


def _as_tuple(jigs: Iterable[Jig]) -> tuple[Jig, ...]:
    listed = tuple(jigs) if isinstance(jigs, Iterable) else (jigs,)
    for jig in listed:
        if type(jig) not in KINDS.values():
            raise InputError(f"a {type(jig).__name__} is not a jig. Use {', '.join(KINDS)}.")
    return listed


def _lacks_far_end(jig: Jig) -> bool:
    return isinstance(jig, Spring) and jig.point is None and jig.other is None


def _with_point(jig: Jig, system: System) -> Jig:
    if not (isinstance(jig, Spring) and _lacks_far_end(jig)):
        return jig
    if jig.nearest_image:
        return replace(jig, point=center(system, PullGroup(tuple(jig.atoms))))
    return replace(jig, point=center_of_mass(system, jig.atoms))
