"""The buffers and the launch of the CPU's pair loop for a system in which a list would cost more than it saves."""

import numpy as np

from mdlite.backends.cpu.layout import DIRECT_BLOCK, FAR, round_up
from mdlite.backends.cpu.target import LANES
from mdlite.backends.interface import Mesh, PairFormulas, PairProblem
from mdlite.backends.neighbours import WithoutList
from mdlite.plan import Array, Launch, Loop, Sums, Use


class DirectLoops(WithoutList):
    def __init__(self, problem: PairProblem, threads: int) -> None:
        assert problem.forces.contended
        atoms = len(problem.lennard_jones)
        second, first = np.sort(problem.exclusions, axis=1).T
        exclusions = np.zeros((atoms // 32 + 1, round_up(atoms, LANES)), np.uint32)
        np.bitwise_or.at(exclusions, (first // 32, second), np.uint32(1) << (first % 32).astype(np.uint32))

        pitch = round_up(atoms // LANES + 1, 16)  # blocks from one thread's copy to the next
        columns = np.zeros((pitch * LANES, DIRECT_BLOCK // LANES), np.float32)
        columns[:atoms, :2], columns[atoms:, 2] = problem.lennard_jones, FAR**2
        blocks = Array("direct_blocks", threads * pitch * DIRECT_BLOCK)
        blocks.initial = np.tile(columns.reshape(pitch, LANES, -1).transpose(0, 2, 1).ravel(), threads)
        self._unused_sums = Sums("unused", 8)
        self._given = dict(
            nearest_image=problem.nearest_image,
            positions=problem.current.positions,
            box=problem.current.box,
            cutoff=problem.cutoff,
            atoms=atoms,
            exclusions=Array.of("exclusion_bits", exclusions.view(np.int32)),
            repeats=Array.of("repeats", np.repeat([0.0, FAR**2], LANES)),
            blocks=blocks,
            pitch=pitch,
            layers=problem.forces,
        )

    def forces(self, pairs: PairFormulas, mesh: Mesh | None, sums: Sums | None) -> list[Launch]:
        given = {"full": pairs.full, **self._given, "sums": sums or self._unused_sums}
        constants: dict[str, int] = {"with_virial": sums is not None, "with_energies": pairs.with_energies}
        changes: dict[str, Use] = dict.fromkeys(("blocks", "layers", "sums"), "add")
        return [Loop("direct.forces", given, constants, changes=changes)]
