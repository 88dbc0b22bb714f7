"""The keys of the pull code."""

import math
import re
from collections.abc import Iterator
from typing import get_args

from mdlite.errors import InputError
from mdlite.io.mdp.entries import Assignment, Entries, plain
from mdlite.pulling import (
    ALONG_A_VECTOR,
    GROUP_COUNTS,
    MOST_COORDINATES,
    Geometry,
    Kind,
    Measure,
    PullCoordinate,
    PullGroup,
)

# With GROMACS's defaults.
GENERAL = {
    **{"ngroups": "1", "ncoords": "1", "cylinder-r": "1.5", "constr-tol": "1e-6", "pbc-ref-prev-step-com": "no"},
    **{"nstxout": "50", "nstfout": "50", "xout-average": "no", "fout-average": "no"},
    **{"print-com": "no", "print-com1": "no", "print-com2": "no", "print-ref-value": "no", "print-components": "no"},
}
OF_A_GROUP = {"name": "", "weights": "", "pbcatom": "0"}
OF_A_COORDINATE = {
    **{"type": "umbrella", "geometry": "distance", "groups": "", "dim": "Y Y Y", "origin": "0 0 0", "vec": "0 0 0"},
    **{"start": "no", "init": "0", "rate": "0", "k": "0", "kB": ""},
    **{"potential-provider": "", "expression": "", "dx": ""},
}
COLUMNS = {"print-ref-value": "reference", "print-components": "components", "print-com": "centers"}
COLUMNS["print-com1"] = "centers"  # its old name
KINDS = {name: name for name in get_args(Kind)}
GEOMETRIES = {name: name for name in get_args(Geometry) if name != "position"}


def assignments(entries: Entries, notes: list[str], refusals: list[str]) -> Iterator[Assignment]:
    """It adds to `notes`, and to `refusals`, which are of dynamics alone."""
    if not entries.boolean("pull"):
        return
    entries.adopt({f"pull-{key}": default for key, default in GENERAL.items()})
    group_count, count = _count(entries, "pull-ngroups"), _count(entries, "pull-ncoords")
    for word, keys, last in ("group", OF_A_GROUP, group_count), ("coord", OF_A_COORDINATE, count):
        entries.adopt({f"pull-{word}{n}-{key}": default for n in range(1, last + 1) for key, default in keys.items()})
    for name, line in entries.left_over("pull"):
        found = re.match(r"pull(group|coord)(\d{1,9})", plain(name))
        if not found or int(found[2]) <= entries.integer(f"pull-n{found[1]}s"):
            raise entries.unknown(name, line)
        notes.append(f"{line.place}: {name[:80]} is not used, as pull-n{found[1]}s is lower.")

    groups = [None, *(_group(entries, f"pull-group{number}") for number in range(1, group_count + 1))]
    yield "pull", "pull", tuple(_coordinate(entries, f"pull-coord{number}", groups) for number in range(1, count + 1))
    yield "pull_position_interval", "pull-nstxout", entries.integer("pull-nstxout")
    yield "pull_force_interval", "pull-nstfout", entries.integer("pull-nstfout")
    columns = {column: None for key, column in COLUMNS.items() if entries.boolean(f"pull-{key}")}
    yield "pull_columns", "pull-print-components", tuple(columns)
    for key in "pull-xout-average", "pull-fout-average":
        if entries.boolean(key):
            refusals.append(f"{entries.origin(key)}: averages are not supported. Set it to no, and average the rows.")


def _count(entries: Entries, key: str) -> int:
    if not 1 <= (count := entries.integer(key)) <= MOST_COORDINATES:
        raise entries.error(key, f"{count} is not allowed. Use 1 to {MOST_COORDINATES}.")
    return count


