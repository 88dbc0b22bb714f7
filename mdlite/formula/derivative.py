"""Reverse-mode differentiation, which turns an energy into forces."""

from collections.abc import Callable, Sequence

from mdlite.formula.functions import cos, select, sin
from mdlite.formula.program import ancestry
from mdlite.formula.value import Number, Value, constant


def _atan2(adjoint: Value, _: Value, y: Value, x: Value) -> tuple[Value, Value]:
    scaled = adjoint / (x * x + y * y)
    return scaled * x, -(scaled * y)


def _product(adjoint: Value, a: Value, b: Value) -> tuple[Number, Number]:
    """The squares of a dot product share their doubled adjoint."""
    return (2 * adjoint * a, 0) if a is b else (adjoint * b, adjoint * a)


# An adjoint is the derivative of the output with respect to a value.
# operation: (the adjoint of its result, the result, *operands) -> what that adds to the adjoint of each operand
_RULES: dict[str, Callable[..., tuple[Number, ...]]] = {
    "add": lambda adjoint, _, a, b: (adjoint, adjoint),
    "negate": lambda adjoint, _, a: (-adjoint,),
    "multiply": lambda adjoint, _, a, b: _product(adjoint, a, b),
    "fma": lambda adjoint, _, a, b, c: (*_product(adjoint, a, b), adjoint),
    "divide": lambda adjoint, result, a, b: (adjoint * (1 / b), -(adjoint * (1 / b) * result)),
    "sqrt": lambda adjoint, result, a: (0.5 * adjoint * (1 / result),),
    "exp": lambda adjoint, result, a: (adjoint * result,),
    "log": lambda adjoint, _, a: (adjoint / a,),
    "sin": lambda adjoint, _, a: (adjoint * cos(a),),
    "cos": lambda adjoint, _, a: (-(adjoint * sin(a)),),
    "atan2": _atan2,
    "abs": lambda adjoint, _, a: (select(a < 0, -adjoint, adjoint),),
    "select": lambda adjoint, _, condition, a, b: (0, select(condition, adjoint, 0), select(condition, 0, adjoint)),
}
_PURE = *_RULES, "constant", "less", "less_or_equal", "equal", "and", "or", "xor"  # equal operands give equal results


def gradient(function: Callable[..., Number], *point: Number) -> tuple[Value, Sequence[Value]]:
    """`function(*point)`, and its derivative with respect to each argument."""
    # Fresh variables keep sums and products in `function` from fusing with those that made `point`.
    variables = [Value("identity", "float", (constant(number),)) for number in point]
    output = constant(function(*variables))
    first_of = _first_equals(ancestry([output]))
    adjoints = {first_of[output]: constant(1)}
    for value in reversed(first_of):
        if value not in adjoints or value in variables:
            continue
        if value.operation == "identity":
            operand_adjoints: tuple[Number, ...] = (adjoints[value],)
        elif value.operation in _RULES:
            operand_adjoints = _RULES[value.operation](adjoints[value], value, *value.operands)
        else:
            continue  # loads, rounding and the like are flat
        for operand, adjoint in zip(value.operands, operand_adjoints):
            if operand.kind == "float":
                adjoints[first_of[operand]] = adjoints.get(first_of[operand], 0) + adjoint
    return output, [adjoints.get(variable, constant(0)) for variable in variables]


def _first_equals(values: list[Value]) -> dict[Value, Value]:
    """For each value, the first that is computed in the same way, so that repeated work is differentiated once."""
    first_of: dict[Value, Value] = {}
    known: dict[object, Value] = {}
    for value in values:
        recipe = value.operation, value.kind, tuple(map(first_of.get, value.operands)), value.detail
        first_of[value] = known.setdefault(recipe, value) if value.operation in _PURE else value
    return first_of
