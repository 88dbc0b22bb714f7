"""Descriptions of device memory, and how a traced kernel reads and writes each kind.

A buffer holds no data of its own. Every replica has its own copy, unless the buffer is `shared`.
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from mdlite.formula import Number, Value, Variable, Vector
from mdlite.formula.control_flow import end_section
from mdlite.formula.program import record_effect
from mdlite.formula.value import Kind, constant


class Buffer:
    def __init__(self, name: str, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> None:
        self.name, self.shape, self.dtype = name, shape, np.dtype(dtype)
        self.initial: np.ndarray | None = None  # zeros if None
        self.shared = False
        self.watched = False
        self.is_temporary = False

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, {self.shape})"

    @property
    def form(self) -> str:
        """The kind of buffer that a kernel is specialised for: "float", "int", "rows", "accumulator" and so on."""
        return "float" if self.dtype.kind == "f" else "int"

    @property
    def symbol(self) -> Value:
        return Value("buffer", "int", detail=self)

    def watch(self) -> Self:
        """Have this small buffer come back with every submission, so that reading it costs no second wait."""
        self.watched = True
        return self

    def temporary(self) -> Self:
        """Promise that between submissions any part of this buffer may become zeros."""
        self.is_temporary = True
        return self

    def holding(self, data: ArrayLike) -> Self:
        """Make this a constant that all replicas share."""
        self.initial, self.shared = np.ascontiguousarray(data, self.dtype).reshape(self.shape), True
        return self


class Array(Buffer):
    """Floats or ints, one at a time."""

    def __init__(self, name: str, size: int, dtype: DTypeLike = np.float32) -> None:
        super().__init__(name, (size,), dtype)
        self.kind: Kind = "float" if self.dtype.kind == "f" else "int"

    @classmethod
    def of(cls, name: str, data: np.ndarray) -> "Array":
        return cls(name, data.size, np.float32 if data.dtype.kind == "f" else np.int32).holding(data)

    def __getitem__(self, index: Number) -> Value:
        return Value("load", self.kind, (self.symbol, constant(index, "int")))

    def __setitem__(self, index: Number, number: Number) -> None:
        record_effect("store", self.symbol, constant(index, "int"), constant(number, self.kind))

    def raise_flag(self, index: int, condition: Value) -> None:
        """Set an int to 1 if `condition` holds for any item."""
        record_effect("raise_flag", self.symbol, condition, detail=int(index))

    def exchange(self, index: Value, number: Value) -> Value:
        """Store an int, and give the one that was there, atomically. The order of the items is not defined."""
        previous = Variable(0)
        end_section("exchange", self.symbol, index, number, *previous.symbols)
        return previous.value


class Slots(Buffer):
    """Some numbers for each item, as `slots[slot, item]`. An item may read another's, but stores only its own.

    The backend lays them out so that neighbouring items find the same slot side by side. The host does not read them.
    """

    _PADDING = 32  # items, to whole SIMD vectors and warps

    def __init__(self, name: str, slots: int, items: int, dtype: DTypeLike = np.float32) -> None:
        super().__init__(name, (slots, items + -items % self._PADDING), dtype)
        self.kind: Kind = "float" if self.dtype.kind == "f" else "int"
        self._shape = [Value("parameter", "int", detail=int(size)) for size in self.shape]

    def __getitem__(self, place: tuple[Number, Value]) -> Value:
        return Value("load_slot", self.kind, self._operands(*place))

    def __setitem__(self, place: tuple[Number, Value], number: Number) -> None:
        record_effect("store_slot", *self._operands(*place), constant(number, self.kind))

    def _operands(self, slot: Number, item: Value) -> tuple[Value, ...]:
        return self.symbol, *self._shape, constant(slot, "int"), constant(item, "int")


class Rows(Buffer):
    """Four floats to a row: a vector and one more number."""

    def __init__(self, name: str, count: int) -> None:
        super().__init__(name, (count, 4))

    @property
    def form(self) -> str:
        return "rows"

    def load(self, index: Number) -> tuple[Vector, Value]:
        return _parts(Value("load_row", "row", (self.symbol, constant(index, "int"))))

    def __getitem__(self, index: Number) -> Vector:
        return self.load(index)[0]

    def store(self, index: Number, vector: Vector, fourth: Number = 0.0) -> None:
        record_effect("store_row", self.symbol, constant(index, "int"), *map(constant, (*vector, fourth)))


class Table(Buffer):
    """Constants with one line for each item of a launch, stored by column so that loads are contiguous."""

    _PADDING = 16  # the last line repeats up to a multiple of the widest SIMD vector

    def __init__(self, name: str, lines: np.ndarray) -> None:
        columns = np.pad(lines, ((0, -len(lines) % self._PADDING), (0, 0)), mode="edge").T
        super().__init__(name, columns.shape, np.float32 if lines.dtype.kind == "f" else np.int32)
        self.holding(columns)
        self._pitch = Value("parameter", "int", detail=columns.shape[1])

    def line(self) -> list[Value]:
        """The entries of the item that is being traced."""
        kind: Kind = "float" if self.dtype.kind == "f" else "int"
        return [Value("load_own", kind, (self.symbol, self._pitch * column)) for column in range(self.shape[0])]


class Accumulator(Buffer):
    """A vector for each atom that many items may add to: a layer for each share on the CPU, fixed point on a GPU."""

    def __init__(self, name: str, count: int, contended: bool) -> None:
        """Unless it is `contended`, only a backend's own loops add to it."""
        super().__init__(name, (count, 3), np.float64)
        self.contended, self._count = contended, Value("parameter", "int", detail=int(count))

    @property
    def form(self) -> str:
        return "accumulator" if self.contended else "quiet_accumulator"

    def add(self, index: Value, vector: Vector) -> None:
        assert self.contended
        record_effect("accumulate", self.symbol, self._count, index, *map(constant, vector))

    def take(self, index: Value) -> Vector:
        """Read a sum and clear it. No other item of the launch may take it or add to it."""
        record_effect("clear_accumulated", self.symbol, self._count, index)
        return self.peek(index)

    def peek(self, index: Value) -> Vector:
        """Read a sum. No item of the launch may add to it."""
        return _parts(Value("load_accumulated", "row", (self.symbol, self._count, index)))[0]


class Sums(Buffer):
    """Totals over all items: FP64 on the CPU, 64-bit fixed point on a GPU. The host reads them in FP64."""

    def __init__(self, name: str, slots: int) -> None:
        super().__init__(name, (slots,), np.float64)

    @property
    def form(self) -> str:
        return "sums"

    def add(self, slot: int, number: Number) -> None:
        record_effect("add_to_sum", self.symbol, constant(number), detail=slot)

    def __getitem__(self, slot: int) -> Value:
        return Value("load_sum", "float", (self.symbol,), slot)

    def clear(self) -> None:
        """Set every slot to 0. Only a launch of one item may do so."""
        for slot in range(self.shape[0]):
            record_effect("clear_sum", self.symbol, detail=slot)


def _parts(row: Value) -> tuple[Vector, Value]:
    x, y, z, fourth = (Value("part", "float", (row,), part) for part in range(4))
    return Vector(x, y, z), fourth
