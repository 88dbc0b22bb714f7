"""An ordinary Python function as plain data, which can be saved, and called again on Values or arrays."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from mdlite.formula.functions import atan2, cos, exp, floor, log, nearest, select, sin, sqrt
from mdlite.formula.value import Number

# ("input", its number), ("constant", its value), or an operation and the places of earlier nodes.
# The last node is the result. Only the result, and the two outcomes of an "if", may be an "if".
Node: TypeAlias = tuple[Any, ...]
Expression: TypeAlias = tuple[Node, ...]

TINY = 1e-36  # under a root or a power, it keeps the derivative at 0 finite


def _root(x: Number) -> Number:
    return sqrt(x + TINY)


def _power(base: Number, exponent: Number) -> Number:
    if isinstance(exponent, float) and (2 * exponent).is_integer():
        whole = base ** math.floor(abs(exponent))
        magnitude = whole if exponent.is_integer() else whole * _root(base)
        return 1 / magnitude if exponent < 0 else magnitude
    parity = abs(exponent - 2 * nearest(exponent / 2))  # a negative base needs a whole exponent
    sign = select(parity <= 0, 1.0, select(parity >= 1, -1.0, math.nan))
    return select(base < 0, sign, 1.0) * exp(exponent * log(abs(base) + TINY))


def _tanh(x: Number) -> Number:
    decay = exp(-2 * abs(x))
    return select(x < 0, -1.0, 1.0) * (1 - decay) / (1 + decay)


# By their names in `math`.
FUNCTIONS: dict[str, Callable[..., Number]] = {
    "sqrt": _root,
    "pow": _power,
    "fabs": abs,
    "hypot": lambda *sides: _root(sum(side * side for side in sides)),
    "exp": exp,
    "log": lambda x, base=math.e: log(x) / log(base),
    "log10": lambda x: log(x) / math.log(10),
    "log2": lambda x: log(x) / math.log(2),
    "sin": sin,
    "cos": cos,
    "tan": lambda x: sin(x) / cos(x),
    "asin": lambda x: atan2(x, _root((1 - x) * (1 + x))),
    "acos": lambda x: atan2(_root((1 - x) * (1 + x)), x),
    "atan": lambda x: atan2(x, 1.0),
    "atan2": atan2,
    "sinh": lambda x: (exp(x) - exp(-x)) / 2,
    "cosh": lambda x: (exp(x) + exp(-x)) / 2,
    "tanh": _tanh,
    "floor": floor,
    "ceil": lambda x: -floor(-x),
    "radians": lambda x: x * (math.pi / 180),
    "degrees": lambda x: x * (180 / math.pi),
}
_OPERATIONS: dict[str, Callable[..., Number]] = FUNCTIONS | {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "neg", "lt", "le")},
    "min": lambda a, b: select(b < a, b, a),
    "max": lambda a, b: select(b > a, b, a),
    "eq": lambda a, b: (a <= b) & (a >= b),
}


def call(expression: Expression, variables: Sequence[Number], parameters: Sequence[Number]) -> Number:
    """The inputs are the variables, then the parameters. A branch that is not taken cannot spoil a gradient."""

    def values_at(point: Sequence[Number]) -> list[Number]:
        inputs, values = [*point, *parameters], list[Number]()
        for operation, *operands in expression:
            if operation in ("input", "constant"):
                values.append(inputs[operands[0]] if operation == "input" else float(operands[0]))
            else:
                values.append(None if operation == "if" else _OPERATIONS[operation](*(values[o] for o in operands)))
        return values

    def outcome(place: int, taken: Number) -> Number:
        operation, *operands = expression[place]
        if operation != "if":  # these selects stop the derivatives of a branch, which may be NaN, where it is not taken
            return values_at([select(taken, variable, 1.0) for variable in variables])[place]
        holds = conditions[operands[0]]
        return select(holds, outcome(operands[1], taken & holds), outcome(operands[2], taken & ~holds))

    conditions = values_at(variables)
    return outcome(len(expression) - 1, True)
