"""Sort atoms into clusters, copy positions there, and bring forces back."""

import numpy as np

from mdlite.backends.cpu.layout import BLOCK, BLOCK_SHIFT, CLUSTER, EMPTY, GROUP, MASK_BITS, SUMS_PITCH
from mdlite.backends.cpu.loops.atomics import add, exchange
from mdlite.backends.cpu.records import Bins, Molecules, SortedAtoms
from mdlite.backends.cpu.simd import (
    Doubles,
    Floats,
    Ints,
    Vec,
    advance,
    bit_span,
    compiled,
    fma,
    inlined,
    larger,
    load,
    never_unroll,
    prefetch,
    share,
    smaller,
    splat,
    stack_floats,
    store,
    transpose,
)
from mdlite.backends.cpu.target import LANES

GROUP_FLOATS = CLUSTER * GROUP


@inlined
def clamp(number: float, lowest: float, highest: float) -> float:
    """NaN becomes `lowest`, so that a blow-up cannot lead a loop out of bounds."""
    number = number if number > lowest else lowest
    return number if number < highest else highest


@inlined
def own_clusters(cluster_count: Ints, thread: int, threads: int) -> tuple[int, int]:
    """A thread's share of the clusters, in whole groups."""
    first, end = share(cluster_count[0] // GROUP, thread, threads)
    return first * GROUP, end * GROUP


@inlined
def shares_per_bit(threads: int) -> int:
    return (threads + MASK_BITS - 1) // MASK_BITS


@compiled
def fill_cells(
    thread: int,
    threads: int,
    positions: Floats,
    box: Floats,
    atoms: int,
    sorted_atoms: SortedAtoms,
    bins: Bins,
    molecules: Molecules,
    touched: Ints,
    capacity: int,
) -> None:
    """Chain each cell's atoms together, in any order, and count each column's slots. A molecule's first counts."""
    cells_x, cells_y, cells_z, _, links, _, _ = sorted_atoms
    scale_x, scale_y, scale_z = cells_x / box[0], cells_y / box[5], cells_z / box[10]
    first, end = share(atoms, thread, threads)
    for atom in range(first, end):
        if not molecules.lengths[atom]:
            continue
        x = int(clamp(positions[4 * atom] * scale_x, 0.0, cells_x - 1.0))
        y = int(clamp(positions[4 * atom + 1] * scale_y, 0.0, cells_y - 1.0))
        z = int(clamp(positions[4 * atom + 2] * scale_z, 0.0, cells_z - 1.0))
        links[atom] = exchange(bins.heads, (z * cells_y + y) * cells_x + x, atom + 1)
        add(bins.column_sizes, z * cells_y + y, molecules.slots)
    first, end = share(capacity >> BLOCK_SHIFT, thread, threads)
    for block in range(first, end):
        touched[block] = 0


@inlined
def _fill_column(column: int, first: int, positions: Floats, sorted_atoms: SortedAtoms, heads: Ints, slots: int) -> int:
    """Empty its cells into slots, ordered by x and then by the atom's number. Returns the slot after the last."""
    cells_x, _, _, cell_starts, links, slot_atoms, _ = sorted_atoms
    end, starts, heads = first, advance(cell_starts, column * (cells_x + 1)), advance(heads, column * cells_x)
    for cell in range(cells_x):
        starts[cell], atom, heads[cell] = end, heads[cell] - 1, 0
        while atom >= 0:
            place = end
            while place > starts[cell]:
                ahead = positions[4 * slot_atoms[place - slots]] - positions[4 * atom]
                if ahead < 0 or (ahead == 0 and slot_atoms[place - slots] < atom):
                    break
                slot_atoms[place] = slot_atoms[place - slots]
                place -= slots
            slot_atoms[place], end, atom = atom, end + slots, links[atom] - 1
    starts[cells_x] = end
    return end


@inlined
def _make_whole(positions: Floats, box: Floats, first: int, length: int, periodic_axes: int, image: Ints) -> float:
    """Note each atom's image that is nearest to the first. Returns the largest squared distance from it."""
    away, furthest, image[12] = stack_floats(4), 0.0, 0
    for place in range(4):
        atom, squared = first + place if place < length else first, 0.0
        store(away, 0, load(positions, 4 * atom, 4) - load(positions, 4 * first, 4))
        for vector in range(2, -1, -1):
            count = 2 - int(clamp(away[vector] / box[5 * vector] + 2.5, 0.0, 4.0)) if vector < periodic_axes else 0
            store(away, 0, fma(load(box, 4 * vector, 4), count, load(away, 0, 4)))
            image[4 * vector + place], image[12] = count, image[12] | count
            squared += away[vector] * away[vector]
        furthest = squared if squared > furthest else furthest
    return furthest


@compiled
def arrange(
    thread: int,
    threads: int,
    positions: Floats,
    box: Floats,
    lennard_jones: Floats,
    sorted_atoms: SortedAtoms,
    bins: Bins,
    molecules: Molecules,
    cluster_lennard_jones: Floats,
    bounds: Floats,
    bounds_pitch: int,
    overhangs: Floats,
    solutes: Ints,
) -> None:
    """Cut the columns into clusters, and find each cluster's lowest x, y, z and highest x, y, z.

    A column has cells_x + 1 starts; the last is where its padding begins. A share's overhang is the largest squared
    distance from a molecule's first atom to another.
    """
    _, cells_y, cells_z, _, atom_slots, slot_atoms, cluster_count = sorted_atoms
    columns, following, overhang, corners = cells_y * cells_z, 0, 0.0, stack_floats(8)
    first_column, end_column = share(columns, thread, threads)
    for column in range(first_column):
        following += bins.column_sizes[column] + 3 & -4
    for column in range(first_column, end_column):
        first, end = following, _fill_column(column, following, positions, sorted_atoms, bins.heads, molecules.slots)
        following = end + 3 & -4
        if column == columns - 1:
            following = end + LANES - 1 & -LANES
            cluster_count[0] = following // 4
        for slot in range(end, following):
            slot_atoms[slot] = EMPTY

        for cluster in range(first // 4, (end + 3) // 4):
            atoms, image = advance(slot_atoms, 4 * cluster), advance(molecules.images, CLUSTER * cluster)
            filled, front = min(4, end - 4 * cluster), 0
            if molecules.slots == 4:
                length = molecules.lengths[atoms[0]]
                filled, solutes[cluster] = abs(length), length < 0
                for place in range(4):
                    atoms[place] = atoms[0] + place if place < filled else EMPTY
                overhang = max(overhang, _make_whole(positions, box, atoms[0], filled, molecules.periodic_axes, image))
            else:
                for place in range(filled):  # atoms with Lennard-Jones go first
                    atom = atoms[place]
                    atoms[place], atoms[front] = atoms[front], atom
                    front += lennard_jones[2 * atom + 1] != 0
            store(cluster_lennard_jones, CLUSTER * cluster, splat(0, 8))
            low, high = splat(1e30, 4), splat(-1e30, 4)
            for place in range(filled):
                atom = atoms[place]
                atom_slots[atom] = 4 * cluster + place
                cluster_lennard_jones[CLUSTER * cluster + place] = lennard_jones[2 * atom]
                cluster_lennard_jones[CLUSTER * cluster + place + 4] = lennard_jones[2 * atom + 1]
                row = load(positions, 4 * atom, 4)
                for vector in range(3):
                    row = fma(load(box, 4 * vector, 4), image[4 * vector + place], row)
                low, high = smaller(row, low), larger(row, high)
            store(corners, 0, (low, high))
            for axis in range(3):
                for corner in range(2):
                    bound = clamp(corners[4 * corner + axis], -box[5 * axis], 2 * box[5 * axis])
                    bounds[(3 * corner + axis) * bounds_pitch + cluster] = bound
    overhangs[thread] = overhang


@inlined
def _slot_row(positions: Floats, slot_atoms: Ints, slot: int, nowhere: Floats) -> Vec:
    atom = slot_atoms[slot]
    return load(nowhere, 0, 4) * (slot + 1) if atom == EMPTY else load(positions, 4 * atom, 4)


@compiled
def pack(
    thread: int,
    threads: int,
    positions: Floats,
    slot_atoms: Ints,
    cluster_count: Ints,
    nowhere: Floats,
    box: Floats,
    images: Ints,
    clusters: Floats,
) -> None:
    """`nowhere` is the row (FAR, FAR, FAR, 0)."""
    first, end = own_clusters(cluster_count, thread, threads)
    for cluster in range(first, end):
        later = advance(slot_atoms, 4 * min(cluster + 2 * BLOCK, end - 1))  # the atoms' rows lie all over the buffer
        prefetch(positions, 4 * later[0])
        prefetch(positions, 4 * later[2])
        rows = (
            _slot_row(positions, slot_atoms, 4 * cluster, nowhere),
            _slot_row(positions, slot_atoms, 4 * cluster + 1, nowhere),
            _slot_row(positions, slot_atoms, 4 * cluster + 2, nowhere),
            _slot_row(positions, slot_atoms, 4 * cluster + 3, nowhere),
        )
        store(clusters, CLUSTER * cluster, transpose(rows))
        image, at = advance(images, CLUSTER * cluster), advance(clusters, CLUSTER * cluster)
        if image[12]:
            for vector in range(3):
                for axis in range(vector + 1):
                    for place in range(4):
                        at[4 * axis + place] += np.float32(image[4 * vector + place]) * box[4 * vector + axis]


@inlined
def add_virial(sums: Doubles, x: float, y: float, z: float, fx: float, fy: float, fz: float) -> None:
    sums[0] += x * fx
    sums[1] += y * fy
    sums[2] += z * fz
    sums[3] += x * fy
    sums[4] += x * fz
    sums[5] += y * fz


@inlined
def _take_layers(group: Floats, bits: int, capacity: int, threads: int, ahead: int, totals: Floats) -> None:
    """Sum and clear a group of clusters in all layers that a mask names, and fetch what is so many floats `ahead`."""
    zero, per_bit = splat(0, GROUP_FLOATS), shares_per_bit(threads)
    total = zero
    while bits:
        first_layer, bits = bit_span(bits)[0] * per_bit, bits & bits - 1
        for layer in range(first_layer, min(first_layer + per_bit, threads)):
            never_unroll()
            part = advance(group, CLUSTER * layer * capacity)
            total += load(part, 0, GROUP_FLOATS)
            store(part, 0, zero)
            for line in range(GROUP):
                prefetch(part, ahead + CLUSTER * line)
    store(totals, 0, total)


@compiled
def collect(
    thread: int,
    threads: int,
    layers: Floats,
    touched: Ints,
    capacity: int,
    slot_atoms: Ints,
    cluster_count: Ints,
    clusters: Floats,
    sums: Doubles,
    with_virial: int,
    mesh_forces: Floats,
    with_mesh: int,
    forces: Floats,
) -> None:
    """Move the shares' layers of pair forces, and the mesh's forces, to the atoms.

    `capacity` is the clusters in a layer. The virial is that of the pair forces at the unshifted positions.
    """
    first, end = own_clusters(cluster_count, thread, threads)
    sums, totals = advance(sums, SUMS_PITCH * thread), stack_floats(GROUP_FLOATS)
    for cluster in range(first, end):
        if cluster % GROUP == 0:
            ahead = BLOCK if cluster + BLOCK < end else 0  # clusters; another core is taking those after the end
            for slot in range(0, 4 * GROUP, 2):  # the atoms' rows lie all over the buffer
                prefetch(forces, 4 * slot_atoms[4 * (cluster + ahead) + slot])
            group, bits = advance(layers, CLUSTER * cluster), touched[cluster >> BLOCK_SHIFT]
            _take_layers(group, bits, capacity, threads, CLUSTER * ahead, totals)
        total = advance(totals, cluster % GROUP * CLUSTER)
        x, y, z = load(total, 0, 4), load(total, 4, 4), load(total, 8, 4)
        for place in range(4 if with_virial else 0):
            r, force = advance(clusters, CLUSTER * cluster + place), advance(total, place)
            add_virial(sums, np.float64(r[0]), np.float64(r[4]), np.float64(r[8]), force[0], force[4], force[8])
        if with_mesh:
            part = advance(mesh_forces, cluster // GROUP * 3 * LANES + cluster % GROUP * 4)
            x, y, z = x + load(part, 0, 4), y + load(part, LANES, 4), z + load(part, 2 * LANES, 4)
        rows = transpose((x, y, z, splat(0, 4)))
        for place in range(4):
            atom = slot_atoms[4 * cluster + place]
            if atom != EMPTY:
                store(forces, 4 * atom, load(forces, 4 * atom, 4) + rows[place])
