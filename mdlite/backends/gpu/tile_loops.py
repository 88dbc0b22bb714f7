"""The buffers and launches of the GPUs' loops, which are in kernels/."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mdlite.backends.gpu.kernels import Dialect, loop
from mdlite.backends.interface import FixedPointGrid, Grid, Loops, Mesh, PairFormulas, PairProblem
from mdlite.backends.neighbours import column_counts, exclusion_lists
from mdlite.errors import InputError
from mdlite.formula import Number, Program, Value, trace
from mdlite.plan import Accumulator, Array, Launch, Loop, Rows, Sums

CLUSTER = 16  # as in kernels/common.h
MOST_SLOTS = 2**24  # an entry of the pair list has 24 bits for one
WARPS_PER_UNIT = 32  # enough to keep a multiprocessor busy
GATHERING_THREADS = 4  # that share an atom's points of the grid
USUAL_RADIUS = 1.2  # nm, of a searched list


class TileLoops(Loops):
    def __init__(self, problem: PairProblem, dialect: Dialect, compute_units: int, fast_maths: bool) -> None:
        self._problem, self._dialect, self._fast_maths = problem, dialect, fast_maths
        self._atoms = atoms = len(problem.lennard_jones)
        side = (CLUSTER / problem.density) ** (1 / 3)  # nm, of a cubic cluster
        cells_y, cells_z = column_counts(problem, side)
        self._columns = columns = cells_y * cells_z
        cells_x = max(1, min(round(8 * problem.box_lengths[0] / side), 8 * atoms // columns))
        self._cells = {"cells_x": cells_x, "cells_y": cells_y, "cells_z": cells_z}
        self._clusters = clusters = (atoms + (CLUSTER - 1) * min(columns, atoms)) // CLUSTER
        self._slots = slots = clusters * CLUSTER

        def entries(share: float, radius: float) -> int:
            """A share of the atoms within the radius of a cubic cluster."""
            volume = side**3 + 6 * side**2 * radius + 3 * math.pi * side * radius**2 + 4 / 3 * math.pi * radius**3
            return math.ceil(min(share * volume * problem.density, problem.most_neighbours) / 64) * 64

        # A list holds half of those atoms, with room for clusters that are longer than a cube.
        capacity, masked_capacity = (entries(share, problem.capacity_radius) for share in (0.75, 0.1))
        self._capacities = {"capacity": capacity, "masked_capacity": masked_capacity}
        if slots >= MOST_SLOTS or clusters * capacity >= 2**31:
            raise InputError(
                f"{atoms:,} atoms with this cut-off are too many for a GPU's pair list. Use --backend cpu."
            )
        # About so many are in a pruned list. The splits set the order of sums, so they must not follow the capacity.
        tiles = max(1, int(0.25 * min(entries(0.75, USUAL_RADIUS), 2 * atoms) / dialect.lanes))
        self._splits = min(tiles, math.ceil(WARPS_PER_UNIT * compute_units / clusters))

        masked = clusters * self._capacities["masked_capacity"]
        sizes = {
            **dict.fromkeys(("cell_counts", "cell_starts"), columns * (cells_x + 1)),
            **dict.fromkeys(("column_counts", "column_starts"), columns + 1),
            **dict.fromkeys(("atom_cells", "arrivals", "atom_slots"), atoms),
            **dict.fromkeys(("unordered", "slot_atoms"), slots),
            **dict.fromkeys(("counts", "masked_counts", "pruned_counts"), clusters),
            **dict.fromkeys(("entries", "pruned_entries"), clusters * capacity),
            **dict.fromkeys(("masked_entries", "masks"), masked),
            "slots_used": 1,
        }
        exclusion_starts, excluded = exclusion_lists(problem)
        # All that a kernel may ask for by the name of its parameter.
        self._known: dict[str, Any] = {
            **{name: Array(name, size, np.int32) for name, size in sizes.items()},
            **self._cells,
            **self._capacities,
            **{"atoms": atoms, "slots": slots, "clusters": clusters, "splits": self._splits},
            **{"radii": problem.radii, "flags": problem.flags, "forces": problem.forces},
            **{"exclusion_starts": exclusion_starts, "excluded": excluded},
            "lennard_jones": Array.of("lennard_jones", problem.lennard_jones),
            "sorted": Rows("sorted", slots),
            "sorted_lennard_jones": Array("sorted_lennard_jones", 2 * slots),
            "sorted_forces": Accumulator("sorted_forces", slots, contended=True),
            "sums": Sums("unused", 8),
        }
        self._listed = Rows("sorted_listed", slots)  # for the search and the pruning, which so leave `sorted` as it is

    def grid(self, shape: tuple[int, int, int], order: int, largest_charge: float = 1.0) -> Grid:
        points, problem = math.prod(shape), self._problem
        # 32 bits hold 32 of the largest charges, or that many cells' worth of them, and are then as fine as a float.
        crowding = max(1.0, problem.density * problem.box_lengths.prod() / points)
        unit = 2.0 ** math.ceil(math.log2(32 * largest_charge * crowding) - 31)
        charges = FixedPointGrid(Array("grid_charges", points, np.int32), unit)
        return Grid(Array("grid", points), shape, shape[0], shape[0] * shape[1], charges)

    def search(self) -> list[Launch]:
        known, (positions, box) = self._known, self._problem.searched
        cells = dict(counts=known["cell_counts"], starts=known["cell_starts"], totals=known["column_counts"])
        columns = dict(counts=known["column_counts"], starts=known["column_starts"], totals=known["slots_used"])
        return [
            self._launch("count_cells", self._atoms, positions=positions, box=box),
            self._launch_warps("scan", self._columns, **cells, rows=self._columns, length=known["cells_x"] + 1),
            self._launch_warps("scan", 1, **columns, rows=1, length=self._columns + 1),
            self._launch("fill_cells", self._slots),
            self._launch("order_cells", self._atoms, positions=positions),
            self._launch("pack", self._slots, positions=positions, sorted=self._listed),
            self._launch_warps("search", self._clusters, box=box, sorted=self._listed),
        ]

    def prune(self) -> list[Launch]:
        positions, box = self._problem.pruned
        return [
            self._launch("pack", self._slots, positions=positions, sorted=self._listed),
            self._launch_warps("prune", self._clusters, box=box, sorted=self._listed),
        ]

    def forces(self, pairs: PairFormulas, mesh: Mesh | None, sums: Sums | None) -> list[Launch]:
        positions, box = self._problem.current
        constants = {
            "with_virial": sums is not None,
            "with_energies": pairs.with_energies,
            "fast_maths": self._fast_maths,
        }
        given = dict(full=pairs.full, box=box, sums=sums or self._known["sums"])
        pack = self._launch("pack", self._slots, positions=positions)
        pair_forces = self._launch_warps("pair_forces", self._clusters * self._splits, constants, **given)
        if mesh is None:
            return [pack, pair_forces, self._collect(order=0, parts=1)]
        collect = self._collect(mesh.order, GATHERING_THREADS, **_on_grid(mesh))
        return [pack, self._spread(mesh), pair_forces, *mesh.convolve, collect]

    def mesh_forces(self, mesh: Mesh, charge: Callable[[Value], Number]) -> list[Launch]:
        """These launches change nothing that the main mesh uses, and so can run beside it."""
        formula = trace(lambda atom: [charge(atom)], "int")
        threads, constants = self._slots * GATHERING_THREADS, {"order": mesh.order, "parts": GATHERING_THREADS}
        return [
            self._launch("pack", self._slots, positions=self._problem.current.positions),
            self._spread(mesh, formula),
            *mesh.convolve,
            self._launch("gather_other", threads, constants, **_on_grid(mesh), charge=formula),
        ]

    def _spread(self, mesh: Mesh, charge: Program | None = None) -> Loop:
        charges = mesh.grid.charges
        assert charges is not None
        given = dict(_on_grid(mesh), charges=charges.units, units_per_charge=1 / charges.unit, charge=charge)
        constants = {"order": mesh.order, "other_charges": charge is not None}
        return self._launch("spread", self._slots * mesh.order, constants, **given)

    def _collect(self, order: int, parts: int, **given: Any) -> Loop:
        return self._launch("collect", self._slots * parts, {"order": order, "parts": parts, "taken": 0}, **given)

    def _launch(self, name: str, threads: int, constants: Any = None, **given: Any) -> Loop:
        size = self._dialect.group_size
        return loop(name, self._known | given, constants or {}, -(-threads // size), size)

    def _launch_warps(self, name: str, warps: int, constants: Any = None, **given: Any) -> Loop:
        return self._launch(name, warps * self._dialect.lanes, constants, **given)


def _on_grid(mesh: Mesh) -> dict[str, Any]:
    sizes = dict(zip(("size_x", "size_y", "size_z"), mesh.grid.shape))
    return dict(sizes, stencil=mesh.stencil, force=mesh.force, potential=mesh.grid.values)
