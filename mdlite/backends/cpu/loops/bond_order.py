"""Bond-order forces, an atom to a lane. `backends/bond_order.py` describes the lists and the formulas.

Candidates are stored by blocks of LANES atoms, as [block, place, lane]. An atom pads its lists with its own number.
"""

import numpy as np

from mdlite.backends.bond_order import MOST_CANDIDATES, NEARBY_CELLS, OWN_CELL, SLOTS_PER_ATOM
from mdlite.backends.cpu.layout import SUMS_PITCH
from mdlite.backends.cpu.simd import (
    Doubles,
    Floats,
    Formula,
    Ints,
    Vec,
    advance,
    compiled,
    evaluate,
    fma,
    inlined,
    load,
    share,
    splat,
    stack_floats,
    store,
    to_bits,
    total,
)
from mdlite.backends.cpu.target import LANES
from mdlite.backends.interface import VIRIAL_PAIRS

LIST = MOST_CANDIDATES * LANES
ARM, SLOPE = 5 * LANES, 3 * LANES  # floats for each place in a block
ARMS, SLOPES = 5 * LIST, 3 * LIST


@inlined
def _scalar(formula: Formula, first: int, second: int) -> float:
    lanes = stack_floats(LANES)
    store(lanes, 0, evaluate(formula, (first, second))[0])
    return lanes[0]


@compiled
def hash_cells(
    thread: int,
    threads: int,
    first_slot: Formula,
    atoms: int,
    positions: Floats,
    box: Floats,
    listed_positions: Floats,
    listed_box: Floats,
    stale: Ints,
    claims: Ints,
    slot_atoms: Ints,
) -> None:
    if thread:
        return
    stale[1] = stale[0]
    if not stale[0]:
        return
    for index in range(12):
        listed_box[index] = box[index]
    for atom in range(atoms):
        store(listed_positions, 4 * atom, load(positions, 4 * atom, 4))
        slot = int(_scalar(first_slot, atom, OWN_CELL))
        while claims[slot]:
            slot = (slot + 1) % (SLOTS_PER_ATOM * atoms)
        claims[slot], slot_atoms[slot] = 1, atom


@compiled
def _search(
    first_slot: Formula, gap: Formula, skin: float, atoms: int, claims: Ints, slot_atoms: Ints, atom: int, found: Floats
) -> int:
    """The number of the atom's candidates, or one more than there is room for. Cells may share slots."""
    count = 0
    for cell in range(NEARBY_CELLS):
        slot = int(_scalar(first_slot, atom, cell))
        while claims[slot]:
            other = slot_atoms[slot]
            slot = slot + 1 if slot + 1 < SLOTS_PER_ATOM * atoms else 0
            if not _scalar(gap, atom, other) < skin:
                continue
            place = 0
            while place < count and found[place * LANES] < other:
                place += 1
            if place < count and found[place * LANES] == other:
                continue
            if count == MOST_CANDIDATES:
                return count + 1
            for later in range(count, place, -1):
                found[later * LANES] = found[(later - 1) * LANES]
            found[place * LANES] = other
            count += 1
    return count


@inlined
def _pick_bonds(gap: Formula, own: Vec, candidates: Floats, most: int, bonded: Floats) -> int:
    """Returns the largest number of bonds."""
    counts, longest = stack_floats(LANES), 0
    store(counts, 0, splat(0.0, LANES))
    for place in range(most):
        store(bonded, place * LANES, own)
        close = to_bits(evaluate(gap, (own, load(candidates, place * LANES, LANES)))[0] < 0.0)
        for lane in range(LANES if close else 0):
            if close >> lane & 1:
                count = int(counts[lane])
                bonded[count * LANES + lane] = candidates[place * LANES + lane]
                counts[lane], longest = count + 1, max(longest, count + 1)
    return longest


@inlined
def _arm_at(arms: Floats, place: int) -> tuple[Vec, Vec, Vec, Vec, Vec]:
    at = advance(arms, place * ARM)
    x, y, z = load(at, 0, LANES), load(at, LANES, LANES), load(at, 2 * LANES, LANES)
    return x, y, z, load(at, 3 * LANES, LANES), load(at, 4 * LANES, LANES)


