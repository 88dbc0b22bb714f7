"""Tersoff's bond-order potential for carbon and silicon (Phys. Rev. B 39, 5566, 1989; erratum 41, 3248).

    E = 1/2 sum over i and j != i of f(r_ij) (A exp(-lambda r_ij) - b_ij B exp(-mu r_ij))
    b_ij = (1 + (beta zeta_ij)^n)^(-1/2n),  zeta_ij = sum over k != i, j of f(r_ik) g(theta_ijk)

The numbers are the paper's as LAMMPS and ASE distribute them, with the Si-C cut-off rounded to 0.221-0.251 nm.
An element is given as a number: its place in ELEMENTS.
"""

import math
from typing import NamedTuple

from mdlite.errors import InputError
from mdlite.formula import Number, Vector, exp, log, maximum, minimum, select, sin
from mdlite.system import System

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


def cutoff(first: Number, second: Number) -> Number:
    """nm"""
    return _pair(first, second).cutoff


def longest_bond(system: System) -> float:
    """nm"""
    return _PAIRS[2 * (ELEMENTS[1] in system.tersoff)].cutoff


def check_cell(system: System) -> None:
    """An atom may be bonded to one image of another at most."""
    width, reach = system.box.diagonal().min(), longest_bond(system)
    if 0 < width <= 2 * reach:
        raise InputError(
            f"the cell is only {width:.3f} nm across, and Tersoff's bonds reach {reach:g} nm. "
            f"Repeat it until it spans more than {2 * reach:g} nm."
        )


def _taper(distance: Number, pair: _Pair) -> Number:
    """f, as a squared sine, which keeps its relative precision near the cut-off."""
    return sin(math.pi / 2 * minimum(1.0, maximum(0.0, (pair.cutoff - distance) / TAPER))) ** 2


def crowding(bond: Vector, other: Vector, center: Number, other_end: Number) -> Number:
    """What the bond i-k, `other`, adds to zeta_ij. g is rearranged so that its large terms do not cancel."""
    own, length = _center(center), other.length()
    squared = (own.h - bond.dot(other) / (bond.length() * length)) ** 2
    angular = 1 + (own.c / own.d) ** 2 * squared / (own.d**2 + squared)
    return _taper(length, _pair(center, other_end)) * angular


def bond_energy(bond: Vector, zeta: Number, center: Number, end: Number) -> Number:
    """kJ/mol, of the bond i-j as seen from i."""
    own, pair, length = _center(center), _pair(center, end), bond.length()
    power = exp(own.n * log(own.beta * zeta + 1e-20))  # its slope would be infinite for a lone bond
    order = exp(log(1 + power) * (-0.5 / own.n))
    repulsion = pair.repulsion * exp(-pair.repulsion_decay * length)
    attraction = pair.attraction * exp(-pair.attraction_decay * length)
    return ELECTRON_VOLT / 2 * _taper(length, pair) * (repulsion - order * attraction)
