"""Build the cluster-pair list from bounding boxes (Pall and Hess, 2013)."""

import math

from mdlite.backends.cpu.layout import CLUSTER, EMPTY, END, HEADER
from mdlite.backends.cpu.loops.clusters import clamp, own_clusters
from mdlite.backends.cpu.loops.searched import LIST_OVERFLOW, own_segment, store_segment
from mdlite.backends.cpu.records import Exclusions, Lists, Parts, SortedAtoms
from mdlite.backends.cpu.simd import (
    Floats,
    Ints,
    Vec,
    advance,
    compiled,
    fma,
    inlined,
    larger,
    load,
    to_bits,
)
from mdlite.backends.cpu.target import LANES

SELF_EXCLUDED = 0x8421  # i == j
SELF_REPEATED = 0xF731 << 16  # j <= i
FEW_CLUSTERS = 400
FURTHEST_IMAGE = 4.0  # box vectors; no list radius reaches further


@inlined
def _images(low: float, high: float, length: float) -> range:
    """The periodic images of [0, length] that [low, high] meets."""
    first = math.floor(clamp(low / length, -FURTHEST_IMAGE, FURTHEST_IMAGE))
    return range(first, math.floor(clamp(high / length, -FURTHEST_IMAGE, FURTHEST_IMAGE)) + 1)


@inlined
def _cell(coordinate: float, scale: float, cells: int) -> int:
    return int(clamp(coordinate * scale, 0.0, cells - 1.0))


@inlined
def _gap(bounds: Floats, pitch: int, axis: int, cluster: int, low: float, high: float) -> Vec:
    below = load(bounds, axis * pitch + cluster, LANES) - high
    return larger(larger(below, low - load(bounds, (3 + axis) * pitch + cluster, LANES)), 0)


@compiled
def _mark_exclusions(
    cluster: int, slot_atoms: Ints, atom_slots: Ints, starts: Ints, excluded: Ints, masks: Ints, bit: int
) -> None:
    """Note the cluster's exclusions in its neighbours' masks; with `bit` 0, clear those masks again."""
    masks[cluster] = SELF_EXCLUDED * bit
    for place in range(4):
        atom = slot_atoms[4 * cluster + place]
        if atom != EMPTY:
            for entry in range(starts[atom], starts[atom + 1]):
                slot = atom_slots[excluded[entry]]
                masks[slot >> 2] = masks[slot >> 2] * bit | bit << 4 * place + (slot & 3)


@compiled
def _write_segment(
    segment: Ints,
    cluster: int,
    shift: tuple[int, int, int],
    found: Ints,
    count: int,
    masks: Ints,
    solutes: Ints,
) -> None:
    length, plain = HEADER, 0
    for entry in range(count):
        other = found[entry]
        if masks[other] or solutes[other]:
            repeated = other == cluster and shift[0] == 0 and shift[1] == 0 and shift[2] == 0
            segment[length], segment[length + 1] = CLUSTER * other, masks[other] | SELF_REPEATED * repeated
            length += 2
        else:
            found[plain] = other
            plain += 1
    for entry in range(plain):
        segment[length + entry] = CLUSTER * found[entry]
    segment[0], segment[4], segment[5] = CLUSTER * cluster, (length - HEADER) // 2, plain
    segment[1], segment[2], segment[3] = shift


