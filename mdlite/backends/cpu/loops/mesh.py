"""Spread charges on the PME grid and gather forces from it. Splines are vectorised over atoms, sums along x.

An atom's points along x are handled as one vector of `width` lanes, so each row ends in a halo that repeats its start.
Likewise each plane ends in a halo of rows. Each share of the work spreads its atoms on a grid of its own, of which it
uses only the rows around them. If each share has a `thick` slab of planes, it spreads on the whole grid there.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from mdlite.backends.cpu import vectors
from mdlite.backends.cpu.layout import CLUSTER, GROUP
from mdlite.backends.cpu.loops.clusters import own_clusters
from mdlite.backends.cpu.records import GridLayout
from mdlite.backends.cpu.simd import (
    Floats,
    Formula,
    Intrinsic,
    Ints,
    Vec,
    advance,
    bit_span,
    compiled,
    evaluate,
    fma,
    inlined,
    intrinsic,
    larger,
    listed,
    load,
    load_blocks,
    load_vectors,
    never_unroll,
    prefetch,
    select,
    share,
    spaced,
    splat,
    stack_floats,
    stack_ints,
    store,
    to_bits,
    transpose,
)
from mdlite.backends.cpu.target import LANES

STENCIL = (3 + 6 * 6 + 1) * LANES  # the stencil formula's outputs at the highest order, and a vector's overhang
STARTS = 6 * LANES  # for each plane of a stencil, the offset of its first point
ROWS = 8 * LANES  # a row of the widest kind for each lane
WEIGHTS = 3 * LANES  # where the weights start in the stencil
AHEAD = 24  # grid points
FOUR = 4 * LANES
LINE = min(16, 2 * LANES)  # floats: a cache line, if a row's pitch is sure to be a multiple of it
FIRST_PLACES = 0x1111  # a bit for the first lane of each block


@intrinsic
def _fill_blocks(_: Any, vector: Any) -> Intrinsic:
    """Each block of four lanes repeats its first."""
    lanes = [lane & -4 for lane in range(LANES)]
    return vector(vector), lambda _, builder, signature, given: vectors.shuffle(builder, given[0], given[0], lanes)


@intrinsic
def _store_offsets(_: Any, target: Any, point: Any, row_pitch: Any, plane_pitch: Any) -> Intrinsic:
    """Of the grid points whose x, y and z three vectors of floats hold."""

    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> None:
        ints = ir.VectorType(vectors.INT, LANES)
        offsets, *others = (builder.fptosi(each, ints) for each in cgutils.unpack_tuple(builder, given[1]))
        for index, pitch in zip(others, given[2:]):
            pitches = vectors.splat(builder, builder.trunc(pitch, vectors.INT), LANES)
            offsets = builder.add(offsets, builder.mul(index, pitches))
        builder.store(offsets, builder.bitcast(given[0], ints.as_pointer()), align=4)

    return types.void(target, point, types.int64, types.int64), emit


@inlined
def _look_ahead(grid: Floats, starts: Ints, row_pitch: int, order: int) -> None:
    """Clusters follow each other along x, so later ones need the next cache lines of the first atom's rows."""
    for point_z in range(order):
        for point_y in range(order):
            prefetch(grid, starts[point_z * LANES] + point_y * row_pitch + AHEAD)


@inlined
def _stencil(
    stencil: Formula, clusters: Floats, places: Any, layout: GridLayout, order: int, outputs: Floats, starts: Ints
) -> None:
    position = load_blocks(clusters, places, 0), load_blocks(clusters, places, 4), load_blocks(clusters, places, 8)
    found = evaluate(stencil, position)
    store(outputs, 0, found)
    for point in range(order):
        z = found[2] + point
        corner = found[0], found[1], select(z < layout.size_z, z, z - layout.size_z)
        _store_offsets(advance(starts, point * LANES), corner, layout.row_pitch, layout.plane_pitch)


