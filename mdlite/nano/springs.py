"""A rough relaxation by springs, which lets the builders do without the engine."""

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import coo_array

from mdlite.nano.cell import shortest


def relaxed(
    positions: np.ndarray,
    cell: np.ndarray,
    pairs: np.ndarray,
    rests: np.ndarray,
    stiffness: np.ndarray,
    pulls: np.ndarray,
    moving: np.ndarray | bool = True,
) -> np.ndarray:
    """Minimise the sum of stiffness (r - rest)^2 over (M, 2) `pairs`. Where `pulls` is False, a spring only pushes.

    `moving` is a mask of the atoms that may move.
    """
    places = np.arange(len(pairs)).repeat(2), pairs.ravel()
    difference = coo_array((np.tile([-1.0, 1.0], len(pairs)), places), (len(pairs), len(positions))).tocsr()
    start = shortest(difference @ positions, cell)

    def energy(moves: np.ndarray) -> tuple[float, np.ndarray]:
        separations = start + difference @ moves.reshape(-1, 3)
        distances = np.linalg.norm(separations, axis=1)
        strains = np.where(pulls | (distances < rests), distances - rests, 0)
        gradient = difference.T @ (separations * (2 * stiffness * strains / distances)[:, None])
        return stiffness @ strains**2, (gradient * np.reshape(moving, (-1, 1))).ravel()

    result = minimize(energy, np.zeros(positions.size), jac=True, method="L-BFGS-B", options={"maxiter": 100})
    return positions + result.x.reshape(-1, 3)
