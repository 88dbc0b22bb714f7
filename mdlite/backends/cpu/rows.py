"""How a Map reaches the row of four floats that each lane names: one by one, or four at a time if they are in order."""

from collections.abc import Sequence

from llvmlite import ir

from mdlite.backends.cpu import vectors
from mdlite.backends.cpu.vectors import INT, LONG, ROW


class ListedRows:
    """Rows are loaded and stored in pieces, which here are single rows."""

    def __init__(self, builder: ir.IRBuilder, indices: list[ir.Value]) -> None:
        self._builder, self._indices = builder, indices

    def load(self, rows: ir.Value) -> list[ir.Value]:
        return [self._builder.load(self._builder.gep(rows, [index])) for index in self._indices]

    def store(self, rows: ir.Value, pieces: Sequence[ir.Value]) -> None:
        for index, piece in zip(self._indices, pieces):
            self._builder.store(piece, self._builder.gep(rows, [index]))

    def clear(self, rows: ir.Value) -> None:
        self.store(rows, [ROW(None)] * len(self._indices))

    def to_columns(self, pieces: Sequence[ir.Value]) -> list[ir.Value]:
        return vectors.rows_to_columns(self._builder, pieces)

    def from_columns(self, columns: Sequence[ir.Value]) -> list[ir.Value]:
        return vectors.columns_to_rows(self._builder, columns)


class ConsecutiveRows:
    """For 16 lanes, whose masked loads and stores cost nothing. Lanes past the `last` row repeat it."""

    _PIECE = ir.VectorType(vectors.FLOAT, 16)

    def __init__(self, builder: ir.IRBuilder, first: ir.Value, last: ir.Value) -> None:
        self._builder, self._first, self._last = builder, first, last
        left = vectors.splat(builder, builder.trunc(builder.sub(last, first), INT), 16)
        places = (left.type([start + lane // 4 for lane in range(16)]) for start in range(0, 16, 4))
        self._masks = [builder.icmp_signed("<=", each, left) for each in places]

    def load(self, rows: ir.Value) -> list[ir.Value]:
        repeated = vectors.join(self._builder, [self._builder.load(self._builder.gep(rows, [self._last]))] * 4)
        return [self._masked("load", self._PIECE, *place, repeated) for place in self._places(rows)]

    def store(self, rows: ir.Value, pieces: Sequence[ir.Value]) -> None:
        for piece, place in zip(pieces, self._places(rows)):
            self._masked("store", ir.VoidType(), piece, *place)

    def clear(self, rows: ir.Value) -> None:
        self.store(rows, [self._PIECE(None)] * 4)

    def to_columns(self, pieces: Sequence[ir.Value]) -> list[ir.Value]:
        return vectors.transpose_blocks(self._builder, vectors.transpose_between_blocks(self._builder, pieces))

    def from_columns(self, columns: Sequence[ir.Value]) -> list[ir.Value]:
        return vectors.transpose_between_blocks(self._builder, vectors.transpose_blocks(self._builder, columns))

    def _places(self, rows: ir.Value) -> list[tuple[ir.Value, ir.Value, ir.Value]]:
        """Each piece's address, alignment and mask."""
        start = vectors.address(self._builder, rows, self._first, self._PIECE)
        return [(self._builder.gep(start, [LONG(number)]), INT(16), mask) for number, mask in enumerate(self._masks)]

    def _masked(self, operation: str, result: ir.Type, *operands: ir.Value) -> ir.Value:
        signature = ir.FunctionType(result, [operand.type for operand in operands])
        function = self._builder.module.declare_intrinsic(f"llvm.masked.{operation}.v16f32.p0", fnty=signature)
        return self._builder.call(function, operands)


LaneRows = ListedRows | ConsecutiveRows
