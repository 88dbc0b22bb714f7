"""Reverse-mode differentiation, which turns an energy into forces."""

from collections.abc import Callable, Sequence

from mdlite.formula.functions import cos, select, sin
from mdlite.formula.program import ancestry
from mdlite.formula.value import Number, Value, constant


def _atan2(slope: Value, _: Value, y: Value, x: Value) -> tuple[Value, Value]:
    scaled = slope / (x * x + y * y)
    return scaled * x, -(scaled * y)


# operation: (slope of the output against the result, result, *operands) -> slope against each operand
_RULES: dict[str, Callable[..., tuple[Number, ...]]] = {
    "add": lambda slope, _, a, b: (slope, slope),
    "negate": lambda slope, _, a: (-slope,),
    "multiply": lambda slope, _, a, b: (slope * b, slope * a),
    "fma": lambda slope, _, a, b, c: (slope * b, slope * a, slope),
    "divide": lambda slope, result, a, b: (slope * (1 / b), -(slope * (1 / b) * result)),
    "sqrt": lambda slope, result, a: (0.5 * slope * (1 / result),),
    "exp": lambda slope, result, a: (slope * result,),
    "log": lambda slope, _, a: (slope / a,),
    "sin": lambda slope, _, a: (slope * cos(a),),
    "cos": lambda slope, _, a: (-(slope * sin(a)),),
    "atan2": _atan2,
    "abs": lambda slope, _, a: (select(a < 0, -slope, slope),),
    "select": lambda slope, _, condition, a, b: (0, select(condition, slope, 0), select(condition, 0, slope)),
}


def gradient(function: Callable[..., Number], *point: Number) -> tuple[Value, Sequence[Value]]:
    """`function(*point)`, and its derivative with respect to each argument."""
    # Fresh variables keep sums and products in `function` from fusing with those that made `point`.
    variables = [Value("identity", "float", (constant(number),)) for number in point]
    output = constant(function(*variables))
    first_of = _first_equals(ancestry([output]))
    slopes = {first_of[output]: constant(1)}
    for value in reversed(first_of):
        if value not in slopes or value in variables:
            continue
        if value.operation == "identity":
            operand_slopes: tuple[Number, ...] = (slopes[value],)
        elif value.operation in _RULES:
            operand_slopes = _RULES[value.operation](slopes[value], value, *value.operands)
        else:
            continue  # loads, rounding and the like are flat
        for operand, slope in zip(value.operands, operand_slopes):
            if operand.kind == "float":
                slopes[first_of[operand]] = slopes.get(first_of[operand], 0) + slope
    return output, [slopes.get(variable, constant(0)) for variable in variables]


def _first_equals(values: list[Value]) -> dict[Value, Value]:
    """For each value, the first that is computed in the same way, so that repeated work is differentiated once."""
    first_of: dict[Value, Value] = {}
    known: dict[object, Value] = {}
    for value in values:
        recipe = value.operation, value.kind, tuple(map(first_of.get, value.operands)), value.detail
        first_of[value] = known.setdefault(recipe, value) if value.operation in (*_RULES, "constant") else value
    return first_of
