"""Terms of two atoms. `rest` is the length at the minimum, in nm."""

from mdlite.formula import Number, Vector, exp, log, sqrt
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


@term("Cubic Bonds", stiff=True)
def cubic_bond(bond: Vector, rest: Number, k: Number, k_cubic: Number) -> Number:
    stretch = length(bond) - rest
    return k * stretch**2 * (1 + k_cubic * stretch)


@term("FENE Bonds", stiff=True)
def fene_bond(bond: Vector, longest: Number, k: Number) -> Number:
    """Past `longest`, the root makes the force NaN as well as the energy, so that the run stops."""
    return -k * longest**2 * log(sqrt(1 - bond.dot(bond) / longest**2))


@term("Harmonic Pot.", stiff=True)
def harmonic_potential(bond: Vector, rest: Number, k: Number) -> Number:
    return harmonic_bond(bond, rest, k)
