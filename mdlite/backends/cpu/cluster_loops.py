"""The buffers and launches of the CPU's cluster-pair loops."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mdlite.backends.cpu.layout import (
    BLOCK,
    CLUSTER,
    FAR,
    FIRST_BLOCKS,
    GROUP,
    HALF_RUN,
    HEADER,
    PerShare,
    round_up,
    splits_planes,
)
from mdlite.backends.cpu.molecules import solvated_pieces
from mdlite.backends.cpu.records import Bins, Exclusions, GridLayout, Lists, Molecules, OwnGrids, Parts, SortedAtoms
from mdlite.backends.cpu.target import LANES
from mdlite.backends.interface import Configuration, Grid, Loops, Mesh, PairFormulas, PairProblem
from mdlite.backends.neighbours import column_counts, exclusion_lists
from mdlite.formula import Number, Value
from mdlite.plan import Array, Launch, Loop, Rows, Sums, Use, for_each

# The pair loops' time for a masked neighbour and for a plain one; the extra for each of a segment's first vector, and
# for each of a solute's. They were fitted to the shares' times in villin, water and propanol, mostly with 8 lanes.
WEIGHTS = {"pairs": [24, 10, 4, 0], "molecule_pairs": [52, 40, 14 + 2 * LANES, 9]}
FEWEST_NARROWED = 50_000  # clusters; a shorter pruned list takes little memory, and is faster as it is
THICK_SLAB = 16  # planes for each share; in a thinner one, too many hold other shares' charges as well


class ClusterLoops(Loops):
    def __init__(self, problem: PairProblem, threads: int, each: int) -> None:
        """`threads` counts the shares of the work, of which a thread has `each`."""
        self._shares, atoms = threads, len(problem.lennard_jones)
        self._atoms_lennard_jones = Array.of("lennard_jones", problem.lennard_jones)
        self._exclusions = Exclusions(*exclusion_lists(problem))
        self._problem = replace(problem, lennard_jones=np.zeros((0, 2)))  # the buffer has them
        pieces = solvated_pieces(problem)
        self.prunes_ahead = pieces is not None
        clusters = np.count_nonzero(pieces.lengths) if pieces else atoms / 4
        side = (atoms / clusters / problem.density) ** (1 / 3)  # nm, of a cube that holds one cluster
        cells_y, cells_z = column_counts(problem, 1.5 * side if pieces else side)
        columns = cells_y * cells_z
        cells_x = max(1, min(round(4 * problem.box_lengths[0] / side), 8 * atoms // columns))
        gaps = 0 if pieces else 0.75 * min(columns, atoms)  # clusters, of the slots that pad the columns
        # Past the last cluster there is room for a vector's overhang, and then the clusters that pad the lists.
        self._capacity = capacity = round_up(int(clusters + gaps) + GROUP + 2 * LANES + 1, 16)

        self._cluster_count = Array("cluster_count", 1, np.int32)
        self._slot_atoms = Array("slot_atoms", 4 * capacity, np.int32)
        slots = Array("cell_starts", columns * (cells_x + 1), np.int32), Array("atom_slots", atoms, np.int32)
        self._sorted = SortedAtoms(cells_x, cells_y, cells_z, *slots, self._slot_atoms, self._cluster_count)
        self._clusters = Array("clusters", CLUSTER * capacity)
        self._clusters.initial = np.zeros(CLUSTER * capacity, np.float32)
        self._clusters.initial.reshape(-1, CLUSTER)[-LANES:, :-4] = FAR * 4 * capacity
        self._lennard_jones = Array("cluster_lennard_jones", CLUSTER * capacity)
        self._bins = Bins(Array("cell_heads", columns * cells_x, np.int32), Array("column_sizes", columns, np.int32))
        self._layers = PerShare("layers", threads * CLUSTER * capacity).temporary()
        self._touched = Array("touched", capacity // BLOCK, np.int64)  # each block's mask of layers
        self._first_blocks = Array("first_blocks", threads * FIRST_BLOCKS, np.int32)
        # In turn: the clusters' bounds in a search, the spectrum's power in an FFT, and the forces from the mesh.
        self._spare = Array("spare", 12 * capacity).temporary()
        self._own_grids: dict[Grid, OwnGrids] = {}
        self._scratch = PerShare("search_scratch", 2 * threads * capacity, np.int32)
        self._nowhere = Array.of("nowhere", np.array([FAR, FAR, FAR, 0]))
        self._sources = Rows("sources", atoms)  # the positions, with the charges of another mesh
        self._unused_sums = Sums("unused", 8)
        self._solutes = Array("solutes", capacity, np.int8)  # for each cluster, whether it is not solvent
        self._solvent = (
            dict(solvent=Array.of("solvent", pieces.solvent.ravel()), solutes=self._solutes) if pieces else {}
        )
        lengths = Array("molecule_lengths", atoms, np.int8).holding(pieces.lengths if pieces else np.ones(atoms))
        images = Array("cluster_images", CLUSTER * capacity, np.int8)
        self._molecules = Molecules(4 if pieces else 1, problem.periodic_axes, lengths, images)

        # A neighbour with a mask takes two words, and in a solvated system all solutes have one.
        neighbours = 2 * math.pi / 3 * (problem.capacity_radius / side + (0.7 if pieces else 1)) ** 3
        neighbours *= 2 if pieces and pieces.lengths.min() < 0 else 1
        neighbours = min(neighbours, 2 * problem.most_neighbours * clusters / atoms + 2 * columns)
        self._padding = 2 * LANES if pieces else 2 * GROUP  # words that pruning may add to a segment
        segments = (1 + np.prod(1 + 2 * np.minimum((problem.capacity_radius + side) / problem.box_lengths, 1))) / 2
        words = round_up(int((clusters / threads + 16) * (1.2 * neighbours + segments * (HEADER + self._padding))), 16)
        unequal = 2 if threads > 1 else 1  # shares of equal cost differ in length, and a thread's first is its largest
        narrows = bool(clusters >= FEWEST_NARROWED)
        kind = PerShare if threads > 8 or narrows else Array  # each list would leave much of a huge page empty
        self._tiles = "molecule_pairs" if pieces else "pairs"  # the file of the loops that prune and add forces
        self._constants: dict[str, int] = {"size": pieces.size, "narrows": narrows} if pieces else {}
        self._searched, self._pruned = (
            Lists(kind(name, threads * room, np.int32), room, capacity)
            for name, room in (("searched_lists", words), ("pruned_lists", unequal * words))
        )
        self._parts = Parts(
            Array("part_starts", threads, np.int64),
            Array("part_counts", threads, np.int64),
            PerShare("segments", 4 * threads * capacity, np.int32),
            Array.of("run_steps", CLUSTER * _run_steps()),
        )
        self._fractions = Array("fractions", threads + 1, np.float64).holding(_fractions(threads // each, each))

    def grid(self, shape: tuple[int, int, int], order: int, largest_charge: float = 1.0) -> Grid:
        row_pitch, rows = round_up(shape[0] + _row_width(order), 2 * LANES), shape[1] + order - 1
        spectrum = 2 * shape[0] * round_up(shape[1] // 2 + 1, LANES)  # of a plane, which the built-in FFT puts there
        plane_pitch = round_up(max(row_pitch * rows, spectrum), 32) + 16  # keeps planes in different cache sets
        self._spare.shape = max(self._spare.shape, (spectrum // 2 * shape[2],))
        grid = Grid(Array("grid", plane_pitch * shape[2]).temporary(), shape, row_pitch, plane_pitch, spare=self._spare)
        self._own_grids[grid] = OwnGrids(
            PerShare("own_grids", self._shares * shape[2] * plane_pitch).temporary(),
            Array("spread_bands", self._shares * round_up(shape[2], 16), np.int64),
            round_up(shape[2], 16),
            (rows // 64).bit_length(),
        )
        return grid

    def search(self) -> list[Launch]:
        problem, bounds = self._problem, self._spare
        positions, box = problem.searched
        sorting, sizes = (
            dict(sorted_atoms=self._sorted, bins=self._bins, molecules=self._molecules),
            self._bins.column_sizes,
        )
        found = dict(overhangs=Array("overhangs", self._shares), solutes=self._solutes)
        fill_cells = dict(positions=positions, box=box, atoms=positions.shape[0], **sorting)
        arrange = dict(
            positions=positions,
            box=box,
            lennard_jones=self._atoms_lennard_jones,
            **sorting,
            cluster_lennard_jones=self._lennard_jones,
            bounds=bounds,
            bounds_pitch=self._capacity,
            **found,
        )
        search = dict(
            box=box,
            radii=problem.radii,
            sorted_atoms=self._sorted,
            bounds=bounds,
            **found,
            exclusions=self._exclusions,
            scratch=self._scratch,
            searched=self._searched,
            parts=self._parts,
            flags=problem.flags,
        )
        weigh = dict(
            searched=self._searched,
            solutes=self._solutes,
            weights=Array.of("weights", np.array(WEIGHTS[self._tiles])),
            costs=Array("stream_costs", self._shares, np.int64),
        )
        deal_out = dict(fractions=self._fractions, parts=self._parts, room=self._pruned.list_capacity)
        deal_out |= dict(
            padding=self._padding, touched=self._touched, first_blocks=self._first_blocks, flags=problem.flags
        )
        return [
            for_each("clear_columns", sizes.shape[0], lambda column: sizes.__setitem__(column, 0)),
            Loop("clusters.fill_cells", fill_cells | dict(touched=self._touched, capacity=self._capacity)),
            Loop("clusters.arrange", arrange),
            Loop("search.search", search),
            Loop("searched.weigh", weigh),
            Loop("searched.deal_out", weigh | deal_out),
        ]

    def prune(self) -> list[Launch]:
        given = dict(
            box=self._problem.pruned.box,
            radii=self._problem.radii,
            clusters=self._clusters,
            searched=self._searched,
            parts=self._parts,
            pruned=self._pruned,
        )
        return [self._pack(self._problem.pruned), Loop(f"{self._tiles}.prune", given, self._constants)]

    def forces(self, pairs: PairFormulas, mesh: Mesh | None, sums: Sums | None) -> list[Launch]:
        constants = {"with_energies": pairs.with_energies, **self._constants}
        short_range = dict(
            full=pairs.full,
            coulomb_only=pairs.coulomb_only,
            box=self._problem.current.box,
            clusters=self._clusters,
            lennard_jones=self._lennard_jones,
            **self._solvent,
            layers=self._layers,
            pruned=self._pruned,
            first_blocks=self._first_blocks,
            sums=sums or self._unused_sums,
            with_virial=int(sums is not None),
        )
        added: dict[str, Use] = {"layers": "add", "sums": "add"}
        on_mesh = self._mesh_forces(mesh) if mesh else []
        return [
            self._pack(self._problem.current),
            *on_mesh[:1],  # a share spreads the clusters that it has packed, with no barrier in between
            Loop(f"{self._tiles}.forces", short_range, constants, changes=added, beside=True),
            *on_mesh[1:],
            self._collect(mesh, sums),
        ]

    def mesh_forces(self, mesh: Mesh, charge: Callable[[Value], Number]) -> list[Launch]:
        current, sources = self._problem.current, self._sources

        def place(atom: Value) -> None:
            sources.store(atom, current.positions[atom], charge(atom))

        placing, pack = (
            for_each("other_charges", sources.shape[0], place),
            self._pack(current._replace(positions=sources)),
        )
        return [placing, pack, *self._mesh_forces(mesh), self._collect(mesh, None)]

    def _collect(self, mesh: Mesh | None, sums: Sums | None) -> Loop:
        given = dict(
            layers=self._layers,
            touched=self._touched,
            capacity=self._capacity,
            slot_atoms=self._slot_atoms,
            cluster_count=self._cluster_count,
            clusters=self._clusters,
            sums=sums or self._unused_sums,
            with_virial=int(sums is not None),
            mesh_forces=self._spare,
            with_mesh=int(mesh is not None),
            forces=self._problem.forces,
        )
        changes: dict[str, Use] = {"layers": "write", "sums": "add", "mesh_forces": "add", "forces": "add"}
        return Loop("clusters.collect", given, changes=changes)

    def _pack(self, configuration: Configuration) -> Loop:
        given = dict(
            positions=configuration.positions,
            slot_atoms=self._slot_atoms,
            cluster_count=self._cluster_count,
            nowhere=self._nowhere,
            box=configuration.box,
            images=self._molecules.images,
            clusters=self._clusters,
        )
        return Loop("clusters.pack", given, changes={"clusters": "add"})

    def _mesh_forces(self, mesh: Mesh) -> list[Launch]:
        grid, constants = mesh.grid, {"order": mesh.order, "width": _row_width(mesh.order)}
        atoms = {"clusters": self._clusters, "cluster_count": self._cluster_count}
        layout, own_grids = GridLayout(*grid.shape, grid.row_pitch, grid.plane_pitch), self._own_grids[grid]
        # Unless planes are split, a share sums, transforms and fills in the same ones, and needs no barrier in between.
        split = splits_planes(grid.shape, self._shares)
        rows = dict(grid=grid.values, layout=layout, rows_together=1 if split else grid.shape[1])
        own_rows: dict[str, Use] = {"grid": "write" if split else "add"}
        thick = {"thick": grid.shape[2] >= THICK_SLAB * self._shares}
        spread = dict(stencil=mesh.stencil, **atoms, grid=grid.values, layout=layout, **own_grids._asdict())
        spreading: dict[str, Use] = {"clusters": "add", "grid": "write", "charges": "write", "bands": "write"}
        gather = dict(stencil=mesh.stencil, force=mesh.force, **atoms, forces=self._spare)
        return [
            Loop("mesh.spread", spread, constants | thick, changes=spreading),
            Loop("mesh.sum_grids", rows | own_grids._asdict(), constants | thick, changes=own_rows),
            *mesh.convolve,
            Loop("mesh.fill_halo", rows, constants, changes=own_rows),
            Loop("mesh.gather", gather | dict(grid=grid.values, layout=layout), constants, changes={"forces": "add"}),
        ]


def _run_steps() -> np.ndarray:
    """For each number of HALF_RUN bits, those that are set come first."""
    return np.argsort(~np.arange(2**HALF_RUN)[:, None] >> np.arange(HALF_RUN) & 1, kind="stable")


def _fractions(threads: int, each: int) -> np.ndarray:
    """Of the pairs that come before each share. A thread's shares get smaller, so what is taken over last is short."""
    sizes = np.cumsum([0, *np.tile(np.arange(each, 0, -1), threads)])
    return sizes / sizes[-1]


def _row_width(order: int) -> int:
    return 4 if order == 4 else 8
