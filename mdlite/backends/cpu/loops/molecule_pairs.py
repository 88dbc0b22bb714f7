"""Pruning and pair forces where each cluster is a water or a few bonded atoms, and each lane holds a whole neighbour.

Such clusters are so small that most of their atom pairs are within the cut-off. A tile is one cluster against a vector
of neighbours; `size` is the number of places that clusters use, 3 or 4. As in `pairs.py`, each loop is short.

In a pruned segment, a masked tile is a vector of offsets and one of masks. The plain tiles hold only solvent, whose
Lennard-Jones parameters need not be loaded.
"""

import math
from typing import Any

from mdlite.backends.cpu.layout import CLUSTER, END, HEADER
from mdlite.backends.cpu.loops.narrow import narrow, tile_offsets
from mdlite.backends.cpu.loops.searched import load_segment, own_segment
from mdlite.backends.cpu.loops.segments import (
    ATOM,
    CHARGE,
    FORCE,
    OWN,
    A,
    B,
    Energies,
    X,
    Y,
    Z,
    four_vectors,
    move_to_neighbours,
    over_segments,
)
from mdlite.backends.cpu.records import Lists, Parts
from mdlite.backends.cpu.simd import (
    Floats,
    Formula,
    Ints,
    Vec,
    advance,
    bit_is_clear,
    bit_span,
    compiled,
    compress,
    evaluate,
    fma,
    inlined,
    load,
    select,
    smaller,
    splat,
    stack_floats,
    stack_ints,
    store,
    to_bits,
)
from mdlite.backends.cpu.target import LANES
from mdlite.backends.cpu.transposed import load_clusters, subtract_from_clusters

# For each tile the scratch holds vectors: the neighbours' x, y, z and q for each place; a number for each atom pair;
# and, in a masked tile, the neighbours' a and b for each place.
PAIRS, PARAMETERS, TILE = 16 * LANES, 32 * LANES, 41 * LANES
CHUNK = 128 // LANES
SCRATCH, FOUR, POSITIONS = CHUNK * TILE, 4 * LANES, 12 * LANES

# Times the list's radius: for neighbours that are kept, and for those that take spare lanes. Narrow vectors have fewer
# of these lanes, and a wider list keeps water's drift at that of 16.
KEPT_RADIUS, SPARE_RADIUS = {4: 1.014, 8: 1.008, 16: 1.0}[LANES], 1.035
SPARES = 2 * LANES


@inlined
def _squared_distance(atom: Floats, other: Floats, size: int) -> Vec:
    dx = load(atom, X, LANES) - load(other, 0, LANES)
    dy = load(atom, Y, LANES) - load(other, size * LANES, LANES)
    dz = load(atom, Z, LANES) - load(other, 2 * size * LANES, LANES)
    return fma(dx, dx, fma(dy, dy, dz * dz))


@inlined
def _interact(
    formula: Formula, pairs: int, tiles: range, masked: bool, arrays: Any, energies: Energies, size: int
) -> Energies:
    """Replace squared distances by |F|/r. Bit 4 i + j of `pairs` picks atom i and the neighbours' place j."""
    own, scratch, entries, solvent = arrays
    while pairs and len(tiles):
        pair = bit_span(pairs)[0]
        atom, place, pairs = advance(own, (pair >> 2) * ATOM), pair & 3, pairs & pairs - 1
        charge, a, b = load(atom, CHARGE, LANES), load(atom, A, LANES), load(atom, B, LANES)
        other_a, other_b = splat(solvent[place], LANES), splat(solvent[4 + place], LANES)
        included = counted = splat(0, LANES) < 1
        for number in tiles:
            tile = advance(scratch, number * TILE)
            other = advance(tile, place * LANES)
            if masked:
                masks = (2 * number + 1) * LANES
                included, counted = bit_is_clear(entries, masks, pair), bit_is_clear(entries, masks, 16 + pair)
                other_a, other_b = load(other, PARAMETERS, LANES), load(other, PARAMETERS + size * LANES, LANES)
            squared, charges = load(tile, PAIRS + pair * LANES, LANES), charge * load(other, 3 * size * LANES, LANES)
            force, coulomb, lennard_jones = evaluate(formula, (squared, included, charges, a, b, other_a, other_b))
            store(tile, PAIRS + pair * LANES, select(counted, force, 0))
            energies = energies[0] + select(counted, coulomb, 0), energies[1] + select(counted, lennard_jones, 0)
    return energies


@inlined
def _push(own: Floats, scratch: Floats, tiles: int, size: int) -> None:
    """Add to the cluster's forces, and replace the neighbours' positions by minus theirs. An axis at a time."""
    for axis in range(3):
        ours, sums = advance(own, axis * LANES), stack_floats(FOUR)
        store(sums, 0, four_vectors(advance(ours, FORCE), ATOM))
        for number in range(tiles):
            tile = advance(scratch, number * TILE)
            for place in range(size):
                at = (axis * size + place) * LANES
                theirs, push = load(tile, at, LANES), splat(-0.0, LANES)  # adding to -0 is free
                for atom in range(size):
                    scale, separation = (
                        load(tile, PAIRS + (4 * atom + place) * LANES, LANES),
                        load(ours, atom * ATOM, LANES) - theirs,
                    )
                    push = fma(scale, separation, push)
                    store(sums, atom * LANES, fma(scale, separation, load(sums, atom * LANES, LANES)))
                store(tile, at, push)
        for atom in range(size):
            store(ours, atom * ATOM + FORCE, load(sums, atom * LANES, LANES))


