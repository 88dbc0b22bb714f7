"""Spread charges on the PME grid and gather forces from it. Splines are vectorised over atoms, sums along x.

An atom's points along x are handled as one vector of `width` lanes, so each row ends in a halo that repeats its start.
"""

from mdlite.backends.cpu.layout import CLUSTER, GROUP
from mdlite.backends.cpu.loops.clusters import own_clusters
from mdlite.backends.cpu.records import GridLayout
from mdlite.backends.cpu.simd import (
    Floats,
    Formula,
    Ints,
    Vec,
    advance,
    compiled,
    evaluate,
    fma,
    inlined,
    larger,
    load,
    load_blocks,
    load_transposed,
    select,
    share,
    spaced,
    splat,
    stack_floats,
    store,
    subtract_blocks,
    to_bits,
)
from mdlite.backends.cpu.target import LANES

STENCIL = (3 + 6 * 6) * LANES  # the stencil formula's outputs at the highest order
ROWS = 8 * LANES  # a row of the widest kind for each lane
WEIGHTS = 3 * LANES  # where the weights start in the stencil


@inlined
def _stencil(stencil: Formula, clusters: Floats, cluster: int) -> tuple[Vec, ...]:
    places = spaced(CLUSTER * cluster, CLUSTER)
    position = load_blocks(clusters, places, 0), load_blocks(clusters, places, 4), load_blocks(clusters, places, 8)
    return evaluate(stencil, position)


@inlined
def _as_rows(vectors: Floats, order: int, rows: Floats) -> None:
    """Turn `order` vectors into a row of eight floats for each lane; the rest of a row stays as it is."""
    for lane in range(LANES):
        for point in range(order):
            rows[8 * lane + point] = vectors[point * LANES + lane]


@inlined
def _wrap(index: int, size: int) -> int:
    return index - size if index >= size else index


