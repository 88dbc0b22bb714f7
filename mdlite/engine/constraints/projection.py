"""Project positions and forces onto the constraints and the frozen axes, for minimisers, on the host in FP64."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from mdlite.engine.constraints.selection import free_axes, water_triangles
from mdlite.physics.box import pair_separations
from mdlite.physics.end_states import at_step
from mdlite.settings import Settings
from mdlite.system import System

TOLERANCE = 1e-9  # nm, of a constrained distance
MOST_ITERATIONS = 60
DAMPING = 1e-10  # keeps redundant constraints, and those between frozen atoms, solvable


class ConstraintSurface:
    def __init__(self, system: System, settings: Settings) -> None:
        self._box = system.box
        self.free = free_axes(system, settings)  # (N, 3): the coordinates that may change
        waters = water_triangles(system.settles)
        constraints = at_step(system, settings, settings.first_step).constraints
        self.pairs = np.concatenate([waters.atoms, constraints.atoms])
        lengths = np.concatenate([waters.parameters, constraints.parameters]).ravel()
        # Two frozen atoms may be unable to reach their distance, so they keep the one that they have.
        stuck = ~self.free[self.pairs].all(axis=2).any(axis=1)
        self._lengths = np.where(stuck, np.linalg.norm(self.bonds(system.positions), axis=1), lengths)

    def bonds(self, positions: np.ndarray) -> np.ndarray:
        return np.stack([*pair_separations(positions, self.pairs, self._box)], axis=1)

    def project(self, positions: np.ndarray, plane: "TangentPlane") -> np.ndarray | None:
        """Nearby positions that satisfy the constraints, if any are found. Newton's method, starting with `plane`."""
        previous = np.inf
        for _ in range(MOST_ITERATIONS):
            errors = np.linalg.norm(self.bonds(positions), axis=1) - self._lengths
            worst = np.abs(errors).max(initial=0)
            if worst < TOLERANCE:
                return positions
            if worst > previous / 3:  # a new plane costs as much as several iterations
                plane = TangentPlane(self, positions)
            positions, previous = positions - plane.move_for(errors), worst
        return None


class TangentPlane:
    """The surface's tangent plane at some positions."""

    def __init__(self, surface: ConstraintSurface, positions: np.ndarray) -> None:
        bonds, count, self._free = surface.bonds(positions), len(surface.pairs), surface.free
        directions = bonds / np.maximum(np.linalg.norm(bonds, axis=1, keepdims=True), TOLERANCE)
        gradients = np.stack([-directions, directions], axis=1) * surface.free[surface.pairs]
        columns = 3 * surface.pairs[..., None] + np.arange(3)
        self._jacobian = sparse.csr_array(
            (gradients.ravel(), columns.ravel(), 6 * np.arange(count + 1)), shape=(count, positions.size)
        )
        coupling = sparse.csc_matrix(self._jacobian @ self._jacobian.T + DAMPING * sparse.identity(count))
        self._solve = splu(coupling, "MMD_AT_PLUS_A", diag_pivot_thresh=0).solve if count else np.copy

    def move_for(self, stretches: np.ndarray) -> np.ndarray:
        """The shortest move that lengthens the constraints by this much, to first order."""
        return (self._jacobian.T @ self._solve(stretches)).reshape(-1, 3)

    def project(self, vectors: np.ndarray) -> np.ndarray:
        return vectors * self._free - self.move_for(self._jacobian @ vectors.ravel())
