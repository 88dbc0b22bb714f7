"""Pruning and pair forces for clusters of any four atoms: one atom against a vector of neighbouring clusters.

Distances, the formula and the sums are three short loops. One long loop would run out of registers, and the
processor could not overlap enough of its rounds to hide the square root and the division.
"""

from typing import Any

import numpy as np

from mdlite.backends.cpu.layout import CLUSTER, END, FIRST_BLOCKS, GROUP, HEADER, SUMS_PITCH
from mdlite.backends.cpu.loops.clusters import add_virial
from mdlite.backends.cpu.loops.searched import load_segment, own_segment
from mdlite.backends.cpu.loops.segments import Energies, fetch_early, four_vectors, image_shift
from mdlite.backends.cpu.records import Lists, Parts
from mdlite.backends.cpu.simd import (
    Doubles,
    Floats,
    Formula,
    Ints,
    Vec,
    advance,
    clear_bits,
    compiled,
    evaluate,
    fma,
    inlined,
    listed,
    load,
    load_blocks,
    select,
    smaller,
    spaced,
    splat,
    stack_floats,
    store,
    subtract_blocks,
    to_bits,
    total,
    totals,
)
from mdlite.backends.cpu.target import LANES
from mdlite.backends.interface import COULOMB_SLOT, LENNARD_JONES_SLOT

# The cluster in hand lives on the stack, a vector for each number: for each atom x, y, z, q, a, b and its force.
X, Y, Z, CHARGE, A, B, FORCE = (LANES * number for number in range(7))
ATOM = 9 * LANES
OWN = 4 * ATOM

# For each group of neighbours the scratch holds a vector for each of the four atoms, then their q, a and b.
CHUNK, SCRATCH_PITCH = 512 // LANES, 7 * LANES
SCRATCH = CHUNK * SCRATCH_PITCH


@inlined
def _move_to_neighbours(clusters: Floats, segment: Ints, box: Floats, own: Floats) -> tuple[float, float, float]:
    """Put the segment's periodic image of its cluster in `own`, and return the shift."""
    moved = image_shift(segment, box)
    for place in range(4):
        atom = advance(clusters, segment[0] + place)
        position = splat(atom[0], LANES) + moved[0], splat(atom[4], LANES) + moved[1], splat(atom[8], LANES) + moved[2]
        store(own, ATOM * place, position)
    return moved


@inlined
def _neighbours(clusters: Floats, others: Any) -> tuple[Vec, Vec, Vec]:
    return load_blocks(clusters, others, 0), load_blocks(clusters, others, 4), load_blocks(clusters, others, 8)


@inlined
def _squared_distance(own: Floats, place: int, other: tuple[Vec, Vec, Vec]) -> Vec:
    atom = advance(own, ATOM * place)
    dx, dy, dz = load(atom, X, LANES) - other[0], load(atom, Y, LANES) - other[1], load(atom, Z, LANES) - other[2]
    return fma(dx, dx, fma(dy, dy, dz * dz))


@inlined
def _measure(
    clusters: Floats, lennard_jones: Floats, own: Floats, entries: Ints, stride: int, groups: int, scratch: Floats
) -> None:
    for group in range(groups):
        others = listed(entries, group * GROUP * stride, stride)
        other, numbers = _neighbours(clusters, others), advance(scratch, group * SCRATCH_PITCH)
        for place in range(4):
            store(numbers, place * LANES, _squared_distance(own, place, other))
        a, b = load_blocks(lennard_jones, others, 0), load_blocks(lennard_jones, others, 4)
        store(numbers, 4 * LANES, (load_blocks(clusters, others, 12), a, b))


@inlined
def _interact(
    formula: Formula,
    own: Floats,
    place: int,
    entries: Ints,
    masked: bool,
    groups: int,
    scratch: Floats,
    energies: Energies,
) -> Energies:
    """Replace one atom's squared distances by |F|/r."""
    atom = advance(own, ATOM * place)
    charge, a, b = load(atom, CHARGE, LANES), load(atom, A, LANES), load(atom, B, LANES)
    for group in range(groups):
        masks = listed(entries, 2 * GROUP * group + 1, 2) if masked else spaced(0, 0)
        included, counted = clear_bits(masks, 4 * place), clear_bits(masks, 16 + 4 * place)
        numbers = advance(scratch, group * SCRATCH_PITCH)
        squared, charges = load(numbers, place * LANES, LANES), charge * load(numbers, 4 * LANES, LANES)
        inputs = squared, included, charges, a, b, load(numbers, 5 * LANES, LANES), load(numbers, 6 * LANES, LANES)
        force, coulomb, lennard_jones = evaluate(formula, inputs)
        store(numbers, place * LANES, select(counted, force, 0))
        energies = energies[0] + select(counted, coulomb, 0), energies[1] + select(counted, lennard_jones, 0)
    return energies


@inlined
def _push(
    clusters: Floats, layer: Floats, own: Floats, entries: Ints, stride: int, groups: int, scratch: Floats
) -> None:
    """An axis at a time, so that the four atoms' sums stay in registers."""
    for axis in range(3):
        force = advance(own, FORCE + axis * LANES)
        ours, sums = four_vectors(advance(own, axis * LANES), ATOM), four_vectors(force, ATOM)
        for group in range(groups):
            others = listed(entries, group * GROUP * stride, stride)
            theirs, scales = (
                load_blocks(clusters, others, 4 * axis),
                four_vectors(advance(scratch, group * SCRATCH_PITCH), LANES),
            )
            a, b, c, d = ours[0] - theirs, ours[1] - theirs, ours[2] - theirs, ours[3] - theirs
            sums = (
                fma(scales[0], a, sums[0]),
                fma(scales[1], b, sums[1]),
                fma(scales[2], c, sums[2]),
                fma(scales[3], d, sums[3]),
            )
            subtract_blocks(
                layer, others, 4 * axis, fma(scales[0], a, scales[1] * b) + fma(scales[2], c, scales[3] * d)
            )
        for place in range(4):
            store(force, place * ATOM, sums[place])


