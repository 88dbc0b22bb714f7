"""How LINCS iterates on a large set of constraints, from the eigenvalues of their coupling."""

import math

import numpy as np

from mdlite.engine.constraints.clusters import sweeps_for
from mdlite.physics import lincs
from mdlite.physics.box import pair_separations
from mdlite.settings import Settings
from mdlite.system import System

PLAIN_RATE = 0.78  # the most of an error that a plain sweep may leave; lone triangles stay below it
LOWEST_EIGENVALUE = 2**-8  # redundant constraints have eigenvalues of 0, whose modes move no atom


def choose_iteration(pairs: np.ndarray, mobilities: np.ndarray, system: System, settings: Settings) -> lincs.Iteration:
    """Plain sweeps serve bonds, but diverge on the coupled triangles of angle constraints."""
    sweeps = sweeps_for(pairs, settings)
    if sweeps == lincs.sweeps(settings.lincs_order, settings.lincs_iterations, triangles=False):
        return lincs.Iteration(sweeps)
    lowest, highest = _extreme_eigenvalues(pairs, mobilities, system)
    if max(1 - lowest, highest - 1) <= PLAIN_RATE:
        return lincs.Iteration(sweeps)
    # With room for the molecules to bend, and rounded so that the choice hardly depends on the starting positions.
    lowest = 2 ** math.floor(math.log2(max(0.9 * lowest, LOWEST_EIGENVALUE)))
    return lincs.heavy_ball(lowest, math.ceil(4.4 * highest) / 4, sweeps)


def _extreme_eigenvalues(pairs: np.ndarray, mobilities: np.ndarray, system: System) -> tuple[float, float]:
    """The lowest and the highest of the matrix that LINCS inverts, which has ones on its diagonal."""
    from scipy import sparse  # slow to import
    from scipy.sparse.linalg import eigsh

    count, bonds = len(pairs), np.transpose([*pair_separations(system.positions, pairs, system.box)])
    gradients = (np.stack([-bonds, bonds], axis=1) * np.sqrt(mobilities[pairs])).reshape(count, 6)
    gradients /= np.maximum(np.linalg.norm(gradients, axis=1, keepdims=True), 1e-30)
    columns = 3 * pairs[..., None].astype(np.int64) + np.arange(3)
    jacobian = sparse.csr_array((gradients.ravel(), columns.ravel(), 6 * np.arange(count + 1)))
    shifted = jacobian @ jacobian.T + sparse.identity(count)  # since the tolerance is relative
    start = np.random.default_rng(0).standard_normal(count)
    ends = eigsh(shifted, 2, which="BE", v0=start, tol=3e-3, return_eigenvectors=False) - 1
    return float(ends.min()), float(ends.max())
