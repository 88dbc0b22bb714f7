"""Separations that span much of a triclinic box, where `Box.minimum_image` may miss the shortest image."""

import itertools

import numpy as np

from mdlite.formula import Vector, nearest, select
from mdlite.physics.box import Box
from mdlite.system import System


def reaches_far(system: System, chains: np.ndarray) -> bool:
    """Whether any separation along these rows of atoms is already half as long as `Box.minimum_image` allows."""
    if not np.tril(system.box, -1).any():
        return False
    separations = np.diff(system.positions[chains], axis=1).reshape(-1, 3)
    images = Box(*(Vector(*row) for row in system.box)).minimum_image(Vector(*separations.T))
    return bool((images.length() > system.box.diagonal().min() / 4).any())


def shortest_image(separation: Vector, box: Box) -> Vector:
    """Improve on `Box.minimum_image`'s result by trying the 13 directions to the neighbouring cells."""
    best = separation
    for a, b, c in itertools.product((-1, 0, 1), repeat=3):
        if (a, b, c) > (0, 0, 0):
            shift = box.a * a + box.b * b + box.c * c
            other = separation - shift * nearest(separation.dot(shift) / shift.dot(shift))
            shorter = other.dot(other) < best.dot(best)
            best = Vector(*(select(shorter, new, old) for new, old in zip(other, best)))
    return best