@inlined
def _charges(clusters: Floats, places: Any) -> tuple[Vec, int]:
    """And a bit for each that is not zero."""
    charges = load_blocks(clusters, places, 12)
    return charges, to_bits(larger(charges, 0 - charges) > 0)


@inlined
def _as_rows(vectors: Floats, width: int, rows: Floats) -> None:
    """Turn `width` vectors into a row of that many floats for each lane. The rows lie eight floats apart."""
    for lane in range(0, LANES, 4):
        for point in range(0, width, 4):
            at = advance(vectors, point * LANES + lane)
            turned = transpose((load(at, 0, 4), load(at, LANES, 4), load(at, 2 * LANES, 4), load(at, 3 * LANES, 4)))
            for place in range(4):
                store(rows, 8 * (lane + place) + point, turned[place])


@inlined
def _wrap(index: int, size: int) -> int:
    return index - size if index >= size else index


@inlined
def _clear(floats: Floats, first: int, end: int) -> None:
    for at in range(first, end, LANES):
        store(floats, at, splat(0, LANES))


@inlined
def _reached(bands: Ints, z: int, size_z: int, band_shift: int, order: int) -> int:
    """A bit for each band of a plane's rows to which a share may have added."""
    reached = 0
    for point in range(order):
        reached |= bands[_wrap(z + size_z - point, size_z)]
    for _ in range(((order - 2) >> band_shift) + 1):
        reached |= reached << 1
    return reached


@inlined
def _first_rows(reached: int, band_shift: int) -> tuple[int, int, int]:
    """The first row and the end of the first stretch of bands, and the later bands."""
    filled = reached | reached - 1
    return bit_span(reached)[0] << band_shift, bit_span(~filled)[0] << band_shift, reached & filled + 1


@compiled
def spread(
    thread: int,
    threads: int,
    stencil: Formula,
    clusters: Floats,
    cluster_count: Ints,
    grid: Floats,
    layout: GridLayout,
    charges: Floats,
    bands: Ints,
    bands_pitch: int,
    band_shift: int,
    order: int,
    width: int,
    thick: bool,
) -> None:
    """An addition waits for earlier ones that it partly overlaps. So consecutive atoms are from distant clusters."""
    _, size_y, size_z, row_pitch, plane_pitch = layout
    own, bands = advance(charges, thread * size_z * plane_pitch), advance(bands, thread * bands_pitch)
    first_z, end_z = share(size_z, thread, threads) if thick else (0, 0)
    low, high = first_z * plane_pitch, end_z * plane_pitch
    _clear(grid, low, high)
    outputs, starts, scaled, along_x = stack_floats(STENCIL), stack_ints(STARTS), stack_floats(ROWS), stack_floats(ROWS)
    for z in range(size_z):  # the last step's charges; clearing them here brings those rows to this core in good order
        reached = 0 if first_z <= z < end_z else _reached(bands, z, size_z, band_shift, order)
        while reached:
            first_y, end_y, reached = _first_rows(reached, band_shift)
            cleared = advance(own, z * plane_pitch)
            for at in range(first_y * row_pitch, min(end_y, size_y + order - 1) * row_pitch, LINE):
                never_unroll()
                store(cleared, at, splat(0, LINE))
                prefetch(cleared, at + plane_pitch)
    for z in range(size_z):
        bands[z] = 0
    for point in range(order, width):
        store(scaled, point * LANES, splat(0, LANES))

    first, end = own_clusters(cluster_count, thread, threads)
    apart = (end - first) // GROUP
    for cluster in range(first, first + apart):
        places = spaced(CLUSTER * cluster, CLUSTER * apart)
        own_charges, all_charged = _charges(clusters, places)
        _stencil(stencil, clusters, places, layout, order, outputs, starts)
        for point in range(order):
            store(scaled, point * LANES, load(outputs, WEIGHTS + point * LANES, LANES) * own_charges)
        _as_rows(scaled, width, along_x)
        for block in range(GROUP):
            _look_ahead(grid if low <= starts[4 * block] < high else own, advance(starts, 4 * block), row_pitch, order)
        for place in range(4):
            charged = all_charged & FIRST_PLACES << place
            while charged:
                lane, charged = bit_span(charged)[0], charged & charged - 1
                atom, row = advance(outputs, lane), load(along_x, 8 * lane, width)
                bands[int(atom[2 * LANES])] |= 1 << (int(atom[LANES]) >> band_shift)
                for point_z in range(order):
                    start = starts[point_z * LANES + lane]
                    plane = advance(grid if (low <= start) & (start < high) else own, start)
                    in_plane = row * atom[WEIGHTS + (2 * order + point_z) * LANES]
                    for point_y in range(order):
                        at, weight = point_y * row_pitch, atom[WEIGHTS + (order + point_y) * LANES]
                        store(plane, at, fma(in_plane, weight, load(plane, at, width)))


