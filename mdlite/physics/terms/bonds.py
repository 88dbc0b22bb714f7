"""Terms of two atoms. `rest` is the length at the minimum, in nm."""

from mdlite.formula import Number, Vector, exp
from mdlite.physics.terms.measures import length
from mdlite.physics.terms.registry import term


@term("Bond", stiff=True)
def harmonic_bond(bond: Vector, rest: Number, k: Number) -> Number:
    return k / 2 * (length(bond) - rest) ** 2


@term("G96Bond", stiff=True)
def quartic_bond(bond: Vector, rest: Number, k: Number) -> Number:
    return k / 4 * (bond.dot(bond) - rest * rest) ** 2


@term("Morse", stiff=True)
def morse_bond(bond: Vector, rest: Number, depth: Number, beta: Number) -> Number:
    return depth * (1 - exp(beta * (rest - length(bond)))) ** 2


@term("Harmonic Pot.", stiff=True)
def harmonic_potential(bond: Vector, rest: Number, k: Number) -> Number:
    return harmonic_bond(bond, rest, k)
