"""Sort atoms into clusters, copy positions there, and bring forces back."""

from mdlite.backends.cpu.layout import CLUSTER, EMPTY, GROUP
from mdlite.backends.cpu.records import SortedAtoms
from mdlite.backends.cpu.simd import Floats, Ints, Vec, advance, compiled, inlined, load, share, splat, store, transpose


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


@compiled
def count_sort(
    thread: int,
    threads: int,
    positions: Floats,
    box: Floats,
    atoms: int,
    sorted_atoms: SortedAtoms,
) -> None:
    """Put atoms into slots by cell. A column has cells_x + 1 starts; the last is where its padding begins."""
    cells_x, cells_y, cells_z, cell_starts, atom_slots, slot_atoms, cluster_count = sorted_atoms
    if thread:
        return
    pitch, columns = cells_x + 1, cells_y * cells_z
    for cell in range(columns * pitch):
        cell_starts[cell] = 0
    scale_x, scale_y, scale_z = cells_x / box[0], cells_y / box[5], cells_z / box[10]
    for atom in range(atoms):
        x = int(clamp(positions[4 * atom] * scale_x, 0.0, cells_x - 1.0))
        y = int(clamp(positions[4 * atom + 1] * scale_y, 0.0, cells_y - 1.0))
        z = int(clamp(positions[4 * atom + 2] * scale_z, 0.0, cells_z - 1.0))
        atom_slots[atom] = (z * cells_y + y) * pitch + x  # the cell, until `arrange`
        cell_starts[atom_slots[atom]] += 1

    slot = 0
    for column in range(columns):
        for cell in range(column * pitch, (column + 1) * pitch):
            slot += cell_starts[cell]
            cell_starts[cell] = slot  # the cell's end, counted down to its start below
        while slot % (4 if column < columns - 1 else 4 * GROUP):
            slot_atoms[slot] = EMPTY
            slot += 1
    cluster_count[0] = slot // 4
    for rank in range(atoms):
        atom = atoms - 1 - rank
        cell_starts[atom_slots[atom]] -= 1
        slot_atoms[cell_starts[atom_slots[atom]]] = atom


@compiled
def arrange(
    thread: int,
    threads: int,
    positions: Floats,
    box: Floats,
    lennard_jones: Floats,
    sorted_atoms: SortedAtoms,
    cluster_lennard_jones: Floats,
    bounds: Floats,
    bounds_pitch: int,
) -> None:
    """Order each column along x, and find each cluster's lowest x, y, z and highest x, y, z."""
    cells_x, cells_y, cells_z, cell_starts, atom_slots, slot_atoms, _ = sorted_atoms
    columns = cells_y * cells_z
    first_column, end_column = share(columns, thread, threads)
    for column in range(first_column, end_column):
        first, end = cell_starts[column * (cells_x + 1)], cell_starts[column * (cells_x + 1) + cells_x]
        for slot in range(first + 1, end):  # an insertion sort: the cells have done most of the work
            atom, place = slot_atoms[slot], slot
            while place > first and positions[4 * slot_atoms[place - 1]] > positions[4 * atom]:
                slot_atoms[place] = slot_atoms[place - 1]
                place -= 1
            slot_atoms[place] = atom

        for cluster in range(first // 4, (end + 3) // 4):
            filled, front = min(4, end - 4 * cluster), 4 * cluster
            for slot in range(4 * cluster, 4 * cluster + filled):  # atoms with Lennard-Jones go first
                atom = slot_atoms[slot]
                slot_atoms[slot], slot_atoms[front] = slot_atoms[front], atom
                front += lennard_jones[2 * atom + 1] != 0
            store(cluster_lennard_jones, CLUSTER * cluster, splat(0, 8))
            for place in range(filled):
                atom = slot_atoms[4 * cluster + place]
                atom_slots[atom] = 4 * cluster + place
                cluster_lennard_jones[CLUSTER * cluster + place] = lennard_jones[2 * atom]
                cluster_lennard_jones[CLUSTER * cluster + place + 4] = lennard_jones[2 * atom + 1]
            for axis in range(3):
                low, high = 1e30, -1e30
                for slot in range(4 * cluster, 4 * cluster + filled):
                    coordinate = clamp(positions[4 * slot_atoms[slot] + axis], 0.0, box[5 * axis])
                    low, high = min(low, coordinate), max(high, coordinate)
                bounds[axis * bounds_pitch + cluster], bounds[(3 + axis) * bounds_pitch + cluster] = low, high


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
    clusters: Floats,
) -> None:
    """`nowhere` is the row (FAR, FAR, FAR, 0)."""
    first, end = own_clusters(cluster_count, thread, threads)
    for cluster in range(first, end):
        rows = (
            _slot_row(positions, slot_atoms, 4 * cluster, nowhere),
            _slot_row(positions, slot_atoms, 4 * cluster + 1, nowhere),
            _slot_row(positions, slot_atoms, 4 * cluster + 2, nowhere),
            _slot_row(positions, slot_atoms, 4 * cluster + 3, nowhere),
        )
        store(clusters, CLUSTER * cluster, transpose(rows))


@compiled
def collect(
    thread: int,
    threads: int,
    layers: Floats,
    touched: Ints,
    capacity: int,
    slot_atoms: Ints,
    cluster_count: Ints,
    forces: Floats,
) -> None:
    """Move the threads' layers of cluster forces to the atoms. `capacity` is the clusters in a layer."""
    first, end = own_clusters(cluster_count, thread, threads)
    zero = splat(0, 4)
    for cluster in range(first, end):
        x, y, z = zero, zero, zero
        for layer in range(threads):
            if touched[layer * capacity + cluster]:
                part = advance(layers, CLUSTER * (layer * capacity + cluster))
                x, y, z = x + load(part, 0, 4), y + load(part, 4, 4), z + load(part, 8, 4)
                store(part, 0, (zero, zero, zero))
        rows = transpose((x, y, z, zero))
        for place in range(4):
            atom = slot_atoms[4 * cluster + place]
            if atom != EMPTY:
                store(forces, 4 * atom, load(forces, 4 * atom, 4) + rows[place])
