"""The symbolic number that stands in for real ones while a formula is traced."""

from contextvars import ContextVar
from typing import Any, Literal, TypeAlias

import numpy as np

# float: 32 bits. int: 32 bits that wrap around. row: four floats that are loaded together.
Kind: TypeAlias = Literal["float", "int", "bool", "row", "effect"]
Number: TypeAlias = Any  # a Value, a Python number or a numpy array

SECTION: ContextVar[Any] = ContextVar("section", default=None)  # the `program.Section` that is being traced


class Value:
    """The result of `operation` on `operands`. `detail` holds what is known before the kernel runs."""

    __slots__ = ("detail", "kind", "operands", "operation", "section")
    __array_ufunc__ = None  # numpy scalars defer to the reflected operators below

    def __init__(self, operation: str, kind: Kind, operands: tuple["Value", ...] = (), detail: Any = None) -> None:
        self.operation, self.kind, self.operands, self.detail = operation, kind, operands, detail
        self.section = SECTION.get()

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot branch on a computed value; use select(condition, a, b)")

    def __add__(self, other: Number) -> "Value":
        return _add(*alike(self, other))

    def __radd__(self, other: Number) -> "Value":
        return _add(*alike(other, self))

    def __sub__(self, other: Number) -> "Value":
        return self + -other

    def __rsub__(self, other: Number) -> "Value":
        return other + -self

    def __mul__(self, other: Number) -> "Value":
        if not isinstance(other, Value | int | float | np.number):
            return NotImplemented
        return _multiply(*alike(self, other))

    __rmul__ = __mul__

    def __truediv__(self, other: Number) -> "Value":
        return apply("divide", self, other) if isinstance(other, Value) else self * (1 / other)

    def __rtruediv__(self, other: Number) -> "Value":
        return apply("divide", other, self)

    def __floordiv__(self, other: Number) -> "Value":
        """For integers that are not negative."""
        return apply("quotient", self, other)

    def __neg__(self) -> "Value":
        if self.operation == "constant":
            return constant(-self.detail, self.kind)
        return self.operands[0] if self.operation == "negate" else apply("negate", self)

    def __abs__(self) -> "Value":
        return apply("abs", self)

    def __pow__(self, exponent: int) -> "Value":
        if exponent != int(exponent):
            raise TypeError("a formula takes whole powers only; use sqrt, or exp and log")
        if exponent <= 1:
            return self if exponent == 1 else 1 / self**-exponent if exponent else constant(1, self.kind)
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half

    def __lt__(self, other: Number) -> "Value":
        return Value("less", "bool", alike(self, other))

    def __gt__(self, other: Number) -> "Value":
        return Value("less", "bool", alike(other, self))

    def __le__(self, other: Number) -> "Value":
        return Value("less_or_equal", "bool", alike(self, other))

    def __ge__(self, other: Number) -> "Value":
        return Value("less_or_equal", "bool", alike(other, self))

    def equals(self, other: Number) -> "Value":
        return Value("equal", "bool", alike(self, other))

    def __and__(self, other: Number) -> "Value":
        return apply("and", self, other)

    def __or__(self, other: Number) -> "Value":
        return apply("or", self, other)

    def __xor__(self, other: Number) -> "Value":
        return apply("xor", self, other)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def __invert__(self) -> "Value":
        return self ^ (True if self.kind == "bool" else -1)

    def __lshift__(self, bits: "int | Value") -> "Value":
        return apply("shift_left", self, bits)

    def __rshift__(self, bits: "int | Value") -> "Value":
        """Fills with zeros, whatever the sign."""
        return apply("shift_right", self, bits)


def _signed(number: int) -> int:
    return (int(number) + 2**31) % 2**32 - 2**31


def constant(number: Number, kind: Kind = "float") -> Value:
    """`number` as it is if it is a Value, or else baked into the kernel."""
    if isinstance(number, Value):
        return number
    detail = float(number) if kind == "float" else bool(number) if kind == "bool" else _signed(number)
    return Value("constant", kind, detail=detail)


def alike(*numbers: Number) -> tuple[Value, ...]:
    """The numbers as Values of one kind."""
    if len(numbers) == 2 and type(numbers[0]) is type(numbers[1]) is Value and numbers[0].kind == numbers[1].kind:
        return numbers  # the usual case, which is worth a shortcut at every start
    kinds = {number.kind for number in numbers if isinstance(number, Value)}
    if not kinds:
        kinds = {"int" if all(isinstance(number, int) for number in numbers) else "float"}
    if len(kinds) > 1:
        raise TypeError(f"a formula mixes {' and '.join(sorted(kinds))}; use to_float, to_int or select")
    (kind,) = kinds
    return tuple(constant(number, kind) for number in numbers)


def apply(operation: str, *numbers: Number) -> Value:
    operands = alike(*numbers)
    return Value(operation, operands[0].kind, operands)


def _is(value: Value, number: float) -> bool:
    return value.operation == "constant" and value.detail == number


def _add(a: Value, b: Value) -> Value:
    """Products fuse into sums here and nowhere else, so an expression has the same bits in every kernel."""
    if _is(a, 0) or _is(b, 0):
        return b if _is(a, 0) else a
    if a.operation == b.operation == "constant":
        return constant(a.detail + b.detail, a.kind)
    if a.kind == "float":
        for term, rest in (b, a), (a, b):
            if term.operation == "multiply":
                return apply("fma", *term.operands, rest)
            if term.operation == "negate" and term.operands[0].operation == "multiply":
                left, right = term.operands[0].operands
                return apply("fma", -left, right, rest)
    return apply("add", a, b)


def _multiply(a: Value, b: Value) -> Value:
    if a.operation == b.operation == "constant":
        return constant(a.detail * b.detail, a.kind)
    for factor, rest in (a, b), (b, a):
        if _is(factor, 0):
            return factor
        if _is(factor, 1):
            return rest
    return apply("multiply", a, b)
