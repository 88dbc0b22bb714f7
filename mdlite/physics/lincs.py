"""LINCS (Hess, Bekker, Berendsen and Fraaije, J. Comput. Chem. 18, 1463, 1997), on separations and displacements.

Each constraint pulls its two atoms along their old bond. LINCS inverts the coupling between constraints by a series,
whose terms are sweeps of a Jacobi iteration, and then repeats that to correct for the bonds' rotation.
Here every sweep includes that correction, so all sweeps are the same formula.
"""

import math
from typing import NamedTuple

from mdlite.formula import Number, Vector, maximum, sqrt

BROKEN = 0.02  # the relative error of a length at which a constraint has failed
LEAST_MOBILITY = 0.025  # along a bond, of the sum over the three axes


def sweeps(order: int, iterations: int, triangles: bool) -> int:
    """The series converges half as fast in a triangle of constraints (Hess, J. Chem. Theory Comput. 4, 116, 2008)."""
    return (order * (2 if triangles else 1) + 1) * (iterations + 1)


class Iteration(NamedTuple):
    """In a sweep, an impulse changes by `relaxation` times its correction, plus `momentum` times its last change."""

    sweeps: int
    relaxation: float = 1.0
    momentum: float = 0.0


def heavy_ball(lowest: float, highest: float, plain_sweeps: int) -> Iteration:
    """The fastest iteration for these eigenvalues (Polyak 1964). At the default order it leaves 1e-5 of an error."""
    low, high = math.sqrt(lowest), math.sqrt(highest)
    rate = (high - low) / (high + low)
    needed = math.log(1e-5) / math.log(rate) * plain_sweeps / sweeps(4, 1, triangles=True)
    return Iteration(max(plain_sweeps, math.ceil(needed)), 4 / (high + low) ** 2, rate**2)


def reduced_mass(direction: Vector, mobility: Vector) -> Number:
    """The reduced mass along a unit vector. `mobility` sums the two inverse masses on each axis, with 0 if frozen.

    A bond that lies nearly along a frozen axis hardly responds to an impulse. Its mass is bounded, or rounding errors
    in its length would throw its atoms far across.
    """
    least = LEAST_MOBILITY * (mobility.x + mobility.y + mobility.z) + 1e-12
    return 1 / maximum(least, direction.dot(direction.times(mobility)))


def impulse(direction: Vector, bond: Vector, length: Number, mass: Number) -> Vector:
    """The impulse (u nm) on a bond's end, and its opposite on the start, that gives `bond` this `length`."""
    along = bond.dot(direction)
    excess = bond.dot(bond) - length * length
    return direction * ((sqrt(maximum(0.0, along * along - excess)) - along) * mass)


def is_broken(bond: Vector, length: Number) -> Number:
    return abs(bond.dot(bond) - length * length) > (2 * BROKEN) * length * length
