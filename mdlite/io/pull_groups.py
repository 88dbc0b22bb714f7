"""What grompp does for the pull code: find the groups, and take the starting values."""

from dataclasses import replace

import numpy as np

from mdlite.errors import InputError, warn
from mdlite.physics.centers import spread_of, started
from mdlite.physics.pull import counted_axes
from mdlite.pulling import Measure, PullCoordinate, PullGroup
from mdlite.settings import Settings
from mdlite.system import System

LARGEST_SPREAD = 0.9  # of half the box, at which GROMACS warns too


def pull_group_names(settings: Settings) -> list[str]:
    groups = (group for each in settings.pull for measure in each.measures for group in measure.groups)
    return list(dict.fromkeys(group.atoms for group in groups if group and isinstance(group.atoms, str)))


def with_pull_started(system: System, settings: Settings, listed: dict[str, np.ndarray]) -> Settings:
    """`listed` has the index file's groups by lower-case name, in the order that weights and the middle atom follow."""

    def in_order(group: PullGroup | None) -> PullGroup | None:
        if not group or not isinstance(group.atoms, str) or (atoms := listed.get(group.atoms.lower())) is None:
            return group
        return group if (np.diff(atoms) > 0).all() else replace(group, atoms=tuple(atoms.tolist()))

    def ordered(coordinate: PullCoordinate) -> PullCoordinate:
        if not isinstance(measure := coordinate.variable, Measure):
            return coordinate
        return replace(coordinate, variable=replace(measure, groups=tuple(map(in_order, measure.groups))))

    settings = replace(settings, pull=tuple(map(ordered, settings.pull)))
    try:
        notes = [warn(note) for note in dict.fromkeys(_spread_warnings(system, settings))]
        return replace(settings, pull=started(system, settings), notes=(*settings.notes, *notes))
    except InputError as error:
        raise settings.error("pull", str(error)) from None


def _spread_warnings(system: System, settings: Settings) -> list[str]:
    return [
        f"The pull group {group.name} reaches nearly half the box from its reference, so its centre may jump. "
        "Set its pbcatom to an atom near its middle, with pull-pbc-ref-prev-step-com = yes."
        for coordinate in settings.pull
        for measure in coordinate.measures
        for group in measure.groups[measure.geometry == "cylinder" :]
        if group and spread_of(system, group, counted_axes(measure), settings.has_walls) > LARGEST_SPREAD
    ]