@compiled
def spread(
    thread: int,
    threads: int,
    stencil: Formula,
    clusters: Floats,
    cluster_count: Ints,
    grid: Floats,
    layout: GridLayout,
    order: int,
    width: int,
) -> None:
    """A thread owns some planes and visits every atom that reaches them, so no grids have to be summed."""
    size_x, size_y, size_z, row_pitch, plane_pitch = layout
    first_z, end_z = share(size_z, thread, threads)
    outputs, along_x = stack_floats(STENCIL), stack_floats(ROWS)
    for index in range(ROWS):
        along_x[index] = 0
    for index in range(first_z * plane_pitch // LANES, end_z * plane_pitch // LANES):
        store(grid, index * LANES, splat(0, LANES))

    for group in range(cluster_count[0] // GROUP if end_z > first_z else 0):
        ahead = _stencil(stencil, clusters, group * GROUP)[2] + (order - 1 - first_z)  # its last plane past our first
        ahead = select(ahead < size_z, ahead, ahead - size_z)
        ahead = select(ahead < 0, ahead + size_z, ahead)
        charges = load_blocks(clusters, spaced(CLUSTER * GROUP * group, CLUSTER), 12)
        wanted = to_bits(ahead < end_z - first_z + order - 1) & to_bits(larger(charges, 0 - charges) > 0)
        if not wanted:
            continue
        store(outputs, 0, _stencil(stencil, clusters, group * GROUP))
        for point in range(order):
            store(outputs, WEIGHTS + point * LANES, load(outputs, WEIGHTS + point * LANES, LANES) * charges)
        _as_rows(advance(outputs, WEIGHTS), order, along_x)
        for lane in range(LANES):
            if not wanted >> lane & 1:
                continue
            atom, row = advance(outputs, lane), load(along_x, 8 * lane, width)
            start_x, start_y, start_z = int(atom[0]), int(atom[LANES]), int(atom[2 * LANES])
            for point_z in range(order):
                z = _wrap(start_z + point_z, size_z)
                if first_z <= z < end_z:
                    plane, scaled = (
                        advance(grid, z * plane_pitch + start_x),
                        row * atom[WEIGHTS + (2 * order + point_z) * LANES],
                    )
                    for point_y in range(order):
                        at, weight = (
                            _wrap(start_y + point_y, size_y) * row_pitch,
                            atom[WEIGHTS + (order + point_y) * LANES],
                        )
                        store(plane, at, fma(scaled, weight, load(plane, at, width)))

    for z in range(first_z, end_z):
        for y in range(size_y):
            line = advance(grid, z * plane_pitch + y * row_pitch)
            for x in range(order - 1):
                line[x], line[size_x + x] = line[x] + line[size_x + x], 0


@compiled
def fill_halo(
    thread: int,
    threads: int,
    grid: Floats,
    layout: GridLayout,
    order: int,
) -> None:
    size_x, size_y, size_z, row_pitch, plane_pitch = layout
    first_z, end_z = share(size_z, thread, threads)
    for z in range(first_z, end_z):
        for y in range(size_y):
            line = advance(grid, z * plane_pitch + y * row_pitch)
            for x in range(order - 1):
                line[size_x + x] = line[x]


@inlined
def _along_x(rows: Floats, weights: Floats, order: int) -> Vec:
    """The dot product of each lane's row with its weights."""
    columns = load_transposed(rows, 0, 8) + load_transposed(rows, 4, 8)
    product = columns[0] * load(weights, 0, LANES)
    for point in range(1, order):
        product = fma(columns[point], load(weights, point * LANES, LANES), product)
    return product


@compiled
def gather(
    thread: int,
    threads: int,
    stencil: Formula,
    force: Formula,
    clusters: Floats,
    cluster_count: Ints,
    layers: Floats,
    capacity: int,
    grid: Floats,
    layout: GridLayout,
    order: int,
    width: int,
) -> None:
    _, size_y, size_z, row_pitch, plane_pitch = layout
    first, end = own_clusters(cluster_count, thread, threads)
    layer, outputs, derivatives = (
        advance(layers, CLUSTER * thread * capacity),
        stack_floats(STENCIL),
        WEIGHTS + 3 * order * LANES,
    )
    rows, rows_by_y, rows_by_z = stack_floats(ROWS), stack_floats(ROWS), stack_floats(ROWS)
    for group in range(first // GROUP, end // GROUP):
        store(outputs, 0, _stencil(stencil, clusters, group * GROUP))
        for lane in range(LANES):
            atom = advance(outputs, lane)
            start_x, start_y, start_z = int(atom[0]), int(atom[LANES]), int(atom[2 * LANES])
            row = row_by_y = row_by_z = splat(0, width)  # the potential along x, and its derivatives in y and z
            for point_z in range(order):
                plane = advance(grid, _wrap(start_z + point_z, size_z) * plane_pitch + start_x)
                level = level_by_y = splat(0, width)
                for point_y in range(order):
                    values = load(plane, _wrap(start_y + point_y, size_y) * row_pitch, width)
                    level = fma(values, atom[WEIGHTS + (order + point_y) * LANES], level)
                    level_by_y = fma(values, atom[derivatives + (order + point_y) * LANES], level_by_y)
                weight = atom[WEIGHTS + (2 * order + point_z) * LANES]
                row, row_by_y = fma(level, weight, row), fma(level_by_y, weight, row_by_y)
                row_by_z = fma(level, atom[derivatives + (2 * order + point_z) * LANES], row_by_z)
            store(rows, 8 * lane, row)
            store(rows_by_y, 8 * lane, row_by_y)
            store(rows_by_z, 8 * lane, row_by_z)

        places, weights = spaced(CLUSTER * GROUP * group, CLUSTER), advance(outputs, WEIGHTS)
        by_x = _along_x(rows, advance(outputs, derivatives), order)
        inputs = (
            load_blocks(clusters, places, 12),
            by_x,
            _along_x(rows_by_y, weights, order),
            _along_x(rows_by_z, weights, order),
        )
        components = evaluate(force, inputs)
        for axis in range(3):
            subtract_blocks(layer, places, 4 * axis, 0 - components[axis])
