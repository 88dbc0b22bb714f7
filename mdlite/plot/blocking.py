"""The mean of a correlated series and its error, by blocking (Flyvbjerg and Petersen, J. Chem. Phys. 91, 461, 1989)."""

import math
from typing import NamedTuple

import numpy as np

FEWEST_BLOCKS = 8  # the error of an error is then about a quarter


class Average(NamedTuple):
    mean: float
    error: float  # the standard error of the mean; nan for a single value
    settled: bool  # whether the error reached its plateau. If not, it is a lower bound.

    def __str__(self) -> str:
        """The error to two digits, and the mean to the same place."""
        if not self.error > 0:
            return f"{self.mean:.7g}"
        places = max(0, 1 - math.floor(math.log10(self.error)))
        return f"{self.mean:.{places}f} ± {self.error:.{places}f}{'' if self.settled else ' or more'}"


def block_average(values: np.ndarray) -> Average:
    """Blocks double until their length B meets B^3 > 2 N (error / naive error)^4, where the bias from correlation
    falls below the noise (Lee et al., Phys. Rev. E 83, 066706, 2011). A series that drifts never meets it.
    """
    count, mean = len(values), float(values.mean())
    if count == 1:
        return Average(mean, math.nan, False)
    if np.ptp(values) <= 1e-12 * abs(mean):  # constant to the digits of a table
        return Average(mean, 0.0, True)
    length, errors = 1, list[float]()
    while length == 1 or len(values) >= FEWEST_BLOCKS:
        errors.append(float(values.std(ddof=1)) * math.sqrt(length / count))
        if length**3 > 2 * count * (errors[-1] / errors[0]) ** 4:
            return Average(mean, errors[-1], True)
        length, values = 2 * length, (values[:-1:2] + values[1::2]) / 2
    return Average(mean, max(errors), False)
