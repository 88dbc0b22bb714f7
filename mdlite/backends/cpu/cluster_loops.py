"""The buffers and launches of the CPU's cluster-pair loops."""

import math

import numpy as np

from mdlite.backends.cpu.layout import CLUSTER, FAR, GROUP, HEADER, round_up
from mdlite.backends.cpu.target import LANES
from mdlite.backends.interface import Flag, Grid, Loops, Mesh, PairFormulas, PairProblem
from mdlite.backends.neighbours import column_counts, exclusion_lists
from mdlite.plan import Array, Launch, Loop, Rows, Sums, Use


class ClusterLoops(Loops):
    def __init__(self, problem: PairProblem, threads: int) -> None:
        self._problem, atoms = problem, len(problem.lennard_jones)
        side = (4 / problem.density) ** (1 / 3)  # nm, of a cubic cluster
        cells_y, cells_z = column_counts(problem, side)
        columns = cells_y * cells_z
        cells_x = max(1, min(round(4 * problem.box_lengths[0] / side), 8 * atoms // columns))
        self._cells = {"cells_x": cells_x, "cells_y": cells_y, "cells_z": cells_z}
        # Past the last cluster there is room for a vector's overhang, and then the cluster that pads the lists.
        self._capacity = capacity = round_up((atoms + 3 * min(columns, atoms)) // 4 + GROUP + LANES + 1, 16)

        self._cell_starts = Array("cell_starts", columns * (cells_x + 1), np.int32)
        self._slots = {
            "atom_slots": Array("atom_slots", atoms, np.int32),
            "slot_atoms": Array("slot_atoms", 4 * capacity, np.int32),
        }
        self._cluster_count = Array("cluster_count", 1, np.int32)
        self._clusters = Array("clusters", CLUSTER * capacity)
        self._clusters.initial = np.zeros(CLUSTER * capacity, np.float32)
        self._clusters.initial[-CLUSTER:-4] = FAR * 4 * capacity
        self._lennard_jones = Array("cluster_lennard_jones", CLUSTER * capacity)
        self._layers = Array("layers", threads * CLUSTER * capacity)
        self._touched = Array("touched", threads * capacity, np.int8)
        self._scratch = Array("search_scratch", 2 * threads * capacity, np.int32)
        self._nowhere = Array.of("nowhere", np.array([FAR, FAR, FAR, 0]))
        self._unused_sums = Sums("unused", 8)

        neighbours = 2 * math.pi / 3 * (problem.capacity_radius / side + 1) ** 3
        neighbours = min(neighbours, 2 * problem.most_neighbours / 4 + 2 * columns)  # with a mask, each takes two words
        self._list_capacity = round_up(int((atoms / 4 / threads + 16) * (1.2 * neighbours + 8 * HEADER)), 16)
        self._searched = Array("searched_lists", threads * self._list_capacity, np.int32)
        self._pruned = Array("pruned_lists", threads * self._list_capacity, np.int32)

    def grid(self, shape: tuple[int, int, int], order: int, largest_charge: float = 1.0) -> Grid:
        row_pitch = round_up(shape[0] + _row_width(order) - 1, 2 * LANES)
        plane_pitch = row_pitch * shape[1] + 16  # keeps the planes out of each other's cache sets
        return Grid(Array("grid", plane_pitch * shape[2]), shape, row_pitch, plane_pitch)

    def search(self) -> list[Launch]:
        problem, cells, capacity = self._problem, self._cells, self._capacity
        positions, box = problem.searched
        bounds = Array("bounds", 6 * capacity)
        exclusion_starts, excluded = exclusion_lists(problem)
        sorted_atoms = {"cell_starts": self._cell_starts, **self._slots}
        count_sort = dict(positions=positions, box=box, atoms=positions.shape[0], **cells, **sorted_atoms)
        arrange = dict(
            positions=positions,
            box=box,
            lennard_jones=Array.of("lennard_jones", problem.lennard_jones),
            cells_x=cells["cells_x"],
            columns=cells["cells_y"] * cells["cells_z"],
            **sorted_atoms,
            cluster_lennard_jones=self._lennard_jones,
            bounds=bounds,
            bounds_pitch=capacity,
        )
        search = dict(
            box=box,
            radii=problem.radii,
            **cells,
            **sorted_atoms,
            cluster_count=self._cluster_count,
            bounds=bounds,
            capacity=capacity,
            exclusion_starts=exclusion_starts,
            excluded=excluded,
            scratch=self._scratch,
            touched=self._touched,
            lists=self._searched,
            list_capacity=self._list_capacity,
            flags=problem.flags,
            overflow_flag=int(Flag.LIST_OVERFLOW),
        )
        return [
            Loop("clusters.count_sort", count_sort | {"cluster_count": self._cluster_count}),
            Loop("clusters.arrange", arrange),
            Loop("search.search", search),
        ]

    def prune(self) -> list[Launch]:
        given = dict(
            box=self._problem.pruned.box,
            radii=self._problem.radii,
            clusters=self._clusters,
            capacity=self._capacity,
            lists=self._searched,
            list_capacity=self._list_capacity,
            pruned_lists=self._pruned,
        )
        return [self._pack(self._problem.pruned.positions), Loop("search.prune", given)]

    def forces(self, pairs: PairFormulas, mesh: Mesh | None, sums: Sums | None) -> list[Launch]:
        positions, box = self._problem.current
        layers = {"layers": self._layers, "touched": self._touched, "capacity": self._capacity}
        short_range = dict(
            full=pairs.full,
            coulomb_only=pairs.coulomb_only,
            box=box,
            clusters=self._clusters,
            lennard_jones=self._lennard_jones,
            **layers,
            lists=self._pruned,
            list_capacity=self._list_capacity,
            sums=sums or self._unused_sums,
            with_virial=int(sums is not None),
        )
        added: dict[str, Use] = {"layers": "add", "sums": "add"}
        return [
            self._pack(positions),
            Loop("pairs.forces", short_range, {"with_energies": int(pairs.with_energies)}, changes=added),
            *(self._mesh_forces(mesh) if mesh else ()),
            self._collect(),
        ]

    def mesh_forces(self, mesh: Mesh, sources: Rows) -> list[Launch]:
        return [self._pack(sources), *self._mesh_forces(mesh), self._collect()]

    def _collect(self) -> Loop:
        layers = dict(layers=self._layers, touched=self._touched, capacity=self._capacity)
        atoms = dict(slot_atoms=self._slots["slot_atoms"], cluster_count=self._cluster_count)
        return Loop("clusters.collect", {**layers, **atoms, "forces": self._problem.forces})

    def _pack(self, positions: Rows) -> Loop:
        given = dict(
            positions=positions,
            slot_atoms=self._slots["slot_atoms"],
            cluster_count=self._cluster_count,
            nowhere=self._nowhere,
            clusters=self._clusters,
        )
        return Loop("clusters.pack", given, changes={"clusters": "write"})

    def _mesh_forces(self, mesh: Mesh) -> list[Launch]:
        grid, constants = mesh.grid, {"order": mesh.order, "width": _row_width(mesh.order)}
        atoms = {"clusters": self._clusters, "cluster_count": self._cluster_count}
        planes = dict(
            size_y=grid.shape[1], size_z=grid.shape[2], row_pitch=grid.row_pitch, plane_pitch=grid.plane_pitch
        )
        whole_grid = dict(grid=grid.values, size_x=grid.shape[0], **planes)
        gather = dict(stencil=mesh.stencil, force=mesh.force, **atoms, layers=self._layers, capacity=self._capacity)
        return [
            Loop(
                "mesh.spread", dict(stencil=mesh.stencil, **atoms, **whole_grid), constants, changes={"grid": "write"}
            ),
            *mesh.convolve,
            Loop("mesh.fill_halo", whole_grid, {"order": mesh.order}),
            Loop("mesh.gather", dict(**gather, grid=grid.values, **planes), constants),
        ]


def _row_width(order: int) -> int:
    return 4 if order == 4 else 8
