"""Lengths and angles of a chain of separations, with finite derivatives where the geometry degenerates."""

import math

from mdlite.formula import Number, Vector, atan2, nearest, select, sqrt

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
    cosine, sine = dihedral_cosine_and_sine(first, axis, last)
    return atan2(sine, cosine)


def dihedral_deviation(first: Vector, axis: Vector, last: Vector, rest: Number) -> Number:
    """From the angle `rest`, the shorter way round."""
    deviation = dihedral_angle(first, axis, last) - rest
    return deviation - math.tau * nearest(deviation / math.tau)


def dihedral_cosine_and_sine(first: Vector, axis: Vector, last: Vector) -> tuple[Number, Number]:
    """Nearly all the work concerns one end alone, so dihedrals about the same axis share it."""
    near, near_scale, near_straight = _normal(first, axis)
    far, far_scale, far_straight = _normal(last, axis)
    cosine = -(near * near_scale).dot(far * far_scale)
    sine = -(first * (length(axis) * near_scale)).dot(far * far_scale)
    return select(near_straight | far_straight, 1.0, cosine), select(near_straight | far_straight, 0.0, sine)


def _normal(bond: Vector, axis: Vector) -> tuple[Vector, Number, Number]:
    """Of their plane; its inverse length; and whether they are too nearly collinear to have one."""
    normal = bond.cross(axis)
    straight = normal.dot(normal) <= (COLLINEAR * axis.dot(axis)) ** 2
    return normal, 1 / sqrt(select(straight, 1.0, normal.dot(normal))), straight