@inlined
def _measure(arrays: Any, entries: Ints, masked: int, tiles: int, scratch: Floats, size: int) -> None:
    clusters, lennard_jones, _, _, own = arrays
    for number in range(masked):
        parameters = advance(scratch, number * TILE + PARAMETERS)
        load_clusters(lennard_jones, tile_offsets(entries, number, masked), 2, size, parameters)
    for number in range(tiles):
        tile = advance(scratch, number * TILE)
        load_clusters(clusters, tile_offsets(entries, number, masked), 4, size, tile)
        for atom in range(size):
            for place in range(size):
                squared = _squared_distance(advance(own, atom * ATOM), advance(tile, place * LANES), size)
                store(tile, PAIRS + (4 * atom + place) * LANES, squared)


@inlined
def _add_segment(
    full: Formula, coulomb_only: Formula, arrays: Any, segment: Ints, energies: Energies, size: int
) -> Energies:
    _, _, solvent, layer, own = arrays
    # Sets of atom pairs, as in a mask: all, and those in which our atom, or a solvent's, has Lennard-Jones.
    every, ours, solvents, row = 0, 0, 0, (1 << size) - 1
    for place in range(size):
        every |= row << 4 * place
        ours |= row << 4 * place if own[place * ATOM + B] != 0 else 0
        solvents |= 0x1111 << place if solvent[4 + place] != 0 else 0

    scratch, entries = stack_floats(SCRATCH), advance(segment, HEADER)
    masked_left, left = segment[4] // LANES, (segment[4] + segment[5]) // LANES
    while left > 0:
        tiles, masked = min(left, CHUNK), min(masked_left, CHUNK)
        _measure(arrays, entries, masked, tiles, scratch, size)
        given, plain = (own, scratch, entries, solvent), range(masked, tiles)
        energies = _interact(full, ours, range(masked), True, given, energies, size)
        energies = _interact(coulomb_only, every - ours, range(masked), True, given, energies, size)
        energies = _interact(full, ours & solvents, plain, False, given, energies, size)
        energies = _interact(coulomb_only, every - (ours & solvents), plain, False, given, energies, size)
        _push(own, scratch, tiles, size)
        for number in range(tiles):
            subtract_from_clusters(layer, tile_offsets(entries, number, masked), size, advance(scratch, number * TILE))
        entries, masked_left, left = tile_offsets(entries, tiles, masked), masked_left - masked, left - tiles
    return energies


forces = over_segments(_add_segment)


@inlined
def _nearest(clusters: Floats, own: Floats, entries: Ints, count: int, stride: int, size: int) -> Vec:
    """The least squared distance to each of the first entries, up to a vector of them."""
    offsets, others, nearest = stack_ints(LANES), stack_floats(POSITIONS), splat(math.inf, LANES)
    if stride > 1 or count < LANES:  # the last entry fills the other lanes
        for lane in range(LANES):
            offsets[lane] = entries[stride * min(lane, count - 1)]
        entries = offsets
    load_clusters(clusters, entries, 3, size, others)
    for atom in range(size):
        for place in range(size):
            squared = _squared_distance(advance(own, atom * ATOM), advance(others, place * LANES), size)
            nearest = smaller(squared, nearest)
    return nearest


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
    size: int,
) -> None:
    """Lanes that are left over in a segment take neighbours from just beyond the radius: a buffer at no cost."""
    lists, list_capacity, capacity = pruned
    source, target = own_segment(parts, capacity, thread), advance(lists, thread * list_capacity)
    own, spares, padding = stack_floats(OWN), stack_ints(SPARES), CLUSTER * (capacity - LANES)
    kept, spare = KEPT_RADIUS * radii[1], SPARE_RADIUS * radii[1]
    limit, spare_limit = kept * kept, spare * spare
    next_place = parts.starts[thread]
    for _ in range(parts.counts[thread]):
        next_place = load_segment(searched, parts, next_place, source)
        move_to_neighbours(clusters, source, box, own)
        entries, tiles, masked = advance(source, HEADER), advance(target, HEADER), 0
        for first in range(0, source[4], LANES):
            nearest = _nearest(clusters, own, advance(entries, 2 * first), source[4] - first, 2, size)
            close = to_bits(nearest < limit)
            for entry in range(first, min(first + LANES, source[4])):
                at = masked + (masked & -LANES)
                tiles[at], tiles[at + LANES] = entries[2 * entry], entries[2 * entry + 1]
                masked += close >> entry - first & 1 != 0 or entries[2 * entry + 1] != 0  # exclusions always stay

        entries, plain = advance(entries, 2 * source[4]), advance(tiles, 2 * (masked + LANES - 1 & -LANES))
        count, spare_count = 0, 0
        for first in range(0, source[5], LANES):
            some, left = advance(entries, first), min(source[5] - first, LANES)
            nearest, listed = _nearest(clusters, own, some, left, 1, size), (1 << left) - 1
            close, nearly = to_bits(nearest < limit) & listed, to_bits(nearest < spare_limit) & listed
            count += compress(advance(plain, count), some, close)
            spare_count += compress(advance(spares, spare_count), some, nearly - close)
            spare_count = min(spare_count, LANES)
        for lane in range(LANES):  # each lane has padding of its own, or their updates would wait for each other
            plain[count + lane] = spares[lane] if lane < spare_count else padding + CLUSTER * lane

        count, masks = count + -(masked + count) % LANES, masked
        while masked % LANES:  # plain neighbours fill the last masked tile
            at, masked, count = masked + (masked & -LANES), masked + 1, count - 1
            tiles[at], tiles[at + LANES] = plain[count], 0
        for word in range(4):
            target[word] = source[word]
        target[4], target[5] = masked, count
        if masked + count:
            target = advance(target, narrow(target, masks, padding)) if parts.narrows else advance(plain, count)
    target[0] = END
