"""Separations that span much of a triclinic box, where `Box.minimum_image` may miss the shortest image."""

import itertools
from collections.abc import Sequence

import numpy as np

from mdlite.formula import Vector, nearest, select
from mdlite.physics.box import Box, is_skewed
from mdlite.system import System


def reaches_far(system: System, chains: np.ndarray) -> bool:
    """Whether any separation along these rows of atoms is already half as long as `Box.minimum_image` allows."""
    if not is_skewed(system.box):
        return False
    separations = np.diff(system.positions[chains], axis=1).reshape(-1, 3)
    images = Box.of(system.box).minimum_image(Vector(*separations.T))
    return bool((images.length() > system.box.diagonal().min() / 4).any())


def shortest_image(separation: Vector, box: Box) -> Vector:
    """Improve on `Box.minimum_image`'s result by trying the 13 directions to the neighbouring cells."""
    steps = (each for each in itertools.product((-1, 0, 1), repeat=3) if each > (0, 0, 0))
    shifts = (box.a * a + box.b * b + box.c * c for a, b, c in steps)
    others = [separation - shift * nearest(separation.dot(shift) / shift.dot(shift)) for shift in shifts]
    return _shortest([separation, *others])


def image_within(reach: float, separation: Vector, box: Box, first: np.ndarray) -> Vector:
    """The shortest image if that is within `reach` (nm), in a box within a tenth of the `first`.

    Less than a box's height away, it lies in one of the two nearest layers along z, and likewise along y.
    """
    box = box.like(first)
    heights = [first[axis, axis] if first[axis, :axis].any() else np.inf for axis in range(3)]  # where it is skewed
    images = [box.minimum_image(separation)]
    if reach > 0.9 * min(heights):
        return shortest_image(images[0], box) if first[2, 2] else _with_next_rows(images, box)
    if reach > 0.45 * heights[2]:
        other = images[0] - box.c * select(images[0].z < 0, -1.0, 1.0)
        images.append(box._replace(c=Vector()).minimum_image(other))
    return _with_next_rows(images, box) if reach > 0.45 * heights[1] else _shortest(images)


def _with_next_rows(images: Sequence[Vector], box: Box) -> Vector:
    """The shortest of these, and of their nearest images on the other side along y."""
    along_x = Box(box.a, Vector(), Vector())
    others = [along_x.minimum_image(each - box.b * select(each.y < 0, -1.0, 1.0)) for each in images]
    return _shortest([*images, *others])


def _shortest(images: Sequence[Vector]) -> Vector:
    best, least = images[0], images[0].dot(images[0])
    for other in images[1:]:
        shorter = other.dot(other) < least
        best = Vector(*(select(shorter, new, old) for new, old in zip(other, best)))
        least = select(shorter, other.dot(other), least)
    return best
