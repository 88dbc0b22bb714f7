"""Pruning and pair forces where each cluster is a water or a few bonded atoms, and each lane holds a whole neighbour.

Such clusters are so small that most of their atom pairs are within the cut-off. A tile is one cluster against a vector
of neighbours; `size` is the number of places that clusters use, 3 or 4. As in `pairs.py`, each loop is short.

In a pruned segment, a masked tile is a vector of offsets and one of masks. The plain tiles hold only solvent, whose
Lennard-Jones parameters need not be loaded.
"""

import math
from typing import Any

import numpy as np

from mdlite.backends.cpu.layout import CLUSTER, END, FIRST_BLOCKS, HEADER, SUMS_PITCH
from mdlite.backends.cpu.loops.clusters import add_virial
from mdlite.backends.cpu.loops.narrow import LONGEST, narrow, tile_offsets, widen
from mdlite.backends.cpu.loops.searched import compress, load_segment, own_segment
from mdlite.backends.cpu.loops.segments import Energies, fetch_early, four_vectors, image_shift
from mdlite.backends.cpu.records import Lists, Parts
from mdlite.backends.cpu.simd import (
    Doubles,
    Floats,
    Formula,
    Ints,
    Vec,
    advance,
    bit_is_clear,
    bit_span,
    compiled,
    evaluate,
    fma,
    inlined,
    load,
    never_inline,
    never_unroll,
    select,
    smaller,
    splat,
    stack_floats,
    stack_ints,
    store,
    to_bits,
    total,
    totals,
)
from mdlite.backends.cpu.target import LANES
from mdlite.backends.cpu.transposed import load_clusters, subtract_from_clusters
from mdlite.backends.interface import COULOMB_SLOT, LENNARD_JONES_SLOT

# For each tile the scratch holds vectors: the neighbours' x, y, z and q for each place; a number for each atom pair;
# and, in a masked tile, the neighbours' a and b for each place. Then comes the cluster's periodic image: rows of its
# atoms' x, y and z, and the shift.
PAIRS, PARAMETERS, IMAGE = 16 * LANES, 32 * LANES, 40 * LANES
SHIFT, TILE = IMAGE + 12, IMAGE + CLUSTER

# A chunk has tiles of one cluster, from any of its segments. Masked tiles go before the middle, and plain ones after.
CHUNK = 192 // LANES
SCRATCH, ENTRIES = 2 * CHUNK * TILE, 2 * CHUNK * 2 * LANES  # the entries are each tile's offsets and masks
FOUR, POSITIONS = 4 * LANES, 12 * LANES

# Times the list's radius: for neighbours that are kept, and for those that take spare lanes. Short vectors have fewer
# of these lanes, and a wider list keeps water's drift at that of 16.
KEPT_RADIUS, SPARE_RADIUS = {4: 1.014, 8: 1.008, 16: 1.0}[LANES], 1.035
SPARES = 2 * LANES


@inlined
def _image(clusters: Floats, cluster: int, shift: tuple[float, float, float], image: Floats) -> None:
    for axis in range(3):
        store(image, 4 * axis, load(clusters, cluster + 4 * axis, 4) + shift[axis])
        image[12 + axis] = shift[axis]


@inlined
def _squared_distance(atom: Floats, other: Floats, size: int) -> Vec:
    dx = atom[0] - load(other, 0, LANES)
    dy = atom[4] - load(other, size * LANES, LANES)
    dz = atom[8] - load(other, 2 * size * LANES, LANES)
    return fma(dx, dx, fma(dy, dy, dz * dz))


@inlined
def _measure(clusters: Floats, image: Floats, offsets: Ints, tile: Floats, size: int) -> None:
    load_clusters(clusters, offsets, 4, size, tile)
    for atom in range(size):
        for place in range(size):
            squared = _squared_distance(advance(image, atom), advance(tile, place * LANES), size)
            store(tile, PAIRS + (4 * atom + place) * LANES, squared)
    store(tile, IMAGE, load(image, 0, CLUSTER))


