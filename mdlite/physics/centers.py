"""Groups' centres and the variables that follow from them, on the host and in FP64."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdlite.errors import InputError
from mdlite.formula import Vector
from mdlite.physics.box import Box, is_skewed
from mdlite.physics.pull import (
    Image,
    cylinder_weight,
    measured,
    nearest_images,
    used_vector,
    variable_value,
)
from mdlite.pulling import Measure, PullCoordinate, PullGroup, Variable
from mdlite.settings import Settings
from mdlite.system import System


class Members(NamedTuple):
    atoms: np.ndarray
    shares: np.ndarray  # of the centre; they add up to 1
    reference_atom: int


def members(system: System, group: PullGroup) -> Members:
    """A group's atoms and their shares, once checked. A lone atom may be a virtual site."""
    if isinstance(group.atoms, str) and group.atoms not in system.groups:
        raise InputError(f"there is no group '{group.atoms}' to pull. Add its atoms to System.groups.")
    atoms = np.asarray(system.groups[group.atoms] if isinstance(group.atoms, str) else group.atoms)
    if not len(atoms):
        raise InputError(f"the pull group {group.name} is empty. Choose another.")
    reference = int(atoms[(len(atoms) - 1) // 2] if group.reference_atom is None else group.reference_atom)
    if (last := max(atoms.max(), reference)) >= len(system):
        raise InputError(f"the pull group {group.name} needs atom {last + 1}, and there are {len(system):,} atoms.")
    if len(group.weights) not in (0, len(atoms)):
        counts = f"{len(atoms)} atoms and {len(group.weights)} weights"
        raise InputError(f"the pull group {group.name} has {counts}. Give one weight for each atom, or none.")
    if len(atoms) == 1:
        return Members(atoms, np.ones(1), int(atoms[0]))
    shares = system.masses[atoms] * np.asarray(group.weights or 1.0)
    if shares.sum() == 0:
        raise InputError(f"the pull group {group.name} has no weighted mass. Give it atoms that have one.")
    return Members(atoms, shares / shares.sum(), reference)


def _image(system: System, walls: bool) -> Image:
    return nearest_images(Box.of(system.box), is_skewed(system.box), walls)


def _arms(system: System, atoms: np.ndarray, point: np.ndarray, walls: bool) -> np.ndarray:
    """(atoms, 3), from the point to their nearest images."""
    return np.transpose([*_image(system, walls)(Vector(*(system.positions[atoms] - point).T))])


def center(system: System, group: PullGroup, walls: bool = False) -> np.ndarray:
    atoms, shares, reference_atom = members(system, group)
    point = system.positions[reference_atom]
    for _ in range(2 if group.follows_center else 1):
        point = point + shares @ _arms(system, atoms, point, walls)
    return point


def vectors(system: System, measure: Measure, walls: bool, reference: float = 0.0) -> list[Vector]:
    """`reference` (nm) chooses the images in the geometries direction-periodic and cylinder."""
    direction, found = Vector(*measure.vector), []
    for start, end in measure.pairs:
        far = center(system, end, walls)
        if start and measure.geometry == "cylinder":
            atoms, shares, _ = members(system, start)
            arms = Vector(*_arms(system, atoms, far - reference * np.array(measure.vector), walls).T)
            weights = shares * cylinder_weight(arms - direction * arms.dot(direction), measure.cylinder_radius)[0]
            if not weights.any():
                raise InputError(f"no atom of {start.name} is in the cylinder around {end.name}. Widen its radius.")
            separation = direction * (reference - np.average(arms.dot(direction), weights=weights))
        else:
            separation = Vector(*(far - (center(system, start, walls) if start else np.array(measure.origin))))
        found.append(used_vector(measure, separation, _image(system, walls), direction, reference))
    return found


def measure_of(system: System, measure: Measure, walls: bool = False, reference: float = 0.0) -> float:
    return float(measured(measure, vectors(system, measure, walls, reference), Vector(*measure.vector)))


def value_of(system: System, variable: Variable, walls: bool = False) -> float:
    with np.errstate(all="ignore"):
        return float(variable_value(variable, [np.float64(measure_of(system, m, walls)) for m in variable.measures]))


def pull_value(system: System, settings: Settings, coordinate: PullCoordinate) -> float:
    """A coordinate's value in its own unit, at the system's positions and the first step."""
    if isinstance(coordinate.variable, Variable):
        return value_of(system, coordinate.variable, settings.has_walls)
    reference = coordinate.reference_at(settings.start_time + settings.first_step * settings.time_step)
    return measure_of(system, coordinate.variable, settings.has_walls, reference) / coordinate.scale


def started(system: System, settings: Settings) -> tuple[PullCoordinate, ...]:
    """The pull coordinates, with the system's values added to the references of those that ask for it."""
    return tuple(
        replace(each, reference=each.reference + pull_value(system, settings, each), start=False)
        if each.start
        else each
        for each in settings.pull
    )


def spread_of(system: System, group: PullGroup, axes: list[int], walls: bool) -> float:
    """How far the group's farthest atom is from what chooses its image, as a share of half the box."""
    atoms, _, reference_atom = members(system, group)
    point = center(system, group, walls) if group.follows_center else system.positions[reference_atom]
    halves = np.where(system.box.diagonal() > 0, system.box.diagonal() / 2, math.inf)
    shares = abs(_arms(system, atoms, point, walls)) / halves
    return float(shares[:, [axis for axis in axes if axis < 2 or not walls]].max(initial=0))
