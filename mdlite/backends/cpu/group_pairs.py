"""Pair energies by group. The host computes them, whatever device has computed the forces."""

import numpy as np

from mdlite.backends.cpu.executor import CpuExecutor
from mdlite.backends.cpu.target import LANES
from mdlite.formula import Program
from mdlite.plan import Array, Loop, buffers_of

ROWS = 9  # of the loop's table
CELLS_IN_CUTOFF = np.array([2, 2, 8])  # along x, y and z
CELLS_PER_ATOM = 4  # at most; a dilute system gets larger cells


class GroupPairs:
    def __init__(
        self,
        pair: Program,
        numbers: np.ndarray,
        exclusions: np.ndarray,
        cutoff: float,
        periodic: bool,
        group_of: np.ndarray,
        groups: int,
        skipped: int | None,
    ) -> None:
        """`pair` is as in `PairFormulas`. `numbers` is (N, 3): each atom's charge and two Lennard-Jones numbers."""
        atoms, self._numbers, self._cutoff, self._groups = len(numbers), numbers.T.astype(np.float32), cutoff, groups
        itself = np.repeat(np.arange(atoms), 2).reshape(-1, 2)
        owners, partners = np.concatenate([itself, exclusions, exclusions[:, ::-1]]).T
        by_group = np.argsort(group_of, kind="stable")
        chosen = by_group[group_of[by_group] != skipped]
        self._buffers = {
            "table": Array("table", ROWS * (atoms + LANES)),
            "box": Array("box", 9, np.float64),
            "widths": Array("widths", 3, np.float64),
            "counts": Array("counts", 3, np.int32),
            "starts": Array("starts", CELLS_PER_ATOM * atoms + 1, np.int32),
            "places": Array("places", atoms, np.int32),
            "sums": Array("sums", 2 * groups**2, np.float64),
        }
        own = self._buffers
        given = dict(
            pair=pair,
            table=own["table"],
            pitch=atoms + LANES,
            lanes=Array.of("lanes", np.arange(float(LANES))),
            reach=1.0001 * cutoff,
            box=own["box"],
            images=2 if periodic else 0,
            widths=own["widths"],
            counts=own["counts"],
            starts=own["starts"],
            places=own["places"],
            exclusion_starts=Array.of("exclusion_starts", np.cumsum([0, *np.bincount(owners)])),
            exclusions=Array.of("exclusions", partners[np.argsort(owners)]),
            chosen=Array.of("chosen", np.append(chosen, 0)),
            chosen_count=len(chosen),
            group_of=Array.of("group_of", group_of),
            atoms=atoms,
            groups=groups,
            sums=own["sums"],
        )
        loop = Loop("group_pairs.energies", given)
        self._executor = CpuExecutor(list(buffers_of([loop])), replicas=1, threads=1)
        self._recording = self._executor.record([loop])

    def __call__(self, positions: np.ndarray, box: np.ndarray) -> np.ndarray:
        """(groups, groups, 2): the Coulomb and Lennard-Jones energies of each group's atoms with each group's.

        An atom meets itself as an excluded pair, and the skipped group's row is 0. Positions lie within the box.
        """
        atoms, coordinates = len(positions), np.ascontiguousarray(positions.T)
        coordinates = coordinates - coordinates.min(axis=1, keepdims=True)
        extent = coordinates.max(axis=1) + 0.01
        counts = np.ceil(extent / self._cutoff * CELLS_IN_CUTOFF).astype(int)
        while counts.prod() > CELLS_PER_ATOM * atoms:
            counts[counts.argmax()] //= 2
        x, y, z = (coordinates * (counts / extent)[:, None]).astype(int)
        cells = (x * counts[1] + y) * counts[2] + z
        order, places = np.argsort(cells * atoms + np.arange(atoms)), np.empty(atoms, np.int32)
        places[order] = np.arange(atoms)
        table = np.zeros((ROWS, atoms + LANES), np.float32)
        table[:3, :atoms], table[3:6, :atoms] = coordinates.take(order, axis=1), self._numbers.take(order, axis=1)
        starts = np.cumsum(np.bincount(cells + 1, minlength=CELLS_PER_ATOM * atoms + 1))
        data: dict[str, np.ndarray] = {
            "table": table,
            "box": box,
            "widths": extent / counts,
            "counts": counts,
            "starts": starts,
            "places": places,
            "sums": np.zeros(2 * self._groups**2),
        }
        for name, values in data.items():
            self._executor.write(self._buffers[name], values.ravel())
        self._executor.submit(self._recording)
        self._executor.wait()
        return self._executor.read(self._buffers["sums"]).reshape(self._groups, self._groups, 2)
