"""Three numbers of any kind, with the arithmetic of a vector in space."""

from collections.abc import Iterator
from dataclasses import dataclass

from mdlite.formula.functions import sqrt
from mdlite.formula.value import Number


@dataclass(frozen=True)
class Vector:
    x: Number = 0.0
    y: Number = 0.0
    z: Number = 0.0

    __array_ufunc__ = None  # array * vector scales the vector

    def __iter__(self) -> Iterator[Number]:
        return iter((self.x, self.y, self.z))

    def __add__(self, other: "Vector") -> "Vector":
        return Vector(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: "Vector") -> "Vector":
        return Vector(self.x - other.x, self.y - other.y, self.z - other.z)

    def __neg__(self) -> "Vector":
        return Vector(-self.x, -self.y, -self.z)

    def __mul__(self, factor: Number) -> "Vector":
        return Vector(self.x * factor, self.y * factor, self.z * factor)

    __rmul__ = __mul__

    def __truediv__(self, divisor: Number) -> "Vector":
        return self * (1 / divisor)

    def times(self, other: "Vector") -> "Vector":
        """Component by component."""
        return Vector(self.x * other.x, self.y * other.y, self.z * other.z)

    def dot(self, other: "Vector") -> Number:
        return self.x * other.x + self.y * other.y + self.z * other.z

    def cross(self, other: "Vector") -> "Vector":
        return Vector(
            self.y * other.z - self.z * other.y,
            self.z * other.x - self.x * other.z,
            self.x * other.y - self.y * other.x,
        )

    def length(self) -> Number:
        return sqrt(self.dot(self))

    def unit(self) -> "Vector":
        return self / self.length()
