"""CMAP: a bicubic surface over two consecutive dihedrals (MacKerell et al., J. Comput. Chem. 25, 1400, 2004)."""

import math
from typing import Any

import numpy as np

from mdlite.formula import Number, Vector, floor, maximum, minimum, polynomial, to_int
from mdlite.physics.terms.measures import dihedral_angle
from mdlite.physics.terms.registry import term
from mdlite.system import System

# From a cubic's values at 0 and 1, then its derivatives there, to its coefficients.
_HERMITE = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [-3, 3, -2, -1], [2, -2, 1, 1]])


def _patches(system: System) -> np.ndarray:
    """(maps, n, n, 4, 4): for each cell, the coefficients of the powers of the way through it in phi and in psi."""
    from scipy.interpolate import CubicSpline  # slow to import, and few systems need it

    size = system.cmap_grids.shape[1]
    # GROMACS takes the derivatives from a natural spline through two periods, the wanted one in the middle.
    points, values = np.arange(2 * size) - size // 2, np.eye(size)
    derivatives = CubicSpline(points, values[points % size], bc_type="natural")(np.arange(size), 1)
    ends = np.stack([values, np.roll(values, -1, axis=0), derivatives, np.roll(derivatives, -1, axis=0)])
    cubics = np.tensordot(_HERMITE, ends, 1)  # (power, cell, grid point)
    return np.einsum("pia,mab,qjb->mijpq", cubics, system.cmap_grids, cubics, optimize=True)


@term("CMAP Dih.", lookup=_patches)
def cmap(a: Vector, b: Vector, c: Vector, d: Vector, grid: Number, *, table: Any, shape: tuple[int, ...]) -> Number:
    size = shape[1]
    phi, psi = (dihedral_angle(*chain) * (size / math.tau) + size / 2 for chain in ((a, b, c), (b, c, d)))
    row, column = (minimum(maximum(floor(place), 0.0), size - 1.0) for place in (phi, psi))  # in range even for NaN
    start = to_int((grid * size + row) * size + column) * 16
    along_psi = [polynomial(psi - column, [table[start + (4 * p + q)] for q in range(4)]) for p in range(4)]
    return polynomial(phi - row, along_psi)
