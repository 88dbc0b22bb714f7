"""The functions that a formula may call. Each takes Values, floats or numpy arrays."""

from collections.abc import Callable, Sequence

import numpy as np

from mdlite.formula.value import Number, Value, alike, apply


def _function(operation: str, on_arrays: Callable[..., Number]) -> Callable[..., Number]:
    def function(*numbers: Number) -> Number:
        symbolic = any(isinstance(number, Value) for number in numbers)
        return apply(operation, *numbers) if symbolic else on_arrays(*numbers)

    return function


sqrt = _function("sqrt", np.sqrt)
exp = _function("exp", np.exp)
log = _function("log", np.log)
sin = _function("sin", np.sin)
cos = _function("cos", np.cos)
atan2 = _function("atan2", np.arctan2)
floor = _function("floor", np.floor)
nearest = _function("nearest", np.rint)


def select(condition: Number, if_true: Number, if_false: Number) -> Number:
    if isinstance(condition, bool):
        return if_true if condition else if_false
    if not isinstance(condition, Value):
        return np.where(condition, if_true, if_false)
    choices = alike(if_true, if_false)
    return Value("select", choices[0].kind, (condition, *choices))


def minimum(a: Number, b: Number) -> Number:
    """`b` if either is NaN."""
    return select(a < b, a, b)


def maximum(a: Number, b: Number) -> Number:
    """`b` if either is NaN."""
    return select(a > b, a, b)


def polynomial(x: Number, coefficients: Sequence[Number]) -> Number:
    """c[0] + c[1] x + c[2] x^2 + ..."""
    total = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = coefficient + total * x
    return total


def to_float(x: Number) -> Number:
    return Value("to_float", "float", (x,)) if isinstance(x, Value) else np.asarray(x, float)


def to_int(x: Number) -> Number:
    """Rounds toward zero."""
    return Value("to_int", "int", (x,)) if isinstance(x, Value) else np.asarray(x).astype(int)


def stop_gradient(x: Number) -> Number:
    """The same number, which differentiation takes for a constant."""
    return reinterpret(reinterpret(x)) if isinstance(x, Value) else x


def multiply_high(a: Value, b: Number) -> Value:
    """The upper half of the 64-bit product of two unsigned integers."""
    return apply("multiply_high", a, b)


def reinterpret(x: Value) -> Value:
    """The bits of a float as an int, or of an int as a float."""
    return Value("reinterpret", "int" if x.kind == "float" else "float", (x,))
