"""Lengths and angles of a chain of separations, with finite derivatives where the geometry degenerates."""

from mdlite.formula import Number, Vector, atan2, select, sqrt

TINY = 1e-24  # under a root, it turns the derivative at 0 from 0/0 into 0
COLLINEAR = 1e-4  # the sine of a bond angle below which a dihedral is taken as 0, and exerts no force


def length(vector: Vector) -> Number:
    return sqrt(vector.dot(vector) + TINY)


def bond_angle(first: Vector, second: Vector) -> Number:
    """0 to pi. Unlike an arc cosine, this keeps its precision in a straight chain."""
    return atan2(length(first.cross(second)), -first.dot(second))


def bond_cosine(first: Vector, second: Vector) -> Number:
    return -first.dot(second) / sqrt(first.dot(first) * second.dot(second) + TINY)


def dihedral_angle(first: Vector, axis: Vector, last: Vector) -> Number:
    """-pi to pi, with 0 for cis (IUPAC)."""
    x, y = _dihedral_direction(first, axis, last)
    return atan2(y, x)


def dihedral_cosine_and_sine(first: Vector, axis: Vector, last: Vector) -> tuple[Number, Number]:
    x, y = _dihedral_direction(first, axis, last)
    scale = 1 / sqrt(x * x + y * y)
    return x * scale, y * scale


def _dihedral_direction(first: Vector, axis: Vector, last: Vector) -> tuple[Number, Number]:
    """The cosine and the sine, times a common positive factor."""
    normal, squared = axis.cross(last), axis.dot(axis)
    x, y = first.cross(axis).dot(normal), length(axis) * first.dot(normal)
    undefined = x * x + y * y <= (COLLINEAR * squared * squared) ** 2
    return select(undefined, 1.0, x), select(undefined, 0.0, y)
