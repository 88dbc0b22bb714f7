"""The pair loop of a system so small that a list would cost more than it saves."""

import numpy as np

from mdlite.backends.gpu.kernels import Dialect, loop
from mdlite.backends.interface import VIRIAL_PAIRS, Mesh, PairFormulas, PairProblem
from mdlite.backends.neighbours import WithoutList
from mdlite.plan import Array, Launch, Sums

BLOCK = 8  # pairs that a thread computes at once; it divides the 32 bits of a word of exclusions
THREADS = 8192  # at most; up to 256 atoms, each then has one block


class DirectLoops(WithoutList):
    def __init__(self, problem: PairProblem, dialect: Dialect, fast_maths: bool) -> None:
        self._size, self._fast_maths = dialect.group_size, fast_maths
        atoms = len(problem.lennard_jones)
        splits = min(max(1, THREADS // atoms), -(-atoms // BLOCK))
        self._threads = atoms * splits
        # Word (j // 32, i) has bit j % 32 set if atom i excludes j.
        bits, (own, other) = np.zeros((-(-atoms // 32), atoms), np.uint32), problem.exclusions.T.astype(np.uint32)
        for i, j in (own, other), (other, own):
            np.bitwise_or.at(bits, (j // 32, i), np.uint32(1) << j % 32)
        self._known = {
            "nearest_image": problem.nearest_image,
            "positions": problem.current.positions,
            "lennard_jones": Array.of("lennard_jones", problem.lennard_jones),
            "exclusion_bits": Array.of("exclusion_bits", bits.view(np.int32)),
            **{"atoms": atoms, "splits": splits, "forces": problem.forces},
        }

    def forces(self, pairs: PairFormulas, mesh: Mesh | None, sums: Sums | None) -> list[Launch]:
        given = self._known | {"full": pairs.full, "sums": sums}
        summed = len(VIRIAL_PAIRS) + 2 * pairs.with_energies if sums else 0
        constants = {"block": BLOCK, "summed": summed, "fast_maths": self._fast_maths}
        return [loop("direct_pairs", given, constants, -(-self._threads // self._size), self._size)]
