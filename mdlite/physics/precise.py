"""Numbers kept as the sum of two floats, which gives about 46 bits on devices that have no FP64."""

from typing import NamedTuple

from mdlite.formula import Number, Vector


class Precise(NamedTuple):
    """A sum of two floats. Both parts are numbers, or both are Vectors."""

    rounded: Number
    remainder: Number

    def plus(self, change: Number | Vector) -> "Precise":
        """Knuth's two-sum; a compiler must not reassociate it."""
        total = self.rounded + change
        taken = total - self.rounded
        remainder = self.remainder + ((self.rounded - (total - taken)) + (change - taken))
        rounded = total + remainder
        return Precise(rounded, remainder - (rounded - total))