@inlined
def _sweep(formulas: Any, arrays: Any, entries: Ints, count: int, masked: bool, energies: Energies) -> Energies:
    clusters, lennard_jones, layer, own = arrays
    scratch, stride, left, mixed = stack_floats(SCRATCH), 2 if masked else 1, count // GROUP, 0
    for place in range(4):  # the atoms with Lennard-Jones interactions come first
        mixed += own[ATOM * place + B] != 0
    while left > 0:
        groups = min(left, CHUNK)
        _measure(clusters, lennard_jones, own, entries, stride, groups, scratch)
        for place in range(mixed):
            energies = _interact(formulas[0], own, place, entries, masked, groups, scratch, energies)
        for place in range(mixed, 4):
            energies = _interact(formulas[1], own, place, entries, masked, groups, scratch, energies)
        _push(clusters, layer, own, entries, stride, groups, scratch)
        entries, left = advance(entries, groups * GROUP * stride), left - groups
    return energies


@inlined
def _net_force(own: Floats, axis: int) -> float:
    a, b, c, d = four_vectors(advance(own, FORCE + axis * LANES), ATOM)
    return np.float64(total((a + b) + (c + d)))


@compiled
def forces(
    thread: int,
    threads: int,
    full: Formula,
    coulomb_only: Formula,
    box: Floats,
    clusters: Floats,
    lennard_jones: Floats,
    layers: Floats,
    pruned: Lists,
    first_blocks: Ints,
    sums: Doubles,
    with_virial: int,
    with_energies: int,
) -> None:
    """Add the pair forces to a share's layer."""
    lists, list_capacity, capacity = pruned
    segment, layer = advance(lists, thread * list_capacity), advance(layers, CLUSTER * thread * capacity)
    sums, own, zero = advance(sums, SUMS_PITCH * thread), stack_floats(OWN), splat(0, LANES)
    arrays = clusters, lennard_jones, layer, own
    blocks, fetched = advance(first_blocks, thread * FIRST_BLOCKS), 0
    while segment[0] != END:
        fetched = fetch_early(clusters, layer, blocks, fetched)
        cluster, energies, net_x, net_y, net_z = segment[0], (zero, zero), 0.0, 0.0, 0.0
        for place in range(4):
            a, b = splat(lennard_jones[cluster + place], LANES), splat(lennard_jones[cluster + 4 + place], LANES)
            store(own, ATOM * place + CHARGE, (splat(clusters[cluster + 12 + place], LANES), a, b, zero, zero, zero))
        while segment[0] == cluster:
            x, y, z = _move_to_neighbours(clusters, segment, box, own)
            entries, masked = advance(segment, HEADER), segment[4]
            energies = _sweep((full, coulomb_only), arrays, entries, masked, True, energies)
            energies = _sweep((full, coulomb_only), arrays, advance(entries, 2 * masked), segment[5], False, energies)
            segment = advance(entries, 2 * masked + segment[5])
            if with_virial:  # the shift's share; `collect` adds the unshifted positions'
                before_x, before_y, before_z = net_x, net_y, net_z
                net_x, net_y, net_z = _net_force(own, 0), _net_force(own, 1), _net_force(own, 2)
                add_virial(sums, x, y, z, net_x - before_x, net_y - before_y, net_z - before_z)
        for axis in range(3):
            at, forces = cluster + 4 * axis, four_vectors(advance(own, FORCE + axis * LANES), ATOM)
            store(layer, at, load(layer, at, 4) + totals(forces))
        if with_energies:
            sums[COULOMB_SLOT] += total(energies[0])
            sums[LENNARD_JONES_SLOT] += total(energies[1])


@compiled
def prune(
    thread: int,
    threads: int,
    box: Floats,
    radii: Floats,
    clusters: Floats,
    searched: Lists,
    parts: Parts,
    pruned: Lists,
) -> None:
    lists, list_capacity, capacity = pruned
    source, target = own_segment(parts, capacity, thread), advance(lists, thread * list_capacity)
    own, limit = stack_floats(OWN), radii[1] * radii[1]
    next_place = parts.starts[thread]
    for _ in range(parts.counts[thread]):
        next_place = load_segment(searched, parts, next_place, source)
        _move_to_neighbours(clusters, source, box, own)
        length = start = HEADER + 2 * source[4]
        for entry in range(start):  # neighbours with exclusions are close anyway
            target[entry] = source[entry]
        for group in range(source[5] // GROUP):
            others, nearest = listed(source, start + group * GROUP, 1), splat(limit, LANES)
            other = _neighbours(clusters, others)
            for place in range(4):
                nearest = smaller(_squared_distance(own, place, other), nearest)
            close = to_bits(nearest < limit)
            for block in range(GROUP):
                target[length] = others[block]
                length += close >> 4 * block & 15 != 0
        while (length - start) % GROUP:
            target[length] = CLUSTER * (capacity - 1)
            length += 1
        target[5] = length - start
        target = advance(target, length if length > HEADER else 0)
    target[0] = END
