"""Terms of three atoms. `rest` is the angle at the minimum, in radians."""

import numpy as np

from mdlite.formula import Number, Vector, maximum, polynomial
from mdlite.physics.terms.bonds import harmonic_bond
from mdlite.physics.terms.measures import bond_angle, bond_cosine, length
from mdlite.physics.terms.registry import term
from mdlite.system import Interactions


def with_cosine(listed: Interactions) -> Interactions:
    """The cosine in the place of the angle at the minimum."""
    rest, k = listed.parameters.T
    return Interactions(listed.atoms, np.stack([np.cos(rest), k], axis=1))


@term("Angle")
def harmonic_angle(first: Vector, second: Vector, rest: Number, k: Number) -> Number:
    return k / 2 * (bond_angle(first, second) - rest) ** 2


@term("G96Angle", prepare=with_cosine)
def cosine_angle(first: Vector, second: Vector, rest_cosine: Number, k: Number) -> Number:
    return k / 2 * (bond_cosine(first, second) - rest_cosine) ** 2


@term("Restr. Angles", prepare=with_cosine)
def restricted_angle(first: Vector, second: Vector, rest_cosine: Number, k: Number) -> Number:
    """Bulacu et al. 2013. It diverges in a straight chain, so the squared sine is kept above its rounding error."""
    return cosine_angle(first, second, rest_cosine, k) / maximum(1e-6, 1 - bond_cosine(first, second) ** 2)


@term("U-B")
def urey_bradley(first: Vector, second: Vector, rest: Number, k: Number, span: Number, k_span: Number) -> Number:
    return harmonic_angle(first, second, rest, k) + harmonic_bond(first + second, span, k_span)


@term("Bond-Cross")
def cross_bond_bond(first: Vector, second: Vector, first_rest: Number, second_rest: Number, k: Number) -> Number:
    """The rests are lengths."""
    return k * (length(first) - first_rest) * (length(second) - second_rest)


@term("BA-Cross")
def cross_bond_angle(
    first: Vector, second: Vector, first_rest: Number, second_rest: Number, span: Number, k: Number
) -> Number:
    """The rests are lengths, and `span` is that between the outer atoms."""
    return k * (length(first + second) - span) * (length(first) - first_rest + length(second) - second_rest)


@term("Quartic Angles")
def quartic_angle(first: Vector, second: Vector, rest: Number, *coefficients: Number) -> Number:
    return polynomial(bond_angle(first, second) - rest, coefficients)


@term("Lin. Angle")
def linear_angle(first: Vector, second: Vector, a: Number, k: Number) -> Number:
    """A spring from the middle atom to the point a x_i + (1 - a) x_k."""
    offset = first * a - second * (1 - a)
    return k / 2 * offset.dot(offset)
