"""A periodic box in GROMACS's form: a lies along x, and b in the xy plane. A box of zeros is vacuum."""

import itertools
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from mdlite.formula import Number, Vector, floor, maximum, minimum, nearest, select
from mdlite.physics.precise import Precise


def _per(length: Number) -> Number:
    """1 / length, or 0 where there is no period."""
    return select(length > 0, 1.0, 0.0) / maximum(length, 1e-20)


class Box(NamedTuple):
    a: Vector
    b: Vector
    c: Vector

    @classmethod
    def of(cls, rows: Iterable[Iterable[float]]) -> "Box":
        """From a (3, 3) array, for work on the host."""
        return cls(*(Vector(*row) for row in rows))

    @classmethod
    def from_rows(cls, a: Vector, b: Vector, c: Vector) -> "Box":
        """Spelling out the zeros removes their arithmetic from a kernel."""
        return cls(Vector(a.x), Vector(b.x, b.y), c)

    def like(self, start: np.ndarray) -> "Box":
        """This box with literal zeros where the run's first box has them. They stay 0, and so cost a kernel nothing."""
        rows = zip(self, start)
        return Box(*(Vector(*(part if given else 0.0 for part, given in zip(*row))) for row in rows))

    def volume(self) -> Number:
        return self.a.x * self.b.y * self.c.z

    def shortest_image_squared(self) -> Number:
        """The squared distance from a point to its nearest periodic image."""
        shifts = (shift for shift in itertools.product((-1.0, 0.0, 1.0), repeat=3) if shift > (0, 0, 0))
        images = (self.a * i + self.b * j + self.c * k for i, j, k in shifts)
        return reduce(minimum, (image.dot(image) for image in images))

    def reciprocal(self) -> tuple[Vector, Vector, Vector]:
        """The vectors whose products with a position are its fractional coordinates."""
        x, y, z = 1 / self.a.x, 1 / self.b.y, 1 / self.c.z
        skew = (self.b.x * self.c.y * y - self.c.x) * x * z
        return Vector(x, -self.b.x * x * y, skew), Vector(0.0, y, -self.c.y * y * z), Vector(0.0, 0.0, z)

    def minimum_image(self, separation: Vector) -> Vector:
        """Exact for separations below half the box's smallest diagonal element."""
        separation = separation - self.c * nearest(separation.z * _per(self.c.z))
        separation = separation - self.b * nearest(separation.y * _per(self.b.y))
        return separation - self.a * nearest(separation.x * _per(self.a.x))

    def separation(self, start: Precise, end: Precise) -> Vector:
        """The minimum image of end - start, to float precision even across the boundary."""
        difference = Precise(end.rounded, end.remainder - start.remainder).plus(-start.rounded)
        return self.minimum_image(difference.rounded) + difference.remainder

    def wrap(self, position: Precise) -> tuple[Precise, Vector]:
        """The image in the brick 0 <= x < a.x, 0 <= y < b.y, 0 <= z < c.z, and how many a, b, c were taken off."""
        along_c = floor(position.rounded.z * _per(self.c.z))
        position = position.plus(self.c * -along_c)
        along_b = floor(position.rounded.y * _per(self.b.y))
        position = position.plus(self.b * -along_b)
        along_a = floor(position.rounded.x * _per(self.a.x))
        return position.plus(self.a * -along_a), Vector(along_a, along_b, along_c)


def is_skewed(box: np.ndarray) -> bool:
    return bool(np.tril(box, -1).any())


def pair_separations(positions: np.ndarray, pairs: np.ndarray, box: np.ndarray) -> Vector:
    """The minimum images from the first to the second atom of (count, 2) `pairs`, as a Vector of arrays."""
    return Box.of(box).minimum_image(Vector(*(positions[pairs[:, 1]] - positions[pairs[:, 0]]).T))


def wrapped(positions: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The images in the brick that the box's diagonal spans, and how many of each box vector were taken off."""
    images, positions = np.zeros_like(positions), positions.astype(np.result_type(positions, box))
    for axis in (2, 1, 0) if box.any() else ():
        images[:, axis] = np.floor(positions[:, axis] / box[axis, axis])
        for along in range(axis + 1):
            positions[:, along] -= images[:, axis] * box[axis, along]
    return positions, images


def blocks_of(atoms: int) -> list[slice]:
    """Slices of the atoms. Working on one at a time keeps a large system's temporary arrays small."""
    return [slice(start, start + 2**16) for start in range(0, atoms, 2**16)]
