"""The buffers and the launch of the CPU's pair loop for a system so small that a list would cost more than it saves."""

import numpy as np

from mdlite.backends.cpu.layout import DIRECT_BLOCK, round_up
from mdlite.backends.cpu.target import LANES
from mdlite.backends.interface import Mesh, PairFormulas, PairProblem
from mdlite.backends.neighbours import WithoutList
from mdlite.plan import Array, Launch, Loop, Sums


class DirectLoops(WithoutList):
    def __init__(self, problem: PairProblem, threads: int) -> None:
        assert problem.forces.contended
        atoms = len(problem.lennard_jones)
        others, pitch = np.arange(round_up(atoms, LANES)), round_up(atoms // LANES + 1, 4)
        excluded = np.zeros((atoms, len(others)), bool)
        excluded[tuple(np.sort(problem.exclusions, axis=1).T)] = True
        skipped = (others <= np.arange(atoms)[:, None]) | (others >= atoms)
        low, high = (bits.reshape(-1, LANES) @ (1 << np.arange(LANES, dtype=np.uint32)) for bits in (excluded, skipped))
        self._unused_sums = Sums("unused", 8)
        self._given = dict(
            nearest_image=problem.nearest_image,
            positions=problem.current.positions,
            lennard_jones=Array.of("lennard_jones", problem.lennard_jones),
            masks=Array.of("pair_masks", (low | high << 16).astype(np.uint32).view(np.int32)),
            atoms=atoms,
            scratch=Array("direct_scratch", threads * pitch * DIRECT_BLOCK),
            pitch=pitch,
            layers=problem.forces,
        )

    def forces(self, pairs: PairFormulas, mesh: Mesh | None, sums: Sums | None) -> list[Launch]:
        given = {"full": pairs.full, **self._given, "sums": sums or self._unused_sums}
        constants = {"with_virial": int(sums is not None), "with_energies": int(pairs.with_energies)}
        return [Loop("direct.forces", given, constants)]
