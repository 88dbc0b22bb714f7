"""Set-up that the CPU's and the GPUs' pair searches share."""

from collections.abc import Callable

import numpy as np

from mdlite.backends.interface import Grid, Loops, Mesh, PairProblem
from mdlite.formula import Number, Value
from mdlite.plan import Array, Launch


class WithoutList(Loops):
    """A loop over all pairs, for a problem that has `nearest_image`, and so no mesh."""

    def grid(self, shape: tuple[int, int, int], order: int, largest_charge: float = 1.0) -> Grid:
        raise AssertionError("there is no mesh")

    def mesh_forces(self, mesh: Mesh, charge: Callable[[Value], Number]) -> list[Launch]:
        raise AssertionError("there is no mesh")

    def search(self) -> list[Launch]:
        return []

    def prune(self) -> list[Launch]:
        return []


def column_counts(problem: PairProblem, side: float) -> tuple[int, int]:
    """Columns along y and z, about `side` nm wide, but no more of them than atoms in a mostly empty box."""
    area = problem.box_lengths[1] * problem.box_lengths[2]
    side = max(side, (area / len(problem.lennard_jones)) ** 0.5)
    return max(1, round(problem.box_lengths[1] / side)), max(1, round(problem.box_lengths[2] / side))


def exclusion_lists(problem: PairProblem) -> tuple[Array, Array]:
    """Atom i excludes excluded[starts[i]:starts[i + 1]]."""
    both_ways = np.concatenate([problem.exclusions, problem.exclusions[:, ::-1]])
    starts = np.cumsum(np.bincount(both_ways[:, 0] + 1, minlength=len(problem.lennard_jones) + 1))
    excluded = np.append(both_ways[np.argsort(both_ways[:, 0], kind="stable"), 1], 0)  # never empty
    return Array.of("exclusion_starts", starts), Array.of("excluded", excluded)
