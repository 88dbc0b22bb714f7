"""The terms of UFF (Rappe et al., J. Am. Chem. Soc. 114, 10024, 1992). Its bonds are harmonic."""

from mdlite.formula import Number, Vector, maximum, polynomial, sqrt
from mdlite.physics.terms.measures import TINY, bond_cosine, dihedral_cosine_and_sine, length
from mdlite.physics.terms.registry import term


@term("UFF Angle")
def uff_angle(first: Vector, second: Vector, *coefficients: Number) -> Number:
    """Each of UFF's short Fourier series in theta is a polynomial in cos(theta)."""
    return polynomial(bond_cosine(first, second), coefficients)


@term("UFF Torsion", torsion=True)
def uff_torsion(
    first: Vector, axis: Vector, last: Vector, twofold: Number, threefold: Number, sixfold: Number
) -> Number:
    """|v2| + v2 cos(2 phi) + v3 (1 + cos(3 phi)) + v6 (1 - cos(6 phi))"""
    cosine = dihedral_cosine_and_sine(first, axis, last)[0]
    double, triple = 2 * cosine**2 - 1, cosine * (4 * cosine**2 - 3)
    return abs(twofold) + twofold * double + threefold * (1 + triple) + 2 * sixfold * (1 - triple**2)


@term("UFF Inversion")
def uff_inversion(first: Vector, second: Vector, third: Vector, *coefficients: Number) -> Number:
    """About the second atom: a polynomial in the cosine of each bond's angle to the plane of the other two."""
    a, b, c = (bond / length(bond) for bond in (-first, second, second + third))
    volume = a.cross(b).dot(c)
    sines_squared = (volume**2 / (normal.dot(normal) + TINY) for normal in (a.cross(b), b.cross(c), c.cross(a)))
    return sum(polynomial(sqrt(maximum(1e-7, 1 - squared)), coefficients) for squared in sines_squared)
