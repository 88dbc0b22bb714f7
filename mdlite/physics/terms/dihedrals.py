"""Terms of four atoms, as functions of the dihedral angle phi."""

import numpy as np

from mdlite.errors import InputError
from mdlite.formula import Number, Vector, maximum, polynomial
from mdlite.physics.terms.angles import with_cosine
from mdlite.physics.terms.measures import dihedral_cosine_and_sine, dihedral_deviation, length
from mdlite.physics.terms.registry import term
from mdlite.system import Interactions

HIGHEST_MULTIPLICITY = 64


def _as_fourier_series(listed: Interactions) -> Interactions:
    """Sum all k (1 + cos(n phi - phase)) of the same four atoms into c, a1, b1, a2, b2, ..."""
    phase, k, multiplicity = listed.parameters.T
    order = np.abs(multiplicity)
    if order.max() > HIGHEST_MULTIPLICITY:
        raise InputError(f"a dihedral has the multiplicity {order.max():g}. Use at most {HIGHEST_MULTIPLICITY}.")
    forwards = np.where(listed.atoms[:, :1] < listed.atoms[:, 3:], listed.atoms, listed.atoms[:, ::-1])
    atoms, item = np.unique(forwards, axis=0, return_inverse=True)
    series, place = np.zeros((len(atoms), int(order.max()) + 1, 2)), (item.ravel(), order.astype(int))
    sines = np.round(np.sin(phase), 14) * np.sign(multiplicity)  # exactly 0 at 180 degrees
    np.add.at(series, place, np.stack([k * np.cos(phase), k * sines], axis=1))
    constant = series[:, 0, 0] + np.bincount(item.ravel(), k)
    return Interactions(atoms, np.column_stack([constant, series[:, 1:].reshape(len(atoms), -1)]))


@term("Proper Dih.", prepare=_as_fourier_series, torsion=True)
def periodic_dihedral(first: Vector, axis: Vector, last: Vector, constant: Number, *series: Number) -> Number:
    """c + sum of a_n cos(n phi) + b_n sin(n phi), by Clenshaw's recurrence, which needs no trigonometric function."""
    cosine, sine = dihedral_cosine_and_sine(first, axis, last)
    twice = 2 * cosine
    even = even_before = odd = odd_before = 0.0
    for a, b in zip(series[-2::-2], series[::-2]):
        even, even_before = a - even_before + twice * even, even
        odd, odd_before = b - odd_before + twice * odd, odd
    return constant - even_before + even * cosine + odd * sine


@term("Per. Imp. Dih.", prepare=_as_fourier_series)
def periodic_improper(first: Vector, axis: Vector, last: Vector, *series: Number) -> Number:
    return periodic_dihedral(first, axis, last, *series)


@term("Improper Dih.")
def harmonic_improper(first: Vector, axis: Vector, last: Vector, rest: Number, k: Number) -> Number:
    return k / 2 * dihedral_deviation(first, axis, last, rest) ** 2


@term("Ryckaert-Bell.", torsion=True)
def ryckaert_bellemans(first: Vector, axis: Vector, last: Vector, *coefficients: Number) -> Number:
    """The sum of c_n cos(phi - pi)^n."""
    return polynomial(-dihedral_cosine_and_sine(first, axis, last)[0], coefficients)


@term("Fourier Dih.", torsion=True)
def fourier_dihedral(first: Vector, axis: Vector, last: Vector, *coefficients: Number) -> Number:
    """The reader has converted the coefficients."""
    return ryckaert_bellemans(first, axis, last, *coefficients)


@term("Restr. Dih.", prepare=with_cosine)
def restricted_dihedral(first: Vector, axis: Vector, last: Vector, rest_cosine: Number, k: Number) -> Number:
    """Bulacu et al. 2013. It diverges in a plane, so the squared sine is kept above its rounding error."""
    cosine, sine = dihedral_cosine_and_sine(first, axis, last)
    return k / 2 * (cosine - rest_cosine) ** 2 / maximum(1e-6, sine**2)


@term("CBT Dih.")
def bending_torsion(first: Vector, axis: Vector, last: Vector, k: Number, *coefficients: Number) -> Number:
    """Bulacu et al. 2013: k sin(theta_1)^3 sin(theta_2)^3 times the sum of a_n cos(phi)^n."""
    near_sine, far_sine = (length(bond.cross(axis)) / (length(bond) * length(axis)) for bond in (first, last))
    return k * (near_sine * far_sine) ** 3 * polynomial(dihedral_cosine_and_sine(first, axis, last)[0], coefficients)
