"""Mend molecules that the periodic boundaries split."""

import numpy as np

from mdlite.physics.box import wrapped
from mdlite.system import System


class Unwrapper:
    """Moves atoms by box vectors until every link is short.

    A molecule's first atom stays where it is. A periodic molecule cannot be whole, so it is left as given.
    """

    def __init__(self, system: System) -> None:
        first, second = system.links.T
        self._has_walls = bool(system.wall_types)
        self._parents = _spanning_forest(len(system), system.links)
        self._ring_closures = system.links[(self._parents[first] != second) & (self._parents[second] != first)]
        # Each atom's ancestor 1, 2, 4, ... links up, so that a sum to the root takes log(depth) passes.
        self._ancestors = []
        ancestors = self._parents
        while (ancestors[ancestors] != ancestors).any():
            self._ancestors.append(ancestors)
            ancestors = ancestors[ancestors]
        self.first_atoms = ancestors  # of each atom's molecule

    def __call__(self, positions: np.ndarray, box: np.ndarray) -> np.ndarray:
        if not box.any():
            return positions
        fractions = positions @ np.linalg.inv(box)
        images = np.rint(fractions - fractions.take(self._parents, axis=0))
        if not images.any():
            return positions
        for ancestors in self._ancestors:
            images += images.take(ancestors, axis=0)
        first, second = self._ring_closures.T
        gaps = np.rint(fractions[first] - images[first] - fractions[second] + images[second]).any(axis=1)
        if gaps.any():
            images[np.isin(self.first_atoms, self.first_atoms[first[gaps]])] = 0
        return positions - images @ box

    def in_box(self, positions: np.ndarray, box: np.ndarray) -> np.ndarray:
        """As files hold them: whole molecules, each with its first atom in the box."""
        inside = wrapped(positions, box)[0]
        if self._has_walls:  # z has no period
            inside = np.column_stack([inside[:, :2], positions[:, 2]])
        return self(inside, box)


def _spanning_forest(count: int, links: np.ndarray) -> np.ndarray:
    """Each atom's parent in a breadth-first search. The first atom of a molecule is its own parent."""
    sources, targets = np.concatenate([links, links[:, ::-1]]).T
    neighbours = targets[np.argsort(sources, kind="stable")].tolist()
    bounds = [0, *np.cumsum(np.bincount(sources, minlength=count)).tolist()]
    parents = [-1] * count
    for root in range(count):
        if parents[root] >= 0:
            continue
        parents[root], queue = root, [root]
        for atom in queue:
            for other in neighbours[bounds[atom] : bounds[atom + 1]]:
                if parents[other] < 0:
                    parents[other] = atom
                    queue.append(other)
    return np.array(parents)
