import numpy as np
import pytest
from scipy import stats

from mdlite import formula
from mdlite.formula import atan2, cos, exp, gradient, log, select, sin, sqrt, trace
from mdlite.physics.precise import Precise
from mdlite.physics.random import Stream, philox

from .systems import compute


@pytest.mark.parametrize(
    ("name", "points", "relative", "absolute"),
    [
        ("exp", np.linspace(-80, 80, 4001), 4e-7, 0),
        ("log", np.geomspace(1e-30, 1e30, 4001), 4e-7, 0),
        ("log", np.linspace(0.5, 2, 4001), 4e-7, 0),
        ("sin", np.linspace(-50, 50, 4001), 0, 3e-7),
        ("cos", np.linspace(-50, 50, 4001), 0, 3e-7),
        ("sqrt", np.geomspace(1e-30, 1e30, 4001), 4e-7, 0),
        ("floor", np.arange(-20, 20) / 4, 0, 0),
        ("nearest", np.arange(-20, 20) / 4, 0, 0),
    ],
)
def test_elementary_functions_match_numpy(backend, name, points, relative, absolute):
    points = points.astype(np.float32)
    expected = getattr(np, {"nearest": "rint"}.get(name, name))(points.astype(float))
    np.testing.assert_allclose(compute(backend, getattr(formula, name), points), expected, relative, absolute)


def test_atan2_matches_numpy_in_every_quadrant_and_on_the_axes(backend):
    y, x = np.random.default_rng(0).standard_normal((2, 4000)).astype(np.float32)
    y[:5], x[:5] = [0, 0, 1, -1, 0], [1, -1, 0, 0, 0]
    np.testing.assert_allclose(compute(backend, atan2, y, x), np.arctan2(y, x, dtype=float), 0, 5e-7)


def test_limits_are_those_of_the_real_functions(backend):
    np.testing.assert_array_equal(compute(backend, exp, [-200.0, 0.0, 200.0]), [0, 1, np.inf])
    np.testing.assert_array_equal(compute(backend, log, [-1.0, 0.0, 1.0, np.inf]), [np.nan, -np.inf, 0, np.inf])


@pytest.mark.parametrize("function", [exp, log, sin, cos, sqrt, lambda x: atan2(x, 1.0), lambda x: atan2(1.0, x)])
def test_nan_is_never_lost(backend, function):
    assert np.isnan(compute(backend, function, [np.nan]))


def test_gradient_matches_central_differences(backend):
    def energy(x, y):
        smooth = exp(-x * y) * sin(x) / sqrt(y) + log(x + y) * cos(y) ** 3 - atan2(y, x) + x**-2
        return smooth + select(x < y, x * x * y, abs(y - 3 * x))

    def with_slopes(x, y):
        value, slopes = gradient(energy, x * 2 + 0.25, y)
        return value, *slopes

    given, y = np.random.default_rng(0).uniform(0.3, 2, (2, 200)).astype(np.float32).astype(float)
    x, step = given * 2 + 0.25, 1e-7
    by_x, by_y = energy(x + step, y) - energy(x - step, y), energy(x, y + step) - energy(x, y - step)
    expected = [energy(x, y), by_x / (2 * step), by_y / (2 * step)]
    np.testing.assert_allclose(compute(backend, with_slopes, given, y, outputs=3), expected, 0, 5e-6)


def test_work_that_is_repeated_behind_a_condition_is_differentiated_once():
    def operations(repeats):
        def energy(x):
            return sum(sqrt(select((x < 1) | (x > 2), 1.0, x)) for _ in range(repeats))

        return [each.operation for each in trace(lambda x: gradient(energy, x)[1], "float").instructions]

    assert operations(3).count("select") == operations(1).count("select")


@pytest.mark.parametrize(
    ("function", "remedy"),
    [
        (lambda x, n: [1.0 if x > 0 else 2.0], "select"),
        (lambda x, n: [x + n], "to_float"),
        (lambda x, n: [x**0.5], "sqrt"),
    ],
)
def test_what_a_formula_cannot_do_is_refused_with_a_remedy(function, remedy):
    with pytest.raises(TypeError, match=remedy):
        trace(function, "float", "int")


def test_philox_gives_the_known_answers_of_random123(backend):
    lines = [  # counter, key, answer
        "00000000 00000000 00000000 00000000 00000000 00000000 6627e8d5 e169c58d bc57ac4c 9b00dbd8",
        "ffffffff ffffffff ffffffff ffffffff ffffffff ffffffff 408f276d 41c83b0e a20bc7c6 6d5451fd",
        "243f6a88 85a308d3 13198a2e 03707344 a4093822 299f31d0 d16cfe09 94fdcceb 5001e420 24126ea1",
    ]
    words = np.array([[int(word, 16) for word in line.split()] for line in lines], np.uint32).view(np.int32).T
    found = compute(backend, lambda *given: philox(given[:4], given[4:]), *words[:6], outputs=4, dtype=np.int32)
    np.testing.assert_array_equal(found, words[6:])


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        (Stream.uniform, stats.uniform()),
        (Stream.normal, stats.norm()),
        *((lambda stream, n=n: stream.chi_squared(n), stats.chi2(n)) for n in (1, 2, 3, 10, 7.5, 101, 5300, 3e6)),
    ],
)
def test_random_numbers_follow_their_laws(backend, draw, law):
    count = 100_000
    draws = compute(backend, lambda step: draw(Stream((7, 11), (step, 0), -1)), np.arange(count)).astype(float)
    mean, variance, excess_kurtosis = law.stats("mvk")
    assert abs(draws.mean() - mean) < 4 * np.sqrt(variance / count)
    assert abs(draws.var() / variance - 1) < 4 * np.sqrt((excess_kurtosis + 2) / count)
    assert stats.kstest(draws, law.cdf).pvalue > 1e-3
    assert abs(np.corrcoef(draws[1:], draws[:-1])[0, 1]) < 4 / np.sqrt(count)


def test_precise_keeps_what_a_float_would_round_away(backend):
    def add_up(start, change):
        total = Precise(start, 0.0)
        for _ in range(20):
            total = total.plus(change)
        return total

    random = np.random.default_rng(0)
    start, change = random.uniform(1, 100, 50).astype(np.float32), np.geomspace(1e-9, 1, 50, dtype=np.float32)
    found = compute(backend, add_up, start, change, outputs=2).sum(axis=0, dtype=float)
    np.testing.assert_allclose(found, start + 20 * change.astype(float), 1e-13)
