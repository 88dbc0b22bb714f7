"""Tersoff's bond-order potential (Phys. Rev. B 37, 6991, 1988), with the parameters of LAMMPS's files.

    E = 1/2 sum over i and j != i of f(r_ij) (A exp(-lambda1 r_ij) - b_ij B exp(-lambda2 r_ij))
    b_ij = (1 + (beta zeta_ij)^n)^(-1/2n)
    zeta_ij = sum over k != i, j of f(r_ik) g(theta_ijk) exp((lambda3 (r_ij - r_ik))^m)
    g = gamma (1 + c^2 / d^2 - c^2 / (d^2 + (cos theta - costheta0)^2))

f falls from 1 at R - D to 0 at R + D. Each parameter is an array over the types of i, j and k, in nm and kJ/mol.
A term of zeta takes the entry [i, j, k], and a bond the entry [i, j, j].
"""

import math
from typing import NamedTuple

import numpy as np

from mdlite.errors import InputError
from mdlite.formula import Number, exp, log, maximum, minimum, polynomial, select
from mdlite.physics.constants import ELECTRON_VOLT

# The paper's (Phys. Rev. B 39, 5566, 1989; erratum 41, 3248) as LAMMPS and ASE distribute them: the Si-C cut-off is
# rounded to 0.221-0.251 nm, and its B includes the factor chi. Energies are in eV.
ELEMENTS = ("C", "Si")
_OF_CENTRES = {
    "beta": (1.5724e-7, 1.1e-6),
    "n": (0.72751, 0.78734),
    "c": (38049.0, 100390.0),
    "d": (4.3484, 16.217),
    "costheta0": (-0.57058, -0.59825),
}
_OF_PAIRS = {  # C-C, Si-C, Si-Si
    "A": (1393.6, 1597.3111, 1830.8),
    "B": (346.7, 395.126, 471.18),
    "lambda1": (34.879, 29.839, 24.799),
    "lambda2": (22.119, 19.7205, 17.3222),
    "R": (0.195, 0.236, 0.285),
}
_OF_ALL = {"m": 3.0, "gamma": 1.0, "lambda3": 0.0, "D": 0.015}
_SINE = [(-1) ** n * (math.pi / 2) ** (2 * n + 1) / math.factorial(2 * n + 1) for n in range(7)]  # Taylor's series


def parameters_of_1989(elements: list[str]) -> dict[str, np.ndarray]:
    if not set(elements) <= set(ELEMENTS):
        raise InputError(f"Tersoff needs an element for each atom: {' or '.join(ELEMENTS)}.")
    kinds = [ELEMENTS.index(element) for element in elements]
    i, _, k = np.meshgrid(kinds, kinds, kinds, indexing="ij")
    found = {name: np.take(values, i) for name, values in _OF_CENTRES.items()}
    found |= {name: np.take(values, i + k) for name, values in _OF_PAIRS.items()}
    found |= {name: np.full(i.shape, value) for name, value in _OF_ALL.items()}
    return found | {name: found[name] * ELECTRON_VOLT for name in "AB"}


def parameters_of_lindsay_and_broido() -> dict[str, np.ndarray]:
    """For carbon, refitted to graphite's phonons (Phys. Rev. B 81, 205441, 2010)."""
    changed = {"B": 430.0 * ELECTRON_VOLT, "costheta0": -0.930}
    return parameters_of_1989(["C"]) | {name: np.full((1, 1, 1), value) for name, value in changed.items()}


class Entry(NamedTuple):
    """What the formulas take, in groups of four that are needed together."""

    gamma: Number
    rise: Number  # gamma c^2 / d^2
    d_squared: Number
    costheta0: Number
    cutoff: Number  # R + D
    steepness: Number  # 1 / 2 D
    linear: Number  # lambda3, if m is 1
    cubic: Number  # lambda3^3, if m is 3
    repulsion: Number  # A
    attraction: Number  # B
    lambda1: Number
    lambda2: Number
    beta: Number
    n: Number


def entries(given: dict[str, np.ndarray]) -> Entry:
    gamma, d, lambda3 = given["gamma"], np.where(given["d"] == 0, 1.0, given["d"]), given["lambda3"]
    columns = [
        *(gamma, gamma * (given["c"] / d) ** 2, d**2, given["costheta0"]),
        *(given["R"] + given["D"], 0.5 / given["D"].clip(min=1e-9)),
        *(lambda3 * (given["m"] == 1), lambda3**3 * (given["m"] == 3)),
        *(given[name] for name in ("A", "B", "lambda1", "lambda2", "beta")),
        np.where(given["n"] == 0, 1.0, given["n"]),
    ]
    return Entry(*columns)


def squared_sine(x: Number) -> Number:
    """sin^2(pi x / 2), to 1e-9 for x up to 1. Unlike (1 - cos(pi x)) / 2, it keeps its relative precision near 0."""
    return (x * polynomial(x * x, _SINE)) ** 2


def cutoff_function(entry: Entry, r: Number) -> Number:
    x = minimum(1.0, maximum(0.0, (entry.cutoff - r) * entry.steepness))
    return select(x < 1, squared_sine(x), 1.0)


def angular_term(entry: Entry, r_ij: Number, r_ik: Number, cos_theta: Number) -> Number:
    """A term of zeta, but for f. g is rearranged so that its large terms do not cancel."""
    squared, longer = (entry.costheta0 - cos_theta) ** 2, r_ij - r_ik
    exponent = longer * (entry.linear + entry.cubic * longer * longer)
    return (entry.gamma + entry.rise * squared / (entry.d_squared + squared)) * exp(minimum(50.0, exponent))


def bond_energy(entry: Entry, r: Number, f: Number, zeta: Number) -> Number:
    """log(1 + (beta zeta)^n) is written so that the power cannot overflow."""
    power = entry.n * log(entry.beta * zeta + 1e-20)  # its derivative would be infinite for a lone bond
    logarithm = select(power > 0, power, 0.0) + log(1 + exp(select(power > 0, -power, power)))
    attraction = entry.attraction * exp(logarithm * (-0.5 / entry.n) - entry.lambda2 * r)
    return f / 2 * (entry.repulsion * exp(-entry.lambda1 * r) - attraction)
