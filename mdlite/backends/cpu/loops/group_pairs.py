"""The pair energies of some atoms with all others, summed by group. The atoms are sorted by cell, with z fastest."""

import math

from mdlite.backends.cpu.simd import (
    Doubles,
    Floats,
    Formula,
    Ints,
    compiled,
    evaluate,
    fma,
    inlined,
    load,
    select,
    store,
)
from mdlite.backends.cpu.target import LANES

# The rows of `table`, each `pitch` long. The host fills the first six; the others are zeros between calls.
X, Y, Z, CHARGE, A, B, EXCLUDED, COULOMB, LENNARD_JONES = range(9)
Point = tuple[float, float, float]


@inlined
def _add_run(
    pair: Formula, table: Floats, pitch: int, lanes: Floats, own: int, at: Point, start: int, end: int
) -> None:
    """Add the energies between the atom `own`, moved to `at`, and a run of atoms to the rows of the latter."""
    charge, a, b = table[CHARGE * pitch + own], table[A * pitch + own], table[B * pitch + own]
    for first in range(start, end, LANES):
        dx = load(table, X * pitch + first, LANES) - at[0]
        dy = load(table, Y * pitch + first, LANES) - at[1]
        dz = load(table, Z * pitch + first, LANES) - at[2]
        squared, included = fma(dx, dx, fma(dy, dy, dz * dz)), load(table, EXCLUDED * pitch + first, LANES) < 0.5
        charges = load(table, CHARGE * pitch + first, LANES) * charge
        others = load(table, A * pitch + first, LANES), load(table, B * pitch + first, LANES)
        _, coulomb, lennard_jones = evaluate(pair, (squared, included, charges, a, b, others[0], others[1]))
        in_run = load(lanes, 0, LANES) < float(end - first)
        for row, energy in (COULOMB, coulomb), (LENNARD_JONES, lennard_jones):
            store(table, row * pitch + first, load(table, row * pitch + first, LANES) + select(in_run, energy, 0.0))


@inlined
def _cells_within(coordinate: float, reach: float, width: float, count: int) -> tuple[int, int]:
    """The first along an axis, and one past the last."""
    return max(0, math.floor((coordinate - reach) / width)), min(count, math.floor((coordinate + reach) / width) + 1)


@inlined
def _gap(coordinate: float, cell: int, width: float) -> float:
    return max(0.0, cell * width - coordinate, coordinate - (cell + 1) * width)


@compiled
def _add_around(
    pair: Formula,
    table: Floats,
    pitch: int,
    lanes: Floats,
    own: int,
    at: Point,
    reach: float,
    widths: Doubles,
    counts: Ints,
    starts: Ints,
) -> None:
    x, y, z = at
    for cell_x in range(*_cells_within(x, reach, widths[0], counts[0])):
        for cell_y in range(*_cells_within(y, reach, widths[1], counts[1])):
            gap_x, gap_y = _gap(x, cell_x, widths[0]), _gap(y, cell_y, widths[1])
            left = reach * reach - gap_x * gap_x - gap_y * gap_y
            low, high = _cells_within(z, math.sqrt(max(left, 0.0)), widths[2], counts[2])
            if left > 0 and low < high:
                column = (cell_x * counts[1] + cell_y) * counts[2]
                _add_run(pair, table, pitch, lanes, own, at, starts[column + low], starts[column + high])


@compiled
def energies(
    thread: int,
    threads: int,
    pair: Formula,
    table: Floats,
    pitch: int,
    lanes: Floats,
    reach: float,
    box: Doubles,
    images: int,
    widths: Doubles,
    counts: Ints,
    starts: Ints,
    places: Ints,
    exclusion_starts: Ints,
    exclusions: Ints,
    chosen: Ints,
    chosen_count: int,
    group_of: Ints,
    atoms: int,
    groups: int,
    sums: Doubles,
) -> None:
    """Add to `sums`, (groups, groups, 2), for the `chosen` atoms, which are in the order of their groups.

    `places` gives each atom's column of `table`. `images` is how many box vectors an atom is moved by, either way.
    """
    for number in range(chosen_count):
        atom = chosen[number]
        own, partners = places[atom], range(exclusion_starts[atom], exclusion_starts[atom + 1])
        for partner in partners:
            table[EXCLUDED * pitch + places[exclusions[partner]]] = 1
        for c in range(-images, images + 1):
            z = table[Z * pitch + own] + c * box[8]
            if not -reach < z < widths[2] * counts[2] + reach:
                continue
            for b in range(-images, images + 1):
                y = table[Y * pitch + own] + c * box[7] + b * box[4]
                if not -reach < y < widths[1] * counts[1] + reach:
                    continue
                for a in range(-images, images + 1):
                    x = table[X * pitch + own] + c * box[6] + b * box[3] + a * box[0]
                    if -reach < x < widths[0] * counts[0] + reach:
                        _add_around(pair, table, pitch, lanes, own, (x, y, z), reach, widths, counts, starts)
        for partner in partners:
            table[EXCLUDED * pitch + places[exclusions[partner]]] = 0

        if number + 1 == chosen_count or group_of[chosen[number + 1]] != group_of[atom]:
            for other in range(atoms):
                for part in range(2):
                    place = (COULOMB + part) * pitch + places[other]
                    sums[2 * (group_of[atom] * groups + group_of[other]) + part] += table[place]
                    table[place] = 0
