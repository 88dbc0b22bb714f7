"""Counter-based random numbers: a draw depends only on the seed, the step and who asks.

The generator is Philox-4x32-10 (Salmon et al., SC11, 2011).
"""

import math
from collections.abc import Sequence

from mdlite.formula import Number, Value, cos, exp, log, parameter, polynomial, select, sin, sqrt, to_float
from mdlite.formula.functions import multiply_high
from mdlite.formula.value import constant


def philox(counter: Sequence[Number], key: Sequence[Number]) -> list[Value]:
    a, b, c, d = (constant(word, "int") for word in counter)
    first, second = (constant(word, "int") for word in key)
    for _ in range(10):
        a, b, c, d = (
            multiply_high(c, 0xCD9E8D57) ^ b ^ first,
            c * 0xCD9E8D57,
            multiply_high(a, 0xD2511F53) ^ d ^ second,
            a * 0xD2511F53,
        )
        first, second = first + 0x9E3779B9, second + 0xBB67AE85
    return [a, b, c, d]


class Stream:
    """The random numbers of one step for one `user`: an atom's number, or a negative one for anything else."""

    def __init__(self, key: Sequence[Value], step: Sequence[Value], user: Number) -> None:
        self._key, self._counter, self._blocks = key, (*step, user), 0
        self._words: list[Value] = []
        self._normals: list[Value] = []

    def uniform(self) -> Value:
        """In (0, 1)."""
        if not self._words:
            self._words = philox((*self._counter, self._blocks), self._key)
            self._blocks += 1
        return (to_float(self._words.pop() >> 9) + 0.5) * 2.0**-23

    def normal(self) -> Value:
        if not self._normals:  # Box and Muller
            radius, angle = sqrt(-2 * log(self.uniform())), (self.uniform() - 0.5) * (2 * math.pi)
            self._normals = [radius * cos(angle), radius * sin(angle)]
        return self._normals.pop()

    def chi_squared(self, degrees: float) -> Number:
        """A few whole degrees are summed: -2 log(uniform) has two. Others take Marsaglia and Tsang's rejection method,
        with enough tries that fewer than 1 in 10^6 draws fail all.
        """
        if degrees <= 0:
            return 0.0
        if degrees in range(2, 11):  # a product of five uniforms still fits a float
            odd = self.normal() ** 2 if degrees % 2 else 0.0
            return odd - 2 * log(math.prod(self.uniform() for _ in range(int(degrees) // 2)))
        if degrees < 2:
            return self.chi_squared(degrees + 2) * exp(log(self.uniform()) * parameter(2 / degrees))
        d = degrees / 2 - 1 / 3
        result = parameter(float(degrees))
        for _ in range(2 if degrees > 100 else 5):
            y = self.normal() * parameter((9 * d) ** -0.5)
            # log(1 + y) less its first three terms, which cancel too well for a float when y is small
            series = y**4 * polynomial(y, [-1 / 4, 1 / 5, -1 / 6, 1 / 7])
            excess = select(abs(y) < 0.1, series, log(1 + y) - polynomial(y, [0.0, 1.0, -1 / 2, 1 / 3]))
            accepted = (y > -1) & (log(self.uniform()) < excess * parameter(3 * d))
            result = select(accepted, (1 + y) ** 3 * parameter(2 * d), result)
        return result
