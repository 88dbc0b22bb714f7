"""For numba: load and store a whole cluster in each lane. A cluster is four rows of four floats."""

from typing import Any

from llvmlite import ir
from numba.core import types

from mdlite.backends.cpu import vectors
from mdlite.backends.cpu.layout import GROUP
from mdlite.backends.cpu.simd import FLOATS, Intrinsic, intrinsic
from mdlite.backends.cpu.target import LANES
from mdlite.backends.cpu.vectors import LONG, ROW

# Both take the clusters, a vector's length of their offsets, a count of rows, a count of places, and the lanes' side:
# a vector for each place of each row. Memory is moved in whole vectors, which hold GROUP rows, wherever that pays.


def _lanes_clusters(builder: ir.IRBuilder, clusters: ir.Value, offsets: ir.Value, first: int) -> list[ir.Value]:
    """Of every fourth lane. The addresses of all lanes at once would not fit the registers."""
    numbers = [builder.load(builder.gep(offsets, [LONG(lane)])) for lane in range(first, LANES, 4)]
    return [builder.gep(clusters, [builder.zext(number, LONG)]) for number in numbers]


def _vector(builder: ir.IRBuilder, pointer: ir.Value, number: int) -> ir.Value:
    return vectors.address(builder, pointer, LONG(number * LANES), FLOATS.llvm)


def _rows(builder: ir.IRBuilder, clusters: list[ir.Value], count: int) -> list[ir.Value]:
    """For each of the first rows, a vector with a block from each of GROUP clusters."""
    if GROUP == 4:
        whole = [builder.load(_vector(builder, cluster, 0)) for cluster in clusters]
        return vectors.transpose_between_blocks(builder, whole)[:count]
    places = ([vectors.address(builder, cluster, LONG(4 * row), ROW) for cluster in clusters] for row in range(count))
    return [vectors.join(builder, [*map(builder.load, row)]) for row in places]


@intrinsic(prefer_literal=True)
def load_clusters(_: Any, clusters: Any, offsets: Any, rows: Any, places: Any, target: Any) -> Intrinsic:
    row_count, place_count = rows.literal_value, places.literal_value

    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> None:
        by_lane = [_rows(builder, _lanes_clusters(builder, given[0], given[1], first), row_count) for first in range(4)]
        for row, blocks in enumerate(zip(*by_lane)):
            for place, vector in enumerate(vectors.transpose_blocks(builder, blocks)[:place_count]):
                builder.store(vector, _vector(builder, given[4], row * place_count + place))

    return types.void(clusters, offsets, rows, places, target), emit


@intrinsic(prefer_literal=True)
def subtract_from_clusters(_: Any, clusters: Any, offsets: Any, places: Any, source: Any) -> Intrinsic:
    """From their first three rows. Offsets may repeat."""
    place_count = places.literal_value

    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> None:
        zero, rows = FLOATS.llvm(None), []
        for row in range(3):
            columns = [builder.load(_vector(builder, given[3], row * place_count + k)) for k in range(place_count)]
            rows.append(vectors.transpose_blocks(builder, [*columns, zero][:4]))
        for first_row in range(0, 3, GROUP):
            for first_lane, together in enumerate(zip(*rows[first_row : first_row + GROUP])):
                if len(together) == 1:
                    parts, kind = vectors.split(builder, together[0]), ROW
                else:
                    parts, kind = vectors.transpose_between_blocks(builder, [*together, zero][:GROUP]), FLOATS.llvm
                for start, part in zip(_lanes_clusters(builder, given[0], given[1], first_lane), parts):
                    place = vectors.address(builder, start, LONG(4 * first_row), kind)
                    builder.store(builder.fsub(builder.load(place), part), place)

    return types.void(clusters, offsets, places, source), emit
