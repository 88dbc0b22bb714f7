"""What each replica starts from, and which replicas can share a plan."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from mdlite.engine.diagnostics.input_checks import prepared
from mdlite.engine.stepping.replica import ReplicaSpecification
from mdlite.engine.stepping.starting import check_dynamics, draws_velocities
from mdlite.errors import InputError
from mdlite.jigs import Motor
from mdlite.physics.constants import BOLTZMANN
from mdlite.settings import Settings
from mdlite.system import System

MOST_REPLICAS = 10_000


class Group(NamedTuple):
    """Replicas that can share a plan. It follows from the whole ensemble, however that is spread over devices."""

    numbers: list[int]
    template: ReplicaSpecification  # that the plan is made from
    hottest: float  # K, which sets the lists' lifetimes


def own_seed(seed: int, number: int) -> int:
    """Unrelated to those of other replicas, and to those of an ensemble with the next seed."""
    return int(np.random.SeedSequence([seed, number]).generate_state(1, np.uint64)[0]) >> 1


def make_specifications(
    systems: System | Sequence[System],
    settings: Settings | Sequence[Settings],
    replicas: int | None,
    temperatures: Sequence[float] | None,
    seed: int,
) -> list[ReplicaSpecification]:
    count = _count(systems, settings, replicas, temperatures)
    systems = [systems] * count if isinstance(systems, System) else systems
    settings = [settings] * count if isinstance(settings, Settings) else settings
    specifications, ready = [], dict[tuple[int, int], System]()
    for number, (system, own) in enumerate(zip(systems, settings)):
        check_dynamics(system, own)
        for name in "steps", "first_step":
            if getattr(own, name) != getattr(settings[0], name):
                raise own.error(name, "the replicas run in step. Give them all the same.")
        if (given := (id(system), id(own))) not in ready:
            try:
                ready[given] = prepared(system, own)
            except InputError as error:
                raise InputError(f"replica {number}: {error}" if number else str(error)) from None
        own = own if temperatures is None else _at_temperature(own, temperatures[number])
        own = own if own.draw_seed is None else replace(own, draw_seed=own_seed(own.draw_seed, number))
        specifications.append(
            ReplicaSpecification(ready[given], replace(own, seed=None), own_seed(seed, number), f"replica {number}")
        )
    return specifications


def _count(systems: Any, settings: Any, replicas: int | None, temperatures: Sequence[float] | None) -> int:
    counts: dict[str, Any] = {} if replicas is None else {"replicas": replicas}
    for name, given, kind in ("systems", systems, System), ("settings", settings, Settings):
        if not isinstance(given, kind):
            if not isinstance(given, Sequence) or not all(isinstance(each, kind) for each in given):
                raise InputError(f"{name} must be a {kind.__name__} object, or a list of them.")
            counts[name] = len(given)
    if temperatures is not None:
        counts["temperatures"] = len(temperatures)
    if not counts:
        raise InputError(
            "an ensemble needs a number of replicas, or their temperatures, lambdas or umbrellas. Give one."
        )
    if len(set(counts.values())) > 1:
        listed = " and ".join(f"{count} {name}" for name, count in counts.items())
        raise InputError(f"{listed} do not match. Give as many of each.")
    if (count := next(iter(counts.values()))) not in range(1, MOST_REPLICAS + 1):
        raise InputError(f"an ensemble has 1 to {MOST_REPLICAS:,} replicas, not {count}.")
    return int(count)


def _at_temperature(settings: Settings, kelvin: float) -> Settings:
    if not 0 < kelvin < math.inf:
        raise InputError(f"a replica cannot be at {kelvin:g} K. Give temperatures above 0.")
    if settings.integrator != "sd" and settings.thermostat == "no":
        raise settings.error("thermostat", "replicas need a thermostat to hold their temperatures. Use v-rescale.")
    if any(bath.annealing for bath in settings.baths):
        raise settings.error("baths", "annealing would replace the replicas' temperatures. Turn it off.")
    baths = tuple(replace(bath, temperature=kelvin) for bath in settings.baths)
    return replace(settings, baths=baths, draw_temperature=kelvin)


def group_alike(specifications: Sequence[ReplicaSpecification]) -> list[Group]:
    alike, digests = defaultdict(list), dict[int, Any]()
    for number, (system, settings, *_) in enumerate(specifications):
        alike[_key(_plan_inputs(system, settings), digests)].append(number)
    return [_group(numbers, [specifications[number] for number in numbers]) for numbers in alike.values()]


def _group(numbers: list[int], specifications: list[ReplicaSpecification]) -> Group:
    template = max(specifications, key=lambda each: each.system.box.diagonal().prod())  # its PME grid suits them all
    return Group(numbers, template, max(map(_hottest, specifications)))


def _hottest(specification: ReplicaSpecification) -> float:
    system, settings, *_ = specification
    kelvins = [kelvin for bath in settings.baths for _, kelvin in bath.annealing or [(0, bath.temperature)]]
    if system.velocities is None or draws_velocities(system, settings):
        return max(settings.draw_temperature, *kelvins)
    return max(float(system.masses @ np.square(system.velocities).mean(axis=1)) / len(system) / BOLTZMANN, *kelvins)


def _plan_inputs(system: System, settings: Settings) -> tuple[Any, ...]:
    """All that a plan's launches and shared buffers take from these. A motor grips the shape that it starts with."""
    jigs = [(type(jig).__name__, _without(jig, *jig.adjustable)) for jig in system.jigs]
    return (
        _without(system, "positions", "velocities", "box", "jigs", "title"),
        system.box if settings.barostat == "no" else system.box != 0,
        jigs,
        [system.positions[jig.atoms] for jig in system.jigs if isinstance(jig, Motor)],
        _without(settings, "baths", "draw_temperature", "draw_seed", "lambda_state", "pull"),
        [_without(coordinate, *coordinate.adjustable) for coordinate in settings.pull],
        [_without(bath, "temperature") for bath in settings.baths],
        draws_velocities(system, settings),
    )


def _without(record: Any, *names: str) -> list[Any]:
    return [getattr(record, item.name) for item in fields(record) if item.compare and item.name not in names]


def _key(value: Any, digests: dict[int, Any]) -> Hashable:
    """`digests` has those of the arrays seen so far, and keeps them alive so that their ids stay theirs."""
    if isinstance(value, np.ndarray):
        if id(value) not in digests:
            digests[id(value)] = (value.shape, hashlib.sha256(value.tobytes()).digest()), value
        return digests[id(value)][0]
    if is_dataclass(value):
        value = _without(value)
    elif isinstance(value, dict):
        value = list(value.items())
    return tuple(_key(each, digests) for each in value) if isinstance(value, list | tuple) else value