@inlined
def _own_rows(layout: GridLayout, rows_together: int, thread: int, threads: int) -> tuple[int, int]:
    """Counted through all planes."""
    first, end = share(layout.size_y * layout.size_z // rows_together, thread, threads)
    return first * rows_together, end * rows_together


@inlined
def _add_rows(plane: Floats, source: Floats, first: int, end: int, row_pitch: int, ahead: int) -> None:
    """And fetch the source's rows that lie so many floats `ahead`."""
    for at in range(first * row_pitch, end * row_pitch, LINE):
        never_unroll()
        store(plane, at, load(plane, at, LINE) + load(source, at, LINE))
        prefetch(source, at + ahead)


@compiled
def sum_grids(
    thread: int,
    threads: int,
    grid: Floats,
    layout: GridLayout,
    rows_together: int,
    charges: Floats,
    bands: Ints,
    bands_pitch: int,
    band_shift: int,
    order: int,
    width: int,
    thick: bool,
) -> None:
    """Add the shares' own grids, and all halos, to the whole one."""
    size_x, size_y, size_z, row_pitch, plane_pitch = layout
    first, end = _own_rows(layout, rows_together, thread, threads)
    for z in range(first // size_y, (end + size_y - 1) // size_y):
        plane, first_y, end_y = (
            advance(grid, z * plane_pitch),
            max(0, first - z * size_y),
            min(size_y, end - z * size_y),
        )
        owner = ((z + 1) * threads - 1) // size_z if thick else -1  # whose charges are there
        ahead = plane_pitch if (z + 1) * size_y < end else 0  # to this share's next plane
        if owner < 0:
            _clear(plane, first_y * row_pitch, end_y * row_pitch)
        else:
            _add_rows(plane, advance(plane, size_y * row_pitch), 0, order - 1, row_pitch, 0)
        for other in range(threads):
            source = advance(charges, (other * size_z + z) * plane_pitch)
            reached = (
                0 if other == owner else _reached(advance(bands, other * bands_pitch), z, size_z, band_shift, order)
            )
            while reached:
                low, high, reached = _first_rows(reached, band_shift)
                _add_rows(plane, source, max(low, first_y), min(high, end_y), row_pitch, ahead)
                low, high = max(low - size_y, first_y), min(high - size_y, end_y, order - 1)
                _add_rows(plane, advance(source, size_y * row_pitch), low, high, row_pitch, ahead)
        for y in range(first_y, end_y):
            row = advance(plane, y * row_pitch)
            store(row, 0, load(row, 0, width) + load(row, size_x, width))
            store(row, size_x, splat(0, width))


@compiled
def fill_halo(
    thread: int, threads: int, grid: Floats, layout: GridLayout, rows_together: int, order: int, width: int
) -> None:
    size_x, size_y, _, row_pitch, plane_pitch = layout
    first, end = _own_rows(layout, rows_together, thread, threads)
    for z in range(first // size_y, (end + size_y - 1) // size_y):
        for y in range(max(0, first - z * size_y), min(size_y, end - z * size_y)):
            row = advance(grid, z * plane_pitch + y * row_pitch)
            store(row, size_x, load(row, 0, width))
            for x in range(0, size_x + order - 1 if y < order - 1 else 0, LANES):
                store(row, size_y * row_pitch + x, load(row, x, LANES))


@inlined
def _add_along_x(total: Vec, rows: Floats, weights: Floats, points: int) -> Vec:
    """The dot product of each atom's four points with its first so many weights. `rows` has a vector for each place."""
    columns = transpose(load_vectors(rows, 0, FOUR))
    for point in range(4):
        if point < points:
            total = fma(columns[point], load(weights, point * LANES, LANES), total)
    return total


@inlined
def _interpolate(grid: Floats, starts: Ints, outputs: Floats, row_pitch: int, order: int) -> tuple[Vec, Vec, Vec]:
    """The potential at four points along x, and its derivatives in y and z, for the first atom of each block."""
    weights, derivatives = advance(outputs, WEIGHTS), advance(outputs, WEIGHTS + 3 * order * LANES)
    row = row_by_y = row_by_z = splat(0, LANES)
    for point_z in range(order):
        corners, level, level_by_y = listed(starts, point_z * LANES, 4), splat(0, LANES), splat(0, LANES)
        for point_y in range(order):
            values, at = load_blocks(grid, corners, point_y * row_pitch), (order + point_y) * LANES
            level = fma(values, _fill_blocks(load(weights, at, LANES)), level)
            level_by_y = fma(values, _fill_blocks(load(derivatives, at, LANES)), level_by_y)
        at = (2 * order + point_z) * LANES
        weight = _fill_blocks(load(weights, at, LANES))
        row, row_by_y = fma(level, weight, row), fma(level_by_y, weight, row_by_y)
        row_by_z = fma(level, _fill_blocks(load(derivatives, at, LANES)), row_by_z)
    return row, row_by_y, row_by_z


@compiled
def gather(
    thread: int,
    threads: int,
    stencil: Formula,
    force: Formula,
    clusters: Floats,
    cluster_count: Ints,
    forces: Floats,
    grid: Floats,
    layout: GridLayout,
    order: int,
    width: int,
) -> None:
    """`forces` gets a vector for each axis and group of clusters. The atoms in one place of those go together."""
    first, end = own_clusters(cluster_count, thread, threads)
    outputs, starts = stack_floats(STENCIL), stack_ints(STARTS)
    rows, rows_by_y, rows_by_z = stack_floats(FOUR), stack_floats(FOUR), stack_floats(FOUR)
    for each in rows, rows_by_y, rows_by_z:  # what was on the stack may be denormal, which makes arithmetic slow
        _clear(each, 0, FOUR)
    for cluster in range(first, end, GROUP):
        places = spaced(CLUSTER * cluster, CLUSTER)
        charges, charged = _charges(clusters, places)
        _stencil(stencil, clusters, places, layout, order, outputs, starts)
        _look_ahead(grid, starts, layout.row_pitch, order)
        by_x = by_y = by_z = splat(0, LANES)
        for x in range(0, width, 4):
            for place in range(4):
                if charged & FIRST_PLACES << place:
                    at, own_starts, own = place * LANES, advance(starts, place), advance(outputs, place)
                    row, row_by_y, row_by_z = _interpolate(advance(grid, x), own_starts, own, layout.row_pitch, order)
                    store(rows, at, row)
                    store(rows_by_y, at, row_by_y)
                    store(rows_by_z, at, row_by_z)
            weights = advance(outputs, WEIGHTS + x * LANES)
            by_x = _add_along_x(by_x, rows, advance(weights, 3 * order * LANES), order - x)
            by_y = _add_along_x(by_y, rows_by_y, weights, order - x)
            by_z = _add_along_x(by_z, rows_by_z, weights, order - x)
        components, is_charged = evaluate(force, (charges, by_x, by_y, by_z)), larger(charges, 0 - charges) > 0
        for axis in range(3):  # the rows of an atom without charge may not be set
            store(forces, 12 * cluster + axis * LANES, select(is_charged, components[axis], 0))
