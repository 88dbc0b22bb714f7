"""What both kinds of tile need to go through a pruned list's segments. `layout.py` describes the list."""

import numpy as np

from mdlite.backends.cpu.layout import BLOCK, CLUSTER
from mdlite.backends.cpu.simd import Floats, Ints, Vec, inlined, load, prefetch
from mdlite.backends.cpu.target import LANES

Energies = tuple[Vec, Vec]


@inlined
def image_shift(segment: Ints, box: Floats) -> tuple[float, float, float]:
    """From the segment's cluster to its periodic image that lies among the neighbours."""
    a, b, c = np.float32(-segment[1]), np.float32(-segment[2]), np.float32(-segment[3])
    return a * box[0] + b * box[4] + c * box[8], b * box[5] + c * box[9], c * box[10]


@inlined
def four_vectors(pointer: Floats, pitch: int) -> tuple[Vec, Vec, Vec, Vec]:
    return (
        load(pointer, 0, LANES),
        load(pointer, pitch, LANES),
        load(pointer, 2 * pitch, LANES),
        load(pointer, 3 * pitch, LANES),
    )


@inlined
def fetch_early(clusters: Floats, layer: Floats, blocks: Ints, fetched: int) -> int:
    """Two more blocks. A small share would spend a tenth of its time waiting for lines that are in no near cache."""
    end = min(fetched + 2, blocks[0])
    for number in range(fetched, end):
        for line in range(BLOCK):
            prefetch(clusters, CLUSTER * (BLOCK * blocks[1 + number] + line))
            prefetch(layer, CLUSTER * (BLOCK * blocks[1 + number] + line))
    return end