@compiled
def search(
    thread: int,
    threads: int,
    box: Floats,
    radii: Floats,
    sorted_atoms: SortedAtoms,
    bounds: Floats,
    overhangs: Floats,
    solutes: Ints,
    exclusions: Exclusions,
    scratch: Ints,
    searched: Lists,
    parts: Parts,
    flags: Ints,
) -> None:
    """List each cluster's neighbours that come after it in the order (c shift, z, b shift, y, a shift, x)."""
    cells_x, cells_y, cells_z, cell_starts, atom_slots, slot_atoms, cluster_count = sorted_atoms
    (lists, list_capacity, capacity), (exclusion_starts, excluded) = searched, exclusions
    stream, length, segment = advance(lists, thread * list_capacity), 0, own_segment(parts, capacity, thread)
    masks, found = advance(scratch, 2 * thread * capacity), advance(scratch, (2 * thread + 1) * capacity)
    limit, overhang, pitch = radii[0] * radii[0], 0.0, cells_x + 1
    for other in range(threads):
        overhang = max(overhang, overhangs[other])
    radius = radii[0] + math.sqrt(overhang)  # the cells within it hold all neighbours
    scale_x, width_y, width_z = cells_x / box[0], box[5] / cells_y, box[10] / cells_z
    first, end = own_clusters(cluster_count, thread, threads)

    # In a small system the first clusters have far more neighbours than the last, so threads take turns.
    takes_turns = cluster_count[0] < FEW_CLUSTERS
    column, overflow = 0, False
    for turn in range((cluster_count[0] + threads - 1 - thread) // threads if takes_turns else end - first):
        cluster = thread + turn * threads if takes_turns else first + turn
        if slot_atoms[4 * cluster] == EMPTY or overflow:
            break
        while cell_starts[column * pitch + cells_x] <= 4 * cluster:
            column += 1
        own_z, own_y = column // cells_y, column % cells_y
        _mark_exclusions(cluster, slot_atoms, atom_slots, exclusion_starts, excluded, masks, 1)
        low_x, low_y, low_z = bounds[cluster], bounds[capacity + cluster], bounds[2 * capacity + cluster]
        size_x = bounds[3 * capacity + cluster] - low_x
        size_y = bounds[4 * capacity + cluster] - low_y
        size_z = bounds[5 * capacity + cluster] - low_z

        # The cluster moves by minus the shift; (x, y, z) is then its lowest corner.
        for c in _images(0.0, low_z + size_z + radius, box[10]):
            z = low_z - c * box[10]
            first_z = _cell(z - radius, 1 / width_z, cells_z) if c else own_z
            last_z = _cell(z + size_z + radius, 1 / width_z, cells_z)
            for b in _images(low_y - c * box[9] - radius, low_y - c * box[9] + size_y + radius, box[5]):
                y, unshifted_x = low_y - c * box[9] - b * box[5], low_x - c * box[8] - b * box[4]
                first_y, last_y = (
                    _cell(y - radius, 1 / width_y, cells_y),
                    _cell(y + size_y + radius, 1 / width_y, cells_y),
                )
                for a in _images(unshifted_x - radius, unshifted_x + size_x + radius, box[0]):
                    x, count = unshifted_x - a * box[0], 0
                    gap_x = max(0.0, x - box[0], -x - size_x)
                    for cell_z in range(first_z, last_z + 1):
                        level = c == 0 and cell_z == own_z
                        if level and b < 0:
                            continue
                        level = level and b == 0
                        gap_z = max(0.0, cell_z * width_z - z - size_z, z - (cell_z + 1) * width_z)
                        for cell_y in range(own_y + (a < 0) if level else first_y, last_y + 1):
                            gap_y = max(0.0, cell_y * width_y - y - size_y, y - (cell_y + 1) * width_y)
                            left = radius * radius - gap_z * gap_z - gap_y * gap_y
                            if left < gap_x * gap_x:
                                continue
                            reach, starts = math.sqrt(left), advance(cell_starts, (cell_z * cells_y + cell_y) * pitch)
                            other = starts[_cell(x - reach, scale_x, cells_x)] >> 2
                            beyond = starts[_cell(x + size_x + reach, scale_x, cells_x) + 1] + 3 >> 2
                            if level and a == 0 and cell_y == own_y:
                                other = cluster
                            while other < beyond:
                                dx = _gap(bounds, capacity, 0, other, x, x + size_x)
                                dy = _gap(bounds, capacity, 1, other, y, y + size_y)
                                dz = _gap(bounds, capacity, 2, other, z, z + size_z)
                                close = to_bits(fma(dx, dx, fma(dy, dy, dz * dz)) < limit)
                                close &= (1 << min(beyond - other, LANES)) - 1
                                for lane in range(LANES):
                                    found[count] = other + lane
                                    count += close >> lane & 1
                                other += LANES
                    overflow |= length + HEADER + 2 * count + 4 * LANES >= list_capacity
                    if count and not overflow:
                        _write_segment(segment, cluster, (a, b, c), found, count, masks, solutes)
                        length += store_segment(segment, advance(stream, length))
        _mark_exclusions(cluster, slot_atoms, atom_slots, exclusion_starts, excluded, masks, 0)
    stream[length] = END
    if overflow:
        flags[LIST_OVERFLOW] = 1
