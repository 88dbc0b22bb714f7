"""Tersoff's bond-order potential for carbon and silicon (Phys. Rev. B 39, 5566, 1989; erratum 41, 3248).

    E = 1/2 sum over i and j != i of f(r_ij) (A exp(-lambda r_ij) - b_ij B exp(-mu r_ij))
    b_ij = (1 + (beta zeta_ij)^n)^(-1/2n),  zeta_ij = sum over k != i, j of f(r_ik) g(theta_ijk)

The numbers are the paper's as LAMMPS and ASE distribute them, with the Si-C cut-off rounded to 0.221-0.251 nm.
An atom's type is its element's place in ELEMENTS.
"""

import math
from typing import NamedTuple

import numpy as np

from mdlite.errors import InputError
from mdlite.formula import Number, exp, log, maximum, minimum, select, sin
from mdlite.physics.bond_order import Bond
from mdlite.system import ManyBody

ELEMENTS = ("C", "Si")
ELECTRON_VOLT = 96.48533212  # kJ/mol
TAPER = 0.03  # nm over which f falls from 1 to 0


class _Center(NamedTuple):
    beta: Number
    n: Number
    c: Number
    d: Number
    h: Number


class _Pair(NamedTuple):
    repulsion: Number  # A, eV
    attraction: Number  # B, eV; for Si-C it includes the factor chi
    repulsion_decay: Number  # lambda, 1/nm
    attraction_decay: Number  # mu, 1/nm
    cutoff: Number  # S, nm


_CARBON = _Center(1.5724e-7, 0.72751, 38049.0, 4.3484, -0.57058)
_SILICON = _Center(1.1e-6, 0.78734, 100390.0, 16.217, -0.59825)
_PAIRS = (  # by the number of silicon atoms
    _Pair(1393.6, 346.7, 34.879, 22.119, 0.21),
    _Pair(1597.3111, 395.126, 29.839, 19.7205, 0.251),
    _Pair(1830.8, 471.18, 24.799, 17.3222, 0.30),
)


def _center(element: Number) -> _Center:
    return _Center(*(select(element < 0.5, *choices) for choices in zip(_CARBON, _SILICON)))


def _pair(first: Number, second: Number) -> _Pair:
    silicons = first + second
    return _Pair(*(select(silicons < 0.5, none, select(silicons < 1.5, one, two)) for none, one, two in zip(*_PAIRS)))


class Tersoff:
    name = "Tersoff"

    def __init__(self, given: ManyBody) -> None:
        if not np.isin(given.elements, ELEMENTS).all():
            raise InputError(f"Tersoff needs an element for each atom: {' or '.join(ELEMENTS)}.")
        self.types = (given.elements == ELEMENTS[1]).astype(float)
        self.reach = _PAIRS[2 if self.types.any() else 0].cutoff

    def cutoff(self, type_i: Number, type_j: Number) -> Number:
        return _pair(type_i, type_j).cutoff

    def cutoff_function(self, type_i: Number, type_j: Number, r: Number) -> Number:
        """As a squared sine, which keeps its relative precision near the cut-off."""
        return sin(math.pi / 2 * minimum(1.0, maximum(0.0, (self.cutoff(type_i, type_j) - r) / TAPER))) ** 2

    def zeta_term(self, ij: Bond, ik: Bond, cos_theta: Number) -> Number:
        """g is rearranged so that its large terms do not cancel."""
        own = _center(ij.type_i)
        squared = (own.h - cos_theta) ** 2
        return ik.f * (1 + (own.c / own.d) ** 2 * squared / (own.d**2 + squared))

    def bond_energy(self, ij: Bond, zeta: Number) -> Number:
        own, pair = _center(ij.type_i), _pair(ij.type_i, ij.type_j)
        power = exp(own.n * log(own.beta * zeta + 1e-20))  # its derivative would be infinite for a lone bond
        order = exp(log(1 + power) * (-0.5 / own.n))
        repulsion = pair.repulsion * exp(-pair.repulsion_decay * ij.r)
        attraction = pair.attraction * exp(-pair.attraction_decay * ij.r)
        return ELECTRON_VOLT / 2 * ij.f * (repulsion - order * attraction)
