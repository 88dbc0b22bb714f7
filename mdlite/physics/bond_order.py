"""The form that Tersoff's potential shares with Stillinger and Weber's, and the chain rule that gives its forces.

    E = sum over i and j != i of V(ij, zeta_ij),  zeta_ij = sum over k != i, j of t(ij, ik, cos theta_ijk)

A potential gives V, t and its cut-off function. The functions below are two passes over an atom's bonds.
"""

from typing import NamedTuple, Protocol, Self

import numpy as np

from mdlite.formula import Number, Vector, gradient


class Bond(NamedTuple):
    """From atom i to its neighbour j. A potential may use the first four; the forward pass fills in the last three."""

    type_i: Number
    type_j: Number
    r: Number  # nm
    f: Number  # the cut-off function; where it is 0, so are V and t
    df_dr: Number = 0.0
    x: Number = 0.0  # of the unit vector along r_ij
    y: Number = 0.0
    z: Number = 0.0
    energy: Number = 0.0
    dv_dr: Number = 0.0
    dv_dzeta: Number = 0.0

    def direction(self) -> Vector:
        return Vector(self.x, self.y, self.z)

    def stretched(self, r: Number) -> Self:
        """To first order, for a derivative by its length."""
        return self._replace(r=r, f=self.f + self.df_dr * (r - self.r))


class BondOrder(Protocol):
    name: str  # of its energy
    types: np.ndarray  # (N,) floats
    reach: float  # nm: the longest cut-off

    def cutoff(self, type_i: Number, type_j: Number) -> Number: ...
    def cutoff_function(self, type_i: Number, type_j: Number, r: Number) -> Number: ...
    def zeta_term(self, ij: Bond, ik: Bond, cos_theta: Number) -> Number: ...
    def bond_energy(self, ij: Bond, zeta: Number) -> Number: ...


def new_bond(potential: BondOrder, type_i: Number, type_j: Number, r_ij: Vector) -> Bond:
    f, (df_dr,) = gradient(lambda r: potential.cutoff_function(type_i, type_j, r), r_ij.length())
    return Bond(type_i, type_j, r_ij.length(), f, df_dr, *r_ij.unit())


def forward_triplet(potential: BondOrder, ij: Bond, ik: Bond) -> list[Number]:
    return [potential.zeta_term(ij, ik, ij.direction().dot(ik.direction()))]


def forward_pair(potential: BondOrder, ij: Bond, zeta: Number) -> Bond:
    energy, (dv_dr, dv_dzeta) = gradient(lambda r, zeta: potential.bond_energy(ij.stretched(r), zeta), ij.r, zeta)
    return ij._replace(energy=energy, dv_dr=dv_dr, dv_dzeta=dv_dzeta)


def backward_triplet(potential: BondOrder, ij: Bond, ik: Bond) -> Vector:
    """The gradient by r_ij of the energy that comes from k's term in zeta_ij and from j's term in zeta_ik."""
    ik, along, term = ik._replace(type_i=ij.type_i), ij.direction(), potential.zeta_term  # the terms then share work

    def energy(r: Number, cosine: Number) -> Number:
        return ij.dv_dzeta * term(ij.stretched(r), ik, cosine) + ik.dv_dzeta * term(ik, ij.stretched(r), cosine)

    _, (de_dr, de_dcos) = gradient(energy, ij.r, cos_theta := along.dot(ik.direction()))
    return along * de_dr + (ik.direction() - along * cos_theta) * (de_dcos * (1 / ij.r))


def force_on_j(ij: Bond, triplets_gradient: Vector) -> Vector:
    return -(ij.direction() * ij.dv_dr + triplets_gradient)
