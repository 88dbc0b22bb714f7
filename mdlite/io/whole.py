"""Make molecules whole where the periodic boundaries split them."""

import numpy as np

from mdlite.physics.box import blocks_of, wrapped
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
        return self._mend(positions.astype(np.float64), box)

    def in_box(self, positions: np.ndarray, box: np.ndarray) -> np.ndarray:
        """As files hold them: whole molecules, each with its first atom in the box."""
        inside = np.empty(positions.shape)
        for block in blocks_of(len(positions)):
            inside[block] = wrapped(positions[block], box)[0]
        if self._has_walls:  # z has no period
            inside[:, 2] = positions[:, 2]
        return self._mend(inside, box)

    def _mend(self, positions: np.ndarray, box: np.ndarray) -> np.ndarray:
        """In place."""
        if not box.any():
            return positions
        inverse, blocks, images = np.linalg.inv(box), blocks_of(len(positions)), np.empty(positions.shape, np.float32)
        for block in blocks:
            images[block] = np.rint((positions[block] - positions.take(self._parents[block], axis=0)) @ inverse)
        if not images.any():
            return positions
        for ancestors in self._ancestors:
            images += images.take(ancestors, axis=0)
        first, second = self._ring_closures.T
        gaps = np.rint((positions[first] - positions[second]) @ inverse - images[first] + images[second]).any(axis=1)
        if gaps.any():
            images[np.isin(self.first_atoms, self.first_atoms[first[gaps]])] = 0
        for block in blocks:
            positions[block] -= images[block] @ box
        return positions


def _spanning_forest(count: int, links: np.ndarray) -> np.ndarray:
    """Each atom's parent in a breadth-first search. The first atom of a molecule is its own parent."""
    sources, targets = np.concatenate([links, links[:, ::-1]]).T
    # Memory views give Python's ints as fast as lists do, without their memory.
    neighbours = targets[np.argsort(sources, kind="stable")].data
    bounds = np.cumsum(np.bincount(sources + 1, minlength=count + 1)).data
    parents = np.full(count, -1, np.int32).data
    for root in range(count):
        if parents[root] >= 0:
            continue
        parents[root], queue = root, [root]
        for atom in queue:
            for other in neighbours[bounds[atom] : bounds[atom + 1]]:
                if parents[other] < 0:
                    parents[other] = atom
                    queue.append(other)
    return np.asarray(parents)