@inlined
def _add_slope(slopes: Floats, place: int, factor: Vec, slope: tuple[Vec, Vec, Vec]) -> None:
    for axis in range(3):
        index = place * SLOPE + axis * LANES
        store(slopes, index, fma(factor, slope[axis], load(slopes, index, LANES)))


@inlined
def _differentiate(crowding: Formula, bond: Formula, arms: Floats, count: int, slopes: Floats) -> Vec:
    """Returns the atoms' energies, and adds their gradients by each arm to `slopes`."""
    energy = splat(0.0, LANES)
    for j in range(count):
        arm, zeta = _arm_at(arms, j), splat(0.0, LANES)
        for k in range(count):
            if k != j:
                zeta += evaluate(crowding, arm + _arm_at(arms, k))[0]
        more, x, y, z, by_zeta = evaluate(bond, arm + (zeta,))  # noqa: RUF005
        energy += more
        _add_slope(slopes, j, splat(1.0, LANES), (x, y, z))
        for k in range(count):
            if k != j:
                _, x, y, z, other_x, other_y, other_z = evaluate(crowding, arm + _arm_at(arms, k))
                _add_slope(slopes, j, by_zeta, (x, y, z))
                _add_slope(slopes, k, by_zeta, (other_x, other_y, other_z))
    return energy


@compiled
def add_forces(
    thread: int,
    threads: int,
    first_slot: Formula,
    gap: Formula,
    arm: Formula,
    crowding: Formula,
    bond: Formula,
    skin: float,
    atoms: int,
    stale: Ints,
    claims: Ints,
    slot_atoms: Ints,
    candidates: Floats,
    counts: Ints,
    forces: Floats,
    sums: Doubles,
    energy_slot: int,
) -> None:
    """Nothing is summed if `energy_slot` is negative."""
    layer, own_sums = advance(forces, 4 * atoms * thread), advance(sums, SUMS_PITCH * thread)
    numbers, bonded, arms, slopes = stack_floats(LANES), stack_floats(LIST), stack_floats(ARMS), stack_floats(SLOPES)
    if thread == 0:
        stale[0] = 0
    first, end = share((atoms + LANES - 1) // LANES, thread, threads)
    for block in range(first, end):
        start, listed, most = block * LANES, advance(candidates, block * LIST), 0
        for lane in range(LANES):
            numbers[lane] = min(start + lane, atoms - 1)
        own, lanes = load(numbers, 0, LANES), min(LANES, atoms - start)
        for place in range(MOST_CANDIDATES if stale[1] else 0):
            store(listed, place * LANES, own)
        for atom in range(start, start + lanes):
            if stale[1]:
                found = advance(listed, atom - start)
                counts[atom] = _search(first_slot, gap, skin, atoms, claims, slot_atoms, atom, found)
            if counts[atom] > MOST_CANDIDATES:
                layer[4 * atom] = np.nan
            most = max(most, min(counts[atom], MOST_CANDIDATES))

        count, zero = _pick_bonds(gap, own, listed, most, bonded), splat(0.0, LANES)
        for place in range(count):
            store(arms, place * ARM, evaluate(arm, (own, load(bonded, place * LANES, LANES))))
            store(slopes, place * SLOPE, (zero, zero, zero))
        energy = _differentiate(crowding, bond, arms, count, slopes)

        for place in range(count):
            for lane in range(lanes):
                other = int(bonded[place * LANES + lane])
                for axis in range(3):
                    slope = slopes[place * SLOPE + axis * LANES + lane]
                    layer[4 * (start + lane) + axis] += slope
                    layer[4 * other + axis] -= slope
        if energy_slot >= 0:
            own_sums[energy_slot] += total(energy)
            for place in range(count):
                for slot in range(len(VIRIAL_PAIRS)):
                    a, b = VIRIAL_PAIRS[slot]
                    along = load(arms, place * ARM + a * LANES, LANES)
                    own_sums[slot] -= total(along * load(slopes, place * SLOPE + b * LANES, LANES))
