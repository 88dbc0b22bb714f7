"""Short-range forces over the pruned list: one atom of a cluster against a vector of neighbouring clusters."""

from typing import Any

import numpy as np

from mdlite.backends.cpu.layout import CLUSTER, END, GROUP, HEADER, SUMS_PITCH
from mdlite.backends.cpu.loops.search import displacement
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
    spaced,
    splat,
    stack_floats,
    store,
    subtract_blocks,
    total,
)
from mdlite.backends.cpu.target import LANES
from mdlite.backends.interface import COULOMB_SLOT, LENNARD_JONES_SLOT

# The cluster in hand lives on the stack, a vector for each number: for each atom x, y, z, q, a, b and its force.
X, Y, Z, CHARGE, A, B, FORCE = (LANES * number for number in range(7))
ATOM = 9 * LANES
OWN = 4 * ATOM


@inlined
def _sweep(
    formulas: Any,
    arrays: Any,
    own: Floats,
    mixed: int,
    entries: Ints,
    count: int,
    masked: bool,
    energies: tuple[Vec, Vec],
) -> tuple[Vec, Vec]:
    """The cluster's first `mixed` atoms have Lennard-Jones interactions."""
    full, coulomb_only = formulas
    clusters, lennard_jones, layer = arrays
    coulomb_energy, lennard_jones_energy = energies
    stride = 2 if masked else 1
    for group in range(count // GROUP):
        others = listed(entries, group * GROUP * stride, stride)
        masks = listed(entries, group * GROUP * 2 + 1, 2) if masked else spaced(0, 0)
        x, y, z = load_blocks(clusters, others, 0), load_blocks(clusters, others, 4), load_blocks(clusters, others, 8)
        charge = load_blocks(clusters, others, 12)
        a, b = load_blocks(lennard_jones, others, 0), load_blocks(lennard_jones, others, 4)
        sum_x = sum_y = sum_z = splat(-0.0, LANES)  # adding to -0 is free
        for place in range(4):
            atom = advance(own, ATOM * place)
            dx, dy, dz = load(atom, X, LANES) - x, load(atom, Y, LANES) - y, load(atom, Z, LANES) - z
            squared = fma(dx, dx, fma(dy, dy, dz * dz))
            included = clear_bits(masks, 4 * place)
            inputs = (
                squared,
                included,
                load(atom, CHARGE, LANES) * charge,
                load(atom, A, LANES),
                load(atom, B, LANES),
                a,
                b,
            )
            results = evaluate(full, inputs) if place < mixed else evaluate(coulomb_only, inputs)
            if masked:
                counted = clear_bits(masks, 16 + 4 * place)
                results = select(counted, results[0], 0), select(counted, results[1], 0), select(counted, results[2], 0)
            fx, fy, fz = results[0] * dx, results[0] * dy, results[0] * dz
            store(atom, FORCE, load(atom, FORCE, LANES) + fx)
            store(atom, FORCE + LANES, load(atom, FORCE + LANES, LANES) + fy)
            store(atom, FORCE + 2 * LANES, load(atom, FORCE + 2 * LANES, LANES) + fz)
            sum_x, sum_y, sum_z = sum_x + fx, sum_y + fy, sum_z + fz
            coulomb_energy, lennard_jones_energy = coulomb_energy + results[1], lennard_jones_energy + results[2]
        subtract_blocks(layer, others, 0, sum_x)
        subtract_blocks(layer, others, 4, sum_y)
        subtract_blocks(layer, others, 8, sum_z)
    return coulomb_energy, lennard_jones_energy


@inlined
def _add_virial(sums: Doubles, x: float, y: float, z: float, fx: float, fy: float, fz: float) -> None:
    sums[0] += x * fx
    sums[1] += y * fy
    sums[2] += z * fz
    sums[3] += x * fy
    sums[4] += x * fz
    sums[5] += y * fz


@inlined
def _net_force(own: Floats, axis: int) -> float:
    force = advance(own, FORCE + axis * LANES)
    halves = (
        load(force, 0, LANES) + load(force, ATOM, LANES),
        load(force, 2 * ATOM, LANES) + load(force, 3 * ATOM, LANES),
    )
    return np.float64(total(halves[0] + halves[1]))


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
    touched: Ints,
    capacity: int,
    lists: Ints,
    list_capacity: int,
    sums: Doubles,
    with_virial: int,
    with_energies: int,
) -> None:
    """Add forces to this thread's layer, which must start at zero for the virial to be right."""
    segment, layer = advance(lists, thread * list_capacity), advance(layers, CLUSTER * thread * capacity)
    sums, own, zero = advance(sums, SUMS_PITCH * thread), stack_floats(OWN), splat(0, LANES)
    formulas, arrays = (full, coulomb_only), (clusters, lennard_jones, layer)
    while segment[0] != END:
        cluster, mixed, energies, net_x, net_y, net_z = segment[0], 0, (zero, zero), 0.0, 0.0, 0.0
        for place in range(4):
            a, b = lennard_jones[cluster + place], lennard_jones[cluster + 4 + place]
            constants = splat(clusters[cluster + 12 + place], LANES), splat(a, LANES), splat(b, LANES), zero, zero, zero
            store(own, ATOM * place + CHARGE, constants)
            mixed += b != 0
        while segment[0] == cluster:
            moved = displacement(segment, box)
            for place in range(4):
                x, y, z = clusters[cluster + place], clusters[cluster + 4 + place], clusters[cluster + 8 + place]
                position = splat(x, LANES) + moved[0], splat(y, LANES) + moved[1], splat(z, LANES) + moved[2]
                store(own, ATOM * place, position)
            plain = advance(segment, HEADER + 2 * segment[4])
            energies = _sweep(formulas, arrays, own, mixed, advance(segment, HEADER), segment[4], True, energies)
            energies = _sweep(formulas, arrays, own, mixed, plain, segment[5], False, energies)
            segment = advance(plain, segment[5])
            if with_virial:  # the shift's share; the unshifted positions' follows below
                before_x, before_y, before_z = net_x, net_y, net_z
                net_x, net_y, net_z = _net_force(own, 0), _net_force(own, 1), _net_force(own, 2)
                _add_virial(sums, moved[0], moved[1], moved[2], net_x - before_x, net_y - before_y, net_z - before_z)
        for place in range(4):
            for axis in range(3):
                layer[cluster + 4 * axis + place] += total(load(own, ATOM * place + FORCE + axis * LANES, LANES))
        if with_energies:
            sums[COULOMB_SLOT] += total(energies[0])
            sums[LENNARD_JONES_SLOT] += total(energies[1])

    for cluster in range(capacity if with_virial else 0):
        if touched[thread * capacity + cluster]:
            for at in range(CLUSTER * cluster, CLUSTER * cluster + 4):
                x, y, z = np.float64(clusters[at]), np.float64(clusters[at + 4]), np.float64(clusters[at + 8])
                _add_virial(sums, x, y, z, layer[at], layer[at + 4], layer[at + 8])
