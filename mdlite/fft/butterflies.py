"""Short Fourier transforms as formulas, from which the built-in FFT is made on every backend."""

import cmath
import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from mdlite.formula import Number, Program, trace

Complex = tuple[Number, Number]
PRIMES = (2, 3, 5, 7, 11, 13)


def is_smooth(size: int) -> bool:
    for prime in PRIMES:
        while size % prime == 0:
            size //= prime
    return size == 1


def two_factors(size: int) -> tuple[int, int]:
    """The most even split, the smaller factor first."""
    first = max(factor for factor in range(1, math.isqrt(size) + 1) if size % factor == 0)
    return first, size // first


def twiddle_factors(size: int) -> np.ndarray:
    """(second, first, 2): what the first step's outputs are multiplied by."""
    first, second = two_factors(size)
    factors = np.exp(-2j * np.pi * np.outer(np.arange(second), np.arange(first)) / size)
    return np.stack([factors.real, factors.imag], axis=-1)


@cache
def butterfly(length: int, twiddled: bool) -> Program:
    """Real and imaginary parts alternate. If `twiddled`, a factor for each output follows the inputs."""

    def formula(*parts: Number) -> list[Number]:
        numbers = list(zip(parts[::2], parts[1::2]))
        waves = _transform(numbers[:length])
        waves[1:] = [_product(wave, factor) for wave, factor in zip(waves[1:], numbers[length + 1 :])] or waves[1:]
        return [part for wave in waves for part in wave]

    return trace(formula, *["float"] * (2 * length * (1 + twiddled)))


def _product(a: Complex, b: Complex) -> Complex:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


def _root(power: int, size: int) -> Complex:
    root = cmath.exp(-2j * math.pi * power / size)
    return round(root.real, 12), round(root.imag, 12)  # exact zeros and ones then fold away


def _transform(numbers: Sequence[Complex]) -> list[Complex]:
    size = len(numbers)
    first, second = two_factors(size)
    if first == 1:
        return _prime_transform(numbers)
    if math.gcd(first, second) == 1:  # Good and Thomas: coprime factors need no twiddles
        rows = [_transform([numbers[(a * second + b * first) % size] for a in range(first)]) for b in range(second)]
        columns = [_transform(column) for column in zip(*rows)]
        return [columns[k % first][k % second] for k in range(size)]
    rows = [_transform(numbers[b::second]) for b in range(second)]
    columns = [_transform([_product(row[k], _root(k * b, size)) for b, row in enumerate(rows)]) for k in range(first)]
    return [columns[k % first][k // first] for k in range(size)]


def _prime_transform(numbers: Sequence[Complex]) -> list[Complex]:
    """Mirrored inputs share their cosines, and mirrored outputs all their products."""
    size, (real, imaginary) = len(numbers), numbers[0]
    if size == 2:
        return [(real + sign * numbers[1][0], imaginary + sign * numbers[1][1]) for sign in (1, -1)]
    mirrored = list(zip(numbers[1 : size // 2 + 1], numbers[:0:-1]))
    sums, differences = ([(a + sign * c, b + sign * d) for (a, b), (c, d) in mirrored] for sign in (1, -1))
    waves = [numbers[0]] * size
    for k in range(size // 2 + 1):
        even, odd = numbers[0], (0, 0)
        for n, (total, difference) in enumerate(zip(sums, differences), 1):
            cosine, sine = _root(n * k, size)
            even = even[0] + total[0] * cosine, even[1] + total[1] * cosine
            odd = odd[0] + difference[0] * sine, odd[1] + difference[1] * sine
        waves[k], waves[-k] = (even[0] - odd[1], even[1] + odd[0]), (even[0] + odd[1], even[1] - odd[0])
    return waves
