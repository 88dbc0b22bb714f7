"""The loop over a pruned list's segments, which both kinds of tile share. `layout.py` describes the list."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mdlite.backends.cpu.layout import BLOCK, CLUSTER, END, FIRST_BLOCKS, SUMS_PITCH
from mdlite.backends.cpu.loops.clusters import add_virial
from mdlite.backends.cpu.loops.narrow import LONGEST, widened
from mdlite.backends.cpu.records import Lists
from mdlite.backends.cpu.simd import (
    Doubles,
    Floats,
    Formula,
    Ints,
    Vec,
    advance,
    compiled,
    inlined,
    load,
    prefetch,
    splat,
    stack_floats,
    stack_ints,
    store,
    total,
    totals,
)
from mdlite.backends.cpu.target import LANES
from mdlite.backends.interface import COULOMB_SLOT, LENNARD_JONES_SLOT

# The cluster in hand lives on the stack, a vector for each number: for each atom x, y, z, q, a, b and its force.
X, Y, Z, CHARGE, A, B, FORCE = (LANES * number for number in range(7))
ATOM = 9 * LANES
OWN = 4 * ATOM

Energies = tuple[Vec, Vec]


@inlined
def move_to_neighbours(clusters: Floats, segment: Ints, box: Floats, own: Floats) -> tuple[float, float, float]:
    """Put the segment's periodic image of its cluster in `own`. Returns how far that lies from the cluster."""
    a, b, c = np.float32(-segment[1]), np.float32(-segment[2]), np.float32(-segment[3])
    moved = a * box[0] + b * box[4] + c * box[8], b * box[5] + c * box[9], c * box[10]
    for place in range(4):
        atom = advance(clusters, segment[0] + place)
        position = splat(atom[0], LANES) + moved[0], splat(atom[4], LANES) + moved[1], splat(atom[8], LANES) + moved[2]
        store(own, ATOM * place, position)
    return moved


@inlined
def four_vectors(pointer: Floats, pitch: int) -> tuple[Vec, Vec, Vec, Vec]:
    return (
        load(pointer, 0, LANES),
        load(pointer, pitch, LANES),
        load(pointer, 2 * pitch, LANES),
        load(pointer, 3 * pitch, LANES),
    )


@inlined
def _net_force(own: Floats, axis: int) -> float:
    a, b, c, d = four_vectors(advance(own, FORCE + axis * LANES), ATOM)
    return np.float64(total((a + b) + (c + d)))


@inlined
def _fetch_early(clusters: Floats, layer: Floats, blocks: Ints, fetched: int) -> int:
    """Two more blocks. A small share would spend a tenth of its time waiting for lines that are in no near cache."""
    end = min(fetched + 2, blocks[0])
    for number in range(fetched, end):
        for line in range(BLOCK):
            prefetch(clusters, CLUSTER * (BLOCK * blocks[1 + number] + line))
            prefetch(layer, CLUSTER * (BLOCK * blocks[1 + number] + line))
    return end


def over_segments(add_segment: Callable[..., Energies]) -> Any:
    """The loop that adds the pair forces to a share's layer.

    `add_segment` adds those of one segment: on the cluster to `own`, and on its neighbours to the layer.
    """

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
        layers: Floats,
        pruned: Lists,
        first_blocks: Ints,
        sums: Doubles,
        with_virial: int,
        with_energies: int,
        size: int,
    ) -> None:
        lists, list_capacity, capacity = pruned
        segment, layer = advance(lists, thread * list_capacity), advance(layers, CLUSTER * thread * capacity)
        sums, own, zero = advance(sums, SUMS_PITCH * thread), stack_floats(OWN), splat(0, LANES)
        arrays = clusters, lennard_jones, solvent, layer, own
        blocks, fetched, room = advance(first_blocks, thread * FIRST_BLOCKS), 0, stack_ints(LONGEST)
        while segment[0] != END:
            fetched = _fetch_early(clusters, layer, blocks, fetched)
            cluster, energies, net_x, net_y, net_z = segment[0], (zero, zero), 0.0, 0.0, 0.0
            for place in range(4):
                a, b = splat(lennard_jones[cluster + place], LANES), splat(lennard_jones[cluster + 4 + place], LANES)
                store(
                    own, ATOM * place + CHARGE, (splat(clusters[cluster + 12 + place], LANES), a, b, zero, zero, zero)
                )
            while segment[0] == cluster:
                x, y, z = move_to_neighbours(clusters, segment, box, own)
                wide, length = widened(segment, room, CLUSTER * (capacity - LANES))
                energies = add_segment(full, coulomb_only, arrays, wide, energies, size)
                segment = advance(segment, length)
                if with_virial:  # the shift's share; `collect` adds the unshifted positions'
                    before_x, before_y, before_z = net_x, net_y, net_z
                    net_x, net_y, net_z = _net_force(own, 0), _net_force(own, 1), _net_force(own, 2)
                    add_virial(sums, x, y, z, net_x - before_x, net_y - before_y, net_z - before_z)
            for axis in range(3):
                at, forces = cluster + 4 * axis, four_vectors(advance(own, FORCE + axis * LANES), ATOM)
                store(layer, at, load(layer, at, 4) + totals(forces))
            if with_energies:
                sums[COULOMB_SLOT] += total(energies[0])
                sums[LENNARD_JONES_SLOT] += total(energies[1])

    return forces