@inlined
def _load_parameters(
    lennard_jones: Floats, solvent: Floats, solutes: Ints, offsets: Ints, tile: Floats, size: int
) -> bool:
    """Of a masked tile; whether it may hold a solute. Most hold the cluster itself, and then only plain neighbours."""
    if solutes[offsets[0] // CLUSTER] or solutes[offsets[1] // CLUSTER] or offsets[LANES + 1]:
        load_clusters(lennard_jones, offsets, 2, size, advance(tile, PARAMETERS))
        return True
    for place in range(size):
        store(tile, PARAMETERS + place * LANES, splat(solvent[place], LANES))
        store(tile, PARAMETERS + (size + place) * LANES, splat(solvent[4 + place], LANES))
    return False


@inlined
def _interact(
    formula: Formula, pairs: int, slots: range, masked: bool, arrays: Any, energies: Energies, size: int
) -> Energies:
    """Replace squared distances by |F|/r. Bit 4 i + j of `pairs` picks atom i and the neighbours' place j."""
    own, own_parameters, solvent, scratch, entries = arrays
    while pairs and len(slots):
        pair = bit_span(pairs)[0]
        atom, place, pairs = pair >> 2, pair & 3, pairs & pairs - 1
        charge, a, b = own[12 + atom], own_parameters[atom], own_parameters[4 + atom]
        other_a, other_b = splat(solvent[place], LANES), splat(solvent[4 + place], LANES)
        included = counted = splat(0, LANES) < 1
        for slot in slots:
            tile = advance(scratch, slot * TILE)
            other = advance(tile, place * LANES)
            if masked:
                masks = (2 * slot + 1) * LANES
                included, counted = bit_is_clear(entries, masks, pair), bit_is_clear(entries, masks, 16 + pair)
                other_a, other_b = load(other, PARAMETERS, LANES), load(other, PARAMETERS + size * LANES, LANES)
            squared, charges = load(tile, PAIRS + pair * LANES, LANES), charge * load(other, 3 * size * LANES, LANES)
            force, coulomb, lennard_jones = evaluate(formula, (squared, included, charges, a, b, other_a, other_b))
            store(tile, PAIRS + pair * LANES, select(counted, force, 0))
            energies = energies[0] + select(counted, coulomb, 0), energies[1] + select(counted, lennard_jones, 0)
            never_unroll()
    return energies


@inlined
def _interact_all(
    full: Formula, coulomb_only: Formula, first: int, end: int, meets_solute: bool, arrays: Any, size: int
) -> Energies:
    # Sets of atom pairs, as in a mask: all, and those in which our atom, or a solvent's, has Lennard-Jones.
    every, ours, solvents, row = 0, 0, 0, (1 << size) - 1
    own_parameters, solvent = arrays[1], arrays[2]
    for place in range(size):
        every |= row << 4 * place
        ours |= row << 4 * place if own_parameters[4 + place] != 0 else 0
        solvents |= 0x1111 << place if solvent[4 + place] != 0 else 0
    masked, plain, energies = range(first, CHUNK), range(CHUNK, end), (splat(0, LANES), splat(0, LANES))
    in_masked = ours if meets_solute else ours & solvents
    energies = _interact(full, in_masked, masked, True, arrays, energies, size)
    energies = _interact(coulomb_only, every - in_masked, masked, True, arrays, energies, size)
    energies = _interact(full, ours & solvents, plain, False, arrays, energies, size)
    return _interact(coulomb_only, every - (ours & solvents), plain, False, arrays, energies, size)


@inlined
def _push(own_forces: Floats, scratch: Floats, slots: range, size: int) -> None:
    """Add to the cluster's forces, and replace the neighbours' positions by minus theirs. An axis at a time."""
    for axis in range(3):
        sums, zero = stack_floats(FOUR), splat(0, LANES)
        store(sums, 0, (zero, zero, zero, zero))
        for slot in slots:
            tile = advance(scratch, slot * TILE)
            ours = stack_floats(4)
            for atom in range(size):
                ours[atom] = tile[IMAGE + 4 * axis + atom]
            for place in range(size):
                at = (axis * size + place) * LANES
                theirs, push = load(tile, at, LANES), splat(-0.0, LANES)  # adding to -0 is free
                for atom in range(size):
                    scale, separation = load(tile, PAIRS + (4 * atom + place) * LANES, LANES), ours[atom] - theirs
                    push = fma(scale, separation, push)
                    store(sums, atom * LANES, fma(scale, separation, load(sums, atom * LANES, LANES)))
                store(tile, at, push)
        store(own_forces, 4 * axis, load(own_forces, 4 * axis, 4) + totals(four_vectors(sums, LANES)))


@compiled
def _add_forces(layer: Floats, cluster: int, scratch: Floats, entries: Ints, slots: range, size: int) -> None:
    never_inline()
    _push(advance(layer, cluster), scratch, slots, size)
    for slot in slots:
        subtract_from_clusters(layer, advance(entries, 2 * slot * LANES), size, advance(scratch, slot * TILE))


@inlined
def _net_push(tile: Floats, axis: int, size: int) -> float:
    net = splat(0, LANES)
    for place in range(size):
        net += load(tile, (axis * size + place) * LANES, LANES)
    return np.float64(total(net))


@compiled
def forces(
    thread: int,
    threads: int,
    full: Formula,
    coulomb_only: Formula,
    box: Floats,
    clusters: Floats,
    lennard_jones: Floats,
    solvent: Floats,
    solutes: Ints,
    layers: Floats,
    pruned: Lists,
    first_blocks: Ints,
    sums: Doubles,
    with_virial: int,
    with_energies: int,
    size: int,
    narrows: bool,
) -> None:
    """Add the pair forces to a share's layer, a chunk at a time."""
    lists, list_capacity, capacity = pruned
    segment, layer = advance(lists, thread * list_capacity), advance(layers, CLUSTER * thread * capacity)
    sums, blocks, fetched = advance(sums, SUMS_PITCH * thread), advance(first_blocks, thread * FIRST_BLOCKS), 0
    scratch, entries = stack_floats(SCRATCH), stack_ints(ENTRIES)
    image, room = stack_floats(CLUSTER), stack_ints(LONGEST)
    done = 0  # of the segment's tiles
    while segment[0] != END:
        fetched = fetch_early(clusters, layer, blocks, fetched)
        cluster, first, end, meets_solute = segment[0], CHUNK, CHUNK, False
        while segment[0] == cluster and end - first < CHUNK:
            _image(clusters, cluster, image_shift(segment, box), image)
            wide, length = segment, HEADER + 2 * segment[4] + segment[5]
            if narrows and segment[4] < 0:
                wide, length = room, widen(segment, room, CLUSTER * (capacity - LANES))
            masked, tiles = wide[4] // LANES, (wide[4] + wide[5]) // LANES
            while done < tiles and end - first < CHUNK:
                offsets = tile_offsets(advance(wide, HEADER), done, masked)
                if done < masked:
                    slot = first = first - 1
                    store(entries, (2 * slot + 1) * LANES, load(offsets, LANES, LANES))
                    tile = advance(scratch, slot * TILE)
                    meets_solute |= _load_parameters(lennard_jones, solvent, solutes, offsets, tile, size)
                else:
                    slot, end = end, end + 1
                store(entries, 2 * slot * LANES, load(offsets, 0, LANES))
                _measure(clusters, image, offsets, advance(scratch, slot * TILE), size)
                done += 1
            if done == tiles:
                segment, done = advance(segment, length), 0

        own_parameters = advance(lennard_jones, cluster) if solutes[cluster // CLUSTER] else solvent
        arrays = advance(clusters, cluster), own_parameters, solvent, scratch, entries
        energies = _interact_all(full, coulomb_only, first, end, meets_solute, arrays, size)
        _add_forces(layer, cluster, scratch, entries, range(first, end), size)
        for slot in range(first, end if with_virial else first):  # the shifts' share; `collect` adds the positions'
            tile = advance(scratch, slot * TILE)
            x, y, z = _net_push(tile, 0, size), _net_push(tile, 1, size), _net_push(tile, 2, size)
            add_virial(sums, tile[SHIFT], tile[SHIFT + 1], tile[SHIFT + 2], x, y, z)
        if with_energies:
            sums[COULOMB_SLOT] += total(energies[0])
            sums[LENNARD_JONES_SLOT] += total(energies[1])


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
            squared = _squared_distance(advance(own, atom), advance(others, place * LANES), size)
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
    narrows: bool,
) -> None:
    """Lanes that are left over in a segment take neighbours from just beyond the radius: a buffer at no cost."""
    lists, list_capacity, capacity = pruned
    source, target = own_segment(parts, capacity, thread), advance(lists, thread * list_capacity)
    own, spares, padding = stack_floats(CLUSTER), stack_ints(SPARES), CLUSTER * (capacity - LANES)
    kept, spare = KEPT_RADIUS * radii[1], SPARE_RADIUS * radii[1]
    limit, spare_limit = kept * kept, spare * spare
    next_place = parts.starts[thread]
    for _ in range(parts.counts[thread]):
        next_place = load_segment(searched, parts, next_place, source)
        _image(clusters, source[0], image_shift(source, box), own)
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
            count += compress(advance(plain, count), some, close, parts.run_steps)
            spare_count += compress(advance(spares, spare_count), some, nearly - close, parts.run_steps)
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
            target = advance(target, narrow(target, masks, padding)) if narrows else advance(plain, count)
    target[0] = END
