"""Short-range forces without a list: a tile of four atoms against the blocks of atoms before it.

The four atoms go through the formula together, which keeps the processor busy. A block out of reach is skipped.
"""

from typing import Any

from mdlite.backends.cpu.layout import DIRECT_BLOCK as BLOCK
from mdlite.backends.cpu.layout import FIRST_SHARES_LAYER, SUMS_PITCH
from mdlite.backends.cpu.simd import (
    Doubles,
    Floats,
    Formula,
    Ints,
    Vec,
    advance,
    bit_is_clear,
    compiled,
    evaluate,
    fma,
    inlined,
    larger,
    load,
    load_transposed,
    lowest,
    smaller,
    splat,
    stack_floats,
    store,
    to_bits,
    total,
    totals,
    transpose,
)
from mdlite.backends.cpu.target import LANES
from mdlite.backends.interface import COULOMB_SLOT, LENNARD_JONES_SLOT, VIRIAL_PAIRS

# The vectors of a block. The host fills the first three; PADDING is added to a tile's squared distances.
A, B, PADDING, X, Y, Z, CHARGE, FX, FY, FZ = (LANES * number for number in range(10))
TILE, ADDITIONS = 4 * LANES, 8 * LANES  # floats on the stack
ALL_LANES = (1 << LANES) - 1

# A tile has a vector for each slot of the sums. The compiler drops those that a launch does not ask for.
VIRIAL_SLOTS, SLOTS = len(VIRIAL_PAIRS), len(VIRIAL_PAIRS) + 2
COULOMB, LENNARD_JONES, PARTIAL_SUMS = COULOMB_SLOT * LANES, LENNARD_JONES_SLOT * LANES, SLOTS * LANES

Triple = tuple[Vec, Vec, Vec]
Atom = tuple[Triple, Triple]  # its position, and its charge, a and b, in all lanes
Pairs = tuple[Triple, Vec]  # of an atom with a block: the separations and their squares


@inlined
def _triple(block: Floats, first: int) -> Triple:
    return load(block, first, LANES), load(block, first + LANES, LANES), load(block, first + 2 * LANES, LANES)


@inlined
def _position(tile: Floats, place: int) -> Triple:
    return splat(tile[X + place], LANES), splat(tile[Y + place], LANES), splat(tile[Z + place], LANES)


@inlined
def _separation(nearest_image: Formula, periodic: bool, start: Triple, end: Triple) -> Triple:
    apart = end[0] - start[0], end[1] - start[1], end[2] - start[2]
    return evaluate(nearest_image, apart) if periodic else apart


@inlined
def _is_isolated(blocks: Floats, count: int, box: Floats, cutoff: float) -> bool:
    """Whether no atom is within the cut-off of any periodic image."""
    for axis in range(3):
        low = high = load(blocks, X + axis * LANES, LANES)
        for block in range(count):
            coordinates = load(blocks, block * BLOCK + X + axis * LANES, LANES)
            low, high = smaller(low, coordinates), larger(high, coordinates)
        if box[5 * axis] > 0 and to_bits(high - lowest(low) > box[5 * axis] - cutoff):
            return False
    return True


@inlined
def _make_whole(nearest_image: Formula, blocks: Floats, count: int) -> None:
    """Move the atoms to their images nearest to the first."""
    first = _position(blocks, 0)
    for block in range(count):
        x, y, z = position = _triple(blocks, block * BLOCK + X)
        dx, dy, dz = _separation(nearest_image, False, first, position)
        near = _separation(nearest_image, True, first, position)
        store(blocks, block * BLOCK + X, (x + (near[0] - dx), y + (near[1] - dy), z + (near[2] - dz)))


@inlined
def _atom(tile: Floats, place: int) -> Atom:
    """Taken before the loop over the blocks: for all that the compiler knows, that loop's stores change them."""
    charge, a, b = splat(tile[CHARGE + place], LANES), splat(tile[A + place], LANES), splat(tile[B + place], LANES)
    return _position(tile, place), (charge, a, b)


@inlined
def _measure(nearest_image: Formula, periodic: bool, atom: Atom, other: Floats, added: Vec) -> Pairs:
    dx, dy, dz = apart = _separation(nearest_image, periodic, atom[0], _triple(other, X))
    return apart, fma(dx, dx, fma(dy, dy, fma(dz, dz, added)))


@inlined
def _add_scaled(sums: Triple, scale: Vec, vector: Triple) -> Triple:
    return fma(scale, vector[0], sums[0]), fma(scale, vector[1], sums[1]), fma(scale, vector[2], sums[2])


@inlined
def _interact(full: Formula, atom: Atom, place: int, pairs: Pairs, given: Any) -> Vec:
    """One atom of the tile with a block. Returns |F|/r."""
    (charge, a, b), ((dx, dy, dz), squared), (other, exclusions, first_bit, partial_sums) = atom[1], pairs, given
    included, charges = bit_is_clear(exclusions, 0, first_bit + place), load(other, CHARGE, LANES) * charge
    other_a, other_b = load(other, A, LANES), load(other, B, LANES)
    scale, coulomb, dispersion = evaluate(full, (squared, included, charges, a, b, other_a, other_b))
    squares = _add_scaled(_triple(partial_sums, 0), scale, (dx * dx, dy * dy, dz * dz))
    store(partial_sums, 0, squares)
    store(partial_sums, 3 * LANES, _add_scaled(_triple(partial_sums, 3 * LANES), scale, (dx * dy, dx * dz, dy * dz)))
    store(partial_sums, COULOMB, load(partial_sums, COULOMB, LANES) + coulomb)
    store(partial_sums, LENNARD_JONES, load(partial_sums, LENNARD_JONES, LANES) + dispersion)
    return scale