def _group(entries: Entries, prefix: str) -> PullGroup:
    if not (name := entries.text(f"{prefix}-name")):
        raise entries.error(f"{prefix}-name", "the group has no name. Give one, or lower pull-ngroups.")
    if (atom := entries.integer(f"{prefix}-pbcatom")) < 0:
        remedy = "Give an atom near the group's middle, with pull-pbc-ref-prev-step-com = yes."
        raise entries.error(f"{prefix}-pbcatom", f"cosine weighting is not supported. {remedy}")
    weights = tuple(entries.reals(f"{prefix}-weights"))
    return PullGroup(name, weights, atom - 1 if atom else None, entries.boolean("pull-pbc-ref-prev-step-com"))


def _coordinate(entries: Entries, prefix: str, groups: list[PullGroup | None]) -> PullCoordinate:
    kind, measure = entries.choice(f"{prefix}-type", KINDS), _measure(entries, prefix, groups)
    reference, rate, constant = (entries.real(f"{prefix}-{key}") for key in ("init", "rate", "k"))
    in_b = entries.real(f"{prefix}-kB") if entries.text(f"{prefix}-kB") else constant
    start = entries.boolean(f"{prefix}-start")
    try:
        return PullCoordinate(measure, kind, reference, rate, constant, None if in_b == constant else in_b, start)
    except InputError as error:
        raise entries.error(f"{prefix}-type", str(error)) from None


def _measure(entries: Entries, prefix: str, groups: list[PullGroup | None]) -> Measure:
    geometry = entries.choice(f"{prefix}-geometry", GEOMETRIES)
    numbers = _group_numbers(entries, f"{prefix}-groups", geometry, len(groups) - 1)
    dimensions = _dimensions(entries, f"{prefix}-dim", geometry)
    origin, vector = (_three_reals(entries, f"{prefix}-{key}") for key in ("origin", "vec"))
    if numbers[0] and any(origin):
        raise entries.error(f"{prefix}-origin", "an origin needs 0 as the first group. Set that, or remove this.")
    if geometry not in (*ALONG_A_VECTOR, "angle-axis"):
        vector = (0.0, 0.0, 0.0)
    elif not any(vector) or any(part and not used for part, used in zip(vector, dimensions)):
        raise entries.error(f"{prefix}-vec", f"{geometry} needs a vector. Give one that is 0 where dim is N.")
    if geometry == "cylinder":
        if not (first := groups[numbers[0]]) or first.weights:
            raise entries.error(f"{prefix}-groups", "a cylinder's first group needs atoms, and no weights.")
        if entries.real("pull-cylinder-r") <= 0:
            raise entries.error("pull-cylinder-r", "the radius must be positive.")
    unit = tuple(part / (math.hypot(*vector) or 1) for part in vector)
    radius = entries.real("pull-cylinder-r") if geometry == "cylinder" else Measure.cylinder_radius
    return Measure(geometry, tuple(groups[number] for number in numbers), dimensions, unit, origin, radius)


def _group_numbers(entries: Entries, key: str, geometry: str, last: int) -> list[int]:
    numbers, count = entries.integers(key), GROUP_COUNTS.get(geometry, 2)
    if len(numbers) != count:
        raise entries.error(key, f"the number of values is {len(numbers)}. Give {count} for {geometry}.")
    if max(numbers) > last or min(numbers[1:]) < 1 or numbers[0] < (count > 2):
        fixed = "" if count > 2 else " The first may be 0, for the origin."
        raise entries.error(key, f"there is no such group. Use numbers from 1 to pull-ngroups, {last}.{fixed}")
    if any(start == end for start, end in zip(numbers[::2], numbers[1::2])):
        raise entries.error(key, "a vector has the same group at both ends. Use two groups.")
    return numbers


def _dimensions(entries: Entries, key: str, geometry: str) -> tuple[bool, ...]:
    dimensions = tuple(entries.axis_flags(key))
    least = {"dihedral": 3, "angle": 2, "angle-axis": 2}.get(geometry, 1)
    if len(dimensions) != 3 or sum(dimensions) < least:
        raise entries.error(key, f"give Y or N for each of x, y and z, with at least {least} Y for {geometry}.")
    return dimensions


def _three_reals(entries: Entries, key: str) -> tuple[float, ...]:
    entries.require_count(key, 3, "x, y and z")
    return tuple(entries.reals(key))
