"""exp, log, sin, cos and atan2 in SIMD arithmetic, to about 2e-7. LLVM's own call libm lane by lane."""

import math
from functools import cache

from mdlite.formula import Program, Value, maximum, minimum, nearest, polynomial, select, to_float, to_int, trace
from mdlite.formula.functions import reinterpret

# Each constant in two parts; the first has so few bits that its multiples are exact.
_LOG_2 = 0.693359375, math.log(2) - 0.693359375
_HALF_PI = 1.5703125, math.pi / 2 - 1.5703125


def _exp(x: Value) -> Value:
    bounded = minimum(88.0, maximum(-87.0, x))
    twos = nearest(bounded / math.log(2))
    rest = bounded - twos * _LOG_2[0] - twos * _LOG_2[1]
    power = reinterpret((to_int(twos) + 127) << 23)
    result = polynomial(rest, [1 / math.factorial(n) for n in range(8)]) * power
    return select(x < -87, 0.0, select(x > 88, math.inf, result))


def _log(x: Value) -> Value:
    bits = reinterpret(x)
    twos = ((bits + (0x3F800000 - 0x3F3504F3)) >> 23) - 127  # leaves sqrt(1/2) <= mantissa < sqrt(2)
    mantissa = reinterpret(bits - (twos << 23))
    ratio = (mantissa - 1) / (mantissa + 1)
    result = ratio * polynomial(ratio * ratio, [2 / n for n in (1, 3, 5, 7, 9)]) + to_float(twos) * math.log(2)
    return select(x > 0, select(x < math.inf, result, x), select(x.equals(0), -math.inf, math.nan))


def _sine(x: Value, quarter_turns_ahead: int) -> Value:
    quarters = nearest(x * (2 / math.pi))
    rest = x - quarters * _HALF_PI[0] - quarters * _HALF_PI[1]
    sine = rest * polynomial(rest * rest, [(-1) ** n / math.factorial(2 * n + 1) for n in range(5)])
    cosine = polynomial(rest * rest, [(-1) ** n / math.factorial(2 * n) for n in range(5)])
    quadrant = to_int(quarters) + quarter_turns_ahead
    magnitude = select((quadrant & 1).equals(0), sine, cosine)
    return select((quadrant & 2).equals(0), magnitude, -magnitude)


def _atan2(y: Value, x: Value) -> Value:
    small, large = minimum(abs(x), abs(y)), maximum(abs(y), abs(x))
    past_eighth = small > large * math.tan(math.pi / 8)
    tangent = select(past_eighth, small - large, small) / select(past_eighth, small + large, maximum(1e-37, large))
    angle = tangent * polynomial(tangent * tangent, [(-1) ** n / (2 * n + 1) for n in range(8)])
    angle = angle + select(past_eighth, math.pi / 4, 0.0)
    angle = select(abs(y) > abs(x), math.pi / 2 - angle, angle)
    angle = select(x < 0, math.pi - angle, angle)
    return select(y < 0, -angle, angle)


@cache
def elementary_functions() -> dict[str, Program]:
    return {
        "exp": trace(lambda x: [_exp(x)], "float"),
        "log": trace(lambda x: [_log(x)], "float"),
        "sin": trace(lambda x: [_sine(x, 0)], "float"),
        "cos": trace(lambda x: [_sine(x, 1)], "float"),
        "atan2": trace(lambda y, x: [_atan2(y, x)], "float", "float"),
    }