@inlined
def _add_tile(full: Formula, nearest_image: Formula, periodic: bool, atom: int, given: Any) -> None:
    """The tile that starts with this atom, against its own block and all before it."""
    blocks, exclusions, repeats, limit, partial_sums = given
    tile, zero = advance(blocks, atom // LANES * BLOCK + atom % LANES), splat(0, LANES)
    additions = stack_floats(ADDITIONS)
    for place in range(4):  # to the squared distances: in its own block, where only earlier atoms count, and elsewhere
        padding = splat(tile[PADDING + place], LANES)
        store(additions, place * LANES, padding + load(repeats, LANES - atom % LANES - place, LANES))
        store(additions, TILE + place * LANES, padding)
    own = _atom(tile, 0), _atom(tile, 1), _atom(tile, 2), _atom(tile, 3)
    on_a = on_b = on_c = on_d = zero, zero, zero  # minus the forces
    added = additions
    for block in range(atom // LANES, -1, -1):
        other = advance(blocks, block * BLOCK)
        a = _measure(nearest_image, periodic, own[0], other, load(added, 0, LANES))
        b = _measure(nearest_image, periodic, own[1], other, load(added, LANES, LANES))
        c = _measure(nearest_image, periodic, own[2], other, load(added, 2 * LANES, LANES))
        d = _measure(nearest_image, periodic, own[3], other, load(added, 3 * LANES, LANES))
        added = advance(additions, TILE)
        if to_bits(smaller(smaller(a[1], b[1]), smaller(c[1], d[1])) > limit) != ALL_LANES:
            shared = other, advance(exclusions, block * LANES), atom & 31, partial_sums
            scale_a, scale_b = _interact(full, own[0], 0, a, shared), _interact(full, own[1], 1, b, shared)
            scale_c, scale_d = _interact(full, own[2], 2, c, shared), _interact(full, own[3], 3, d, shared)
            on_a, on_block = _add_scaled(on_a, scale_a, a[0]), _add_scaled(_triple(other, FX), scale_a, a[0])
            on_b, on_block = _add_scaled(on_b, scale_b, b[0]), _add_scaled(on_block, scale_b, b[0])
            on_c, on_block = _add_scaled(on_c, scale_c, c[0]), _add_scaled(on_block, scale_c, c[0])
            on_d, on_block = _add_scaled(on_d, scale_d, d[0]), _add_scaled(on_block, scale_d, d[0])
            store(other, FX, on_block)
    for axis in range(3):
        at = FX + axis * LANES
        store(tile, at, load(tile, at, 4) - totals((on_a[axis], on_b[axis], on_c[axis], on_d[axis])))


@compiled
def forces(
    thread: int,
    threads: int,
    full: Formula,
    nearest_image: Formula,
    positions: Floats,
    box: Floats,
    cutoff: float,
    atoms: int,
    exclusions: Ints,
    repeats: Floats,
    blocks: Floats,
    pitch: int,
    layers: Floats,
    sums: Doubles,
    with_virial: int,
    with_energies: int,
) -> None:
    """Bit i % 32 of exclusions[i // 32, j] is set if i excludes j. `repeats` is a vector of 0, then one of FAR^2."""
    count, tiles, zero = (atoms + LANES - 1) // LANES, (atoms + 3) // 4, splat(0, LANES)
    blocks, sums = advance(blocks, thread * pitch * BLOCK), advance(sums, SUMS_PITCH * thread)
    scratch, partial_sums = stack_floats(TILE), stack_floats(PARTIAL_SUMS)
    for block in range(count):
        for lane in range(LANES):
            store(scratch, 4 * lane, load(positions, 4 * min(block * LANES + lane, atoms - 1), 4))
        store(blocks, block * BLOCK + X, load_transposed(scratch, 0, 4))
        store(blocks, block * BLOCK + FX, (zero, zero, zero))
    periodic = True
    for attempt in range(2):
        if periodic and attempt:
            _make_whole(nearest_image, blocks, count)
        periodic = periodic and not _is_isolated(blocks, count, box, cutoff)

    for turn in range((tiles + threads - 1) // threads):
        # The longest go first, and to the last shares, since the first get the maps' odd vectors.
        atom = 4 * (tiles - 1 - turn * threads - (thread if turn & 1 else threads - 1 - thread))
        if atom < 0:
            break
        for slot in range(SLOTS):
            store(partial_sums, slot * LANES, zero)
        given = blocks, advance(exclusions, atom // 32 * count * LANES), repeats, cutoff * cutoff * 1.0001, partial_sums
        if periodic:
            _add_tile(full, nearest_image, True, atom, given)
        else:
            _add_tile(full, nearest_image, False, atom, given)
        for slot in range(SLOTS if with_energies else VIRIAL_SLOTS if with_virial else 0):
            sums[slot] += total(load(partial_sums, slot * LANES, LANES))

    own_layer = FIRST_SHARES_LAYER + thread if threads > 1 else 0
    for atom in range(0, atoms, 4):
        tile, layer = advance(blocks, atom // LANES * BLOCK + atom % LANES), advance(layers, 4 * own_layer * atoms)
        rows = transpose((load(tile, FX, 4), load(tile, FY, 4), load(tile, FZ, 4), splat(0, 4)))
        for place in range(4):
            if atom + place < atoms:
                store(layer, 4 * (atom + place), load(layer, 4 * (atom + place), 4) + rows[place])
