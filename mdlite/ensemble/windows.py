"""The settings of each window of a free-energy calculation: lambda states, or umbrellas along a pull coordinate."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdlite.engine.diagnostics.pull_checks import explain_fault, is_out_of_reach
from mdlite.engine.stepping.replica import ReplicaSpecification
from mdlite.errors import InputError, warn
from mdlite.settings import Settings


class Windows(NamedTuple):
    settings: list[Settings]
    names: list[str]


def lambda_windows(settings: Settings | Sequence[Settings], lambdas: str | Sequence[int]) -> Windows:
    """`lambdas` is "all", or the numbers of some states."""
    first = _first(settings)
    if not ((path := first.free_energy) and path.state_count):
        raise InputError("lambda windows need free-energy = yes and vectors of lambdas, such as fep-lambdas.")
    if path.delta_lambda:
        raise first.error("free_energy", "a window stays in its state. Set delta-lambda = 0.")
    if isinstance(lambdas, str) and lambdas != "all":
        raise InputError(f"lambdas must be 'all' or a list of states' numbers, not {lambdas!r}.")
    states = [*range(path.state_count)] if isinstance(lambdas, str) else [int(state) for state in lambdas]
    if outside := [state for state in states if not 0 <= state < path.state_count]:
        raise InputError(f"there is no lambda state {outside[0]}. Choose from 0 to {path.state_count - 1}.")
    if states != sorted(set(states)):
        raise InputError("list each lambda state once, from low to high.")
    if not path.interval:
        warn("`mdlite free-energy` needs the foreign energies. Set nstdhdl above 0.")
    # The .xvg file must reach the next window, however many states lie between.
    reach, windows = int(np.diff(states).max(initial=0)), []
    for own, state in zip(_one_each(settings, len(states)), states):
        assert own.free_energy
        neighbors = -1 if path.neighbors < 0 else max(path.neighbors, reach)
        own_path = replace(own.free_energy, initial_lambda=None, neighbors=neighbors)
        windows.append(replace(own, free_energy=own_path, lambda_state=state))
    return Windows(windows, [f"state {state}" for state in states])


def umbrella_windows(settings: Settings | Sequence[Settings], positions: Sequence[float]) -> Windows:
    """The positions replace the first pull coordinate's reference and rate."""
    if not (first := _first(settings)).pull:
        raise InputError("umbrella windows need a pull coordinate. Set pull = yes, and describe one.")
    coordinate = first.pull[0]
    if coordinate.kind != "umbrella" or not coordinate.force_constant > 0:
        raise first.error("pull", "windows need pull-coord1-type = umbrella, and a positive pull-coord1-k.")
    if coordinate.force_constant_b not in (None, coordinate.force_constant):
        raise first.error("pull", "an umbrella window cannot depend on lambda. Remove pull-coord1-kB.")
    if not first.pull_position_interval:
        warn("`mdlite free-energy` needs the coordinate's values. Set pull-nstxout above 0.")
    (lowest, highest), unit = coordinate.limits, f" {coordinate.unit}".rstrip()
    for position in positions:
        if not (math.isfinite(position) and lowest <= position <= highest):
            allowed = "0 to 180" if math.isfinite(highest) else "0 or more" if lowest == 0 else "a finite number"
            raise InputError(f"an umbrella cannot be at {position:g}{unit}. Use {allowed}.")
    if not ((np.diff(positions) > 0).all() or (np.diff(positions) < 0).all()):
        raise InputError("list each umbrella's position once, in rising or falling order.")
    windows = [
        replace(own, pull=(replace(own.pull[0], reference=float(position), rate=0.0, start=False), *own.pull[1:]))
        for own, position in zip(_one_each(settings, len(positions)), positions)
    ]
    return Windows(windows, [f"{position:.12g}{unit}" for position in positions])


def check_reach(windows: Sequence[ReplicaSpecification]) -> None:
    """Refuse an umbrella at a distance that the box cannot hold, before the steered run gets there and stops."""
    for system, settings, *_ in windows:
        if is_out_of_reach(system, settings, umbrella := settings.pull[0]):
            raise InputError(
                f"at the umbrella of {umbrella.reference:g} nm, {explain_fault(0, umbrella, too_far=True)}"
            )


def _first(settings: Settings | Sequence[Settings]) -> Settings:
    first, *others = [settings] if isinstance(settings, Settings) else settings or [Settings()]
    if any((own.free_energy, len(own.pull)) != (first.free_energy, len(first.pull)) for own in others):
        raise InputError("the windows' settings must have the same free_energy, and as many pull coordinates.")
    return first


def _one_each(settings: Settings | Sequence[Settings], count: int) -> Sequence[Settings]:
    if not isinstance(settings, Settings) and len(settings) != count:
        raise InputError(f"{len(settings)} settings and {count} windows do not match. Give as many of each.")
    return [settings] * count if isinstance(settings, Settings) else settings
