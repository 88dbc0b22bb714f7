"""What users may write, and what they are told otherwise."""

import math
import math as maths
import random
from math import erf, exp, log

import numpy as np
import pytest

import mdlite
from mdlite.formula.capture import capture
from mdlite.formula.expression import call

from .systems import cluster


def helper(r):
    return exp(-r) + maths.cos(r)


def nested(r, k):
    import math as inner

    def well(x):
        return inner.sqrt(x) * helper(x)

    return sum(well(r * n) for n in range(1, 4)) + log(r, 3) * k


def piecewise(r, k):
    if 0.2 < r <= 0.5 and k != 0:
        return k * math.sqrt(0.5 - r)
    elif r > 0.8 or not k:
        return 3
    r *= 2
    return -r if r < 1.3 else max(r, 1.45, k)


WRITTEN = [
    nested,
    piecewise,
    lambda r, k: r**0.5 + r**-1.5 + r**k + 2**r + (r - 0.5) ** round(3.0) + pow(r, 0.3) + math.pow(r, -6),
    lambda r, k: (r - 0.5) ** (k // 1 + 2) + r % 0.3 + math.ceil(5 * r) + math.floor(5 * r),
    lambda r, k: abs(r - 0.5) + min(r, 0.4) + math.tanh(4 * r - 2) + math.acos(r) + math.asin(r) + math.tan(r),
    lambda r, k: math.hypot(r, k) + math.atan2(r, -k) + math.atan(r) + math.sinh(r) * math.cosh(r) + math.log10(r),
    lambda r, k: np.sqrt(r) + np.arccos(r) + np.float64(2) ** r + np.int64(3) / r + np.abs(0.3 - r) + np.square(r),
    lambda r, k: (
        np.where((r < 0.5) & (k > 0), np.minimum(r, 0.3), np.clip(r, 0.6, 0.7)) + np.sign(r - 0.4) + np.radians(r)
    ),
    lambda r, k: (r < 0.5) * r + (r > 0.1) + (r > 0.2) - (np.float64(0.3) < r) + -(r < 0.9),
    lambda r, k: k,
]


@pytest.mark.parametrize("function", WRITTEN)
def test_an_expression_computes_what_its_function_does(function):
    points = np.linspace(0.03, 0.97, 40)
    with np.errstate(invalid="ignore"):
        found = call(capture(function, 1, ["k"]), [points], [np.full(40, 1.3)])
    np.testing.assert_allclose(found, [function(r, 1.3) for r in points.tolist()], rtol=1e-12)


def endless(r):
    while r > 0.01:
        r = r / 2
    return r


def swallowing(r):
    try:
        return erf(r)
    except Exception:
        return 0.0


def silent(r):
    if r < 1:
        return r


def tabulated(r):
    return [1.0, 2.0][int(r)]


def by_type(r):
    return r if isinstance(r, float) else 0.0


@pytest.mark.parametrize(
    ("function", "line", "words"),
    [
        (endless, "while r > 0.01:", "fixed count"),
        (swallowing, "return erf(r)", "known only during the run. Use arithmetic"),
        (silent, "def silent(r):", "Return one number"),
        (tabulated, "return [1.0, 2.0][int(r)]", "known only during the run"),
        (by_type, "def by_type(r):", "not on their types"),
        (lambda r: np.interp(r, [0, 1], [0, 1]), "np.interp", "interp is not supported"),
        (lambda r: np.where(~(r > 1), r, 0), "np.where", "Use not."),
        (lambda r: r * random.random(), "random.random()", "on chance"),
        (lambda r: math.log(-r), "math.log(-r)", "no finite value at r = "),
        (lambda r, depth: r, "lambda r, depth", "missing a required argument: 'depth'"),
    ],
)
def test_an_error_shows_the_line_and_the_remedy(function, line, words):
    with pytest.raises(mdlite.InputError, match=r"test_capture\.py, line \d+: ") as caught:
        mdlite.with_term(cluster()[0], "bond", function, [0, 1])
    message, text = str(caught.value).splitlines()
    assert words in message
    assert line in text


@pytest.mark.parametrize(
    ("kind", "atoms", "options", "words"),
    [
        ("torsion", [0, 1], {}, "no kind of term"),
        ("bond", [0, 99], {}, "rows of 2 different indices from 0 to 11"),
        ("bond", [1, 1], {}, "different"),
        ("angle", [[0, 1]], {}, "rows of 3"),
        ("bond", None, {"between": ([0], [1])}, "either the atoms or"),
        ("bond", [0, 1], {"k": [1, 2]}, "k must be one finite number, or 1 of them"),
        ("bond", [0, 1], {"name": "Potential"}, "cannot name an energy column"),
    ],
)
def test_bad_arguments(kind, atoms, options, words):
    with pytest.raises(mdlite.InputError, match=words):
        mdlite.with_term(cluster()[0], kind, lambda r, k=1: k * r, atoms, **options)
