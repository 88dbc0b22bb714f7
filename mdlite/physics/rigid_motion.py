"""The translation and rotation of a group of atoms as a whole."""

from collections.abc import Sequence
from typing import NamedTuple

from mdlite.formula import Number, Vector

MOMENTS = 15
PADDING = 1e-6  # of the inertia tensor's trace, added to its diagonal so that atoms in a line have an inverse


class RigidMotion(NamedTuple):
    center: Vector  # nm
    velocity: Vector  # nm/ps
    spin: Vector  # rad/ps

    def velocity_at(self, position: Vector) -> Vector:
        return self.velocity + self.spin.cross(position - self.center)


def moments(mass: Number, position: Vector, velocity: Vector) -> list[Number]:
    """An atom's share of the sums that `fit` takes."""
    weighted = position * mass
    products = Vector(weighted.y * position.z, weighted.z * position.x, weighted.x * position.y)
    return [*weighted, *(velocity * mass), *weighted.cross(velocity), *weighted.times(position), *products]


def fit(mass: Number, sums: Sequence[Number]) -> tuple[RigidMotion, Number]:
    """The rigid motion with the group's momentum and angular momentum, and its kinetic energy."""
    weighted, momentum, angular, squares, products = (Vector(*sums[at : at + 3]) for at in range(0, MOMENTS, 3))
    center, velocity = weighted / mass, momentum / mass
    angular -= center.cross(momentum)
    xx, yy, zz = squares - weighted.times(center)
    yz, zx, xy = Vector(weighted.y * center.z, weighted.z * center.x, weighted.x * center.y) - products
    padding = (xx + yy + zz) * (2 * PADDING)
    a, b, c = Vector(yy + zz + padding, xy, zx), Vector(xy, zz + xx + padding, yz), Vector(zx, yz, xx + yy + padding)
    spin = (b.cross(c) * angular.x + c.cross(a) * angular.y + a.cross(b) * angular.z) / a.dot(b.cross(c))
    return RigidMotion(center, velocity, spin), (velocity.dot(momentum) + spin.dot(angular)) / 2
