"""Estimate a plain step's time on an H100 from the machine code of its kernels. It needs no GPU, and measures none.

docs/performance.md has the method. The constants here and in machine_code.py are assumptions.
"""

import argparse
import json
import math
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import machine_code
import numpy as np
import workloads
from scipy.spatial import cKDTree

from mdlite import Settings, System
from mdlite.backends.gpu.device import GpuDevice
from mdlite.backends.gpu.executor import with_plain_entry
from mdlite.backends.gpu.fusion import Fusion
from mdlite.backends.gpu.kernels import Dialect, kernel_of, threads_of
from mdlite.backends.gpu.tile_loops import CLUSTER
from mdlite.backends.interface import Listing, Request
from mdlite.benchmark.systems import built_in
from mdlite.benchmark.table import aligned
from mdlite.engine.diagnostics.input_checks import prepared
from mdlite.engine.pair_list.policy import PolicyChooser
from mdlite.engine.step import Step, StepPlan
from mdlite.engine.stepping.batching import usual_batch_steps
from mdlite.plan import Fused, Launch, Map, Together
from mdlite.plan.dependencies import levels, needs
from mdlite.validation.references import load_case

CUDA = Dialect("cuda", lanes=32, warps=4, shuffles=True, wide_atomics=True)
MULTIPROCESSORS, SCHEDULERS = 132, 4  # a scheduler issues one warp's instruction in a cycle
CYCLES_PER_MICROSECOND = 1755
NODE_MICROSECONDS = 1.5  # for each launch in a graph
CHAIN_FACTOR = 1.3  # for what a lone warp's walk leaves out, such as fetching its instructions
ATOMICS_PER_CYCLE, GRID_LOADS_PER_CYCLE = 108, 216  # words, on the whole device
CYCLES_PER_ATOMIC_ON_A_LINE = 2  # those on one 128-byte cache line take turns
LIST_MICROSECONDS = 2.0  # a step's share of searching and pruning
HOST_MICROSECONDS = 150.0  # for each batch


class Planner(GpuDevice):
    """Enough of an H100 to make a plan for."""

    backend, dialect, compute_units = "cuda", CUDA, MULTIPROCESSORS

    @classmethod
    def listing(cls) -> list[Listing]:
        return [Listing("H100", 0)]

    def executor(self, buffers: object, replicas: int) -> Any:
        raise TypeError("a model runs nothing")


class Run(NamedTuple):
    two_steps: list[Launch]  # a batch of plain steps, as the device gets it
    three_steps: list[Launch]
    prune_radius: float  # nm
    batch_steps: int


def planned(system: System, settings: Settings) -> Run:
    """All that the model takes from the engine."""
    system, device = prepared(system, settings), Planner(Request(len(system)))
    policy = PolicyChooser(system, settings, device.list_costs, hottest=300.0).expected
    plan = StepPlan(system, settings, device, "builtin", policy.search_radius)
    fusion = Fusion(CUDA, MULTIPROCESSORS, replicas=1)
    two, three = (fusion(plan.batch([Step.PLAIN] * count)) for count in (2, 3))
    return Run(two, three, policy.prune_radius, usual_batch_steps(len(system), settings))


def large_water() -> tuple[System, Settings]:
    with tempfile.TemporaryDirectory() as folder:
        workloads.water(Path(folder), 1000, (2, 2, 2))
        system, settings = load_case(Path(folder))
    return system, replace(settings, coulomb_cutoff=0.9, vdw_cutoff=0.9, pme_grid=(52, 52, 52))


SYSTEMS = {"water_21k": large_water, "water_1500": lambda: built_in(1500), "diamondoid": lambda: built_in(148)}


def count_tiles(system: System, radius: float, lanes: int) -> int:
    """Of a pruned list in a rectangular box: each cluster takes half of the atoms that are near one of its own."""
    box = system.box.diagonal()
    positions = system.positions % box
    cells = np.maximum(1, np.rint(box / (CLUSTER * box.prod() / len(system)) ** (1 / 3)))
    columns = (positions / box * cells).astype(int) @ [0, 1, int(cells[1])]
    order, sizes = np.lexsort((positions[:, 0], columns)), np.bincount(columns)
    padding = -sizes % CLUSTER
    clusters = np.empty(len(system), int)
    clusters[order] = (np.arange(len(system)) + (np.cumsum(padding) - padding)[columns[order]]) // CLUSTER
    pairs = cKDTree(positions, boxsize=box).query_pairs(radius, output_type="ndarray")
    near = np.unique(clusters[pairs] * len(system) + pairs[:, ::-1]) // len(system)
    return int(np.ceil((np.bincount(near) + CLUSTER) / 2 / lanes).sum())


@cache
def code_of(launch: Any) -> machine_code.Code:
    return machine_code.compiled(with_plain_entry(kernel_of(launch, CUDA), 1)[0])


def branches_of(launch: Any) -> Sequence[Any]:
    """What different warps of a launch run. Each is compiled on its own, so that its instructions are known."""
    if isinstance(launch, Together):
        return launch.maps
    if not isinstance(launch, Fused):
        return [launch]
    if not launch.taken:
        return launch.parts
    return [replace(launch, maps=(each,), taken=(atoms,)) for each, atoms in zip(launch.maps, launch.taken)]


def rounds_of(branch: Any, tiles: int) -> float:
    """Of its main loop, for the mean warp."""
    if branch.name == "pair_forces":
        return max(1.0, tiles / (branch.given["clusters"] * branch.given["splits"]))
    if branch.name == "direct_pairs":
        return math.ceil(branch.given["atoms"] / (branch.given["splits"] * branch.constants["block"]))
    return 1


def memory_cycles(launch: Any, atoms: int, tiles: int) -> float:
    """For its atomics and its scattered loads from the grid."""
    parts = launch.parts if isinstance(launch, Fused) else branches_of(launch)
    vectors = points = loads = sums = 0
    for part in parts:
        if isinstance(part, Map):
            operations = Counter(each.operation for each in part.program.instructions)
            vectors += operations["accumulate"] * part.items
            sums += operations["add_to_sum"] * kernel_of(launch, CUDA).groups
        elif part.name == "pair_forces":
            vectors += tiles * CUDA.lanes + min(tiles, part.given["clusters"] * part.given["splits"]) * CLUSTER
        elif part.name == "direct_pairs":
            vectors += atoms * part.given["splits"]
        elif part.name == "spread":
            points += atoms * part.constants["order"] ** 3
        elif part.name == "collect":
            vectors, loads = vectors + atoms, atoms * part.constants["order"] ** 3
    on_a_line = max(sums, vectors / math.ceil(atoms / 16))
    in_all = (3 * vectors + points) / ATOMICS_PER_CYCLE + loads / GRID_LOADS_PER_CYCLE
    return max(in_all, on_a_line * CYCLES_PER_ATOMIC_ON_A_LINE)


class Cost(NamedTuple):
    chain: float  # cycles of its slowest warp, if that ran alone
    busy: float  # cycles for which it fills the schedulers of its fullest multiprocessor, or the memory system

    @property
    def microseconds(self) -> float:
        return NODE_MICROSECONDS + (CHAIN_FACTOR * self.chain + self.busy) / CYCLES_PER_MICROSECOND


def cost_of(launch: Any, atoms: int, tiles: int) -> Cost:
    chain = issued = 0.0
    for branch in branches_of(launch):
        instructions, cycles = machine_code.whole_kernel(code_of(branch))
        if further := rounds_of(branch, tiles) - 1:
            each = machine_code.loop_variants(code_of(branch))[0 if branch.name == "pair_forces" else 1]
            instructions, cycles = instructions + further * each.instructions, cycles + further * each.cycles
        kernel = kernel_of(branch, CUDA)
        threads = threads_of(branch, CUDA) if isinstance(branch, Map) else kernel.groups * kernel.group_size
        chain, issued = max(chain, cycles), issued + instructions * math.ceil(threads / CUDA.lanes)
    groups = kernel_of(launch, CUDA).groups
    issue = issued / groups * math.ceil(groups / MULTIPROCESSORS) / SCHEDULERS
    return Cost(chain, max(issue, memory_cycles(launch, atoms, tiles)))


def microseconds_of(launches: list[Launch], costs: dict[Launch, Cost]) -> float:
    """The longest chain of launches. The busiest shares the device, so it also lasts while those beside it are busy."""
    needed, ancestors, ends = needs(launches), list[set[int]](), list[float]()
    for number, direct in enumerate(needed):
        ancestors.append({number}.union(*(ancestors[earlier] for earlier in direct)))
    busiest = max(costs, key=lambda launch: costs[launch].busy)
    for number, launch in enumerate(launches):
        duration = costs[launch].microseconds if launch in costs else NODE_MICROSECONDS
        if launch is busiest:
            beside = {other for other, before in enumerate(ancestors) if number not in before} - ancestors[number]
            busy = sum(costs[launches[other]].busy for other in beside if launches[other] in costs)
            duration += busy / CYCLES_PER_MICROSECOND
        ends.append(max((ends[earlier] for earlier in needed[number]), default=0.0) + duration)
    return max(ends)


def estimate(system: System, settings: Settings) -> dict[str, Any]:
    """A step's figures are those of a batch of three, less those of a batch of two."""
    two, three, radius, batch_steps = planned(system, settings)
    step = [*Counter(three) - Counter(two)]
    pairs = next((launch for launch in step if launch.name == "pair_forces"), None)
    tiles = count_tiles(system, radius, CUDA.lanes) if pairs else 0
    costs = {launch: cost_of(launch, len(system), tiles) for launch in step}
    overheads = HOST_MICROSECONDS / batch_steps + (LIST_MICROSECONDS if pairs else 0.0)
    found = {
        "us": round(microseconds_of(three, costs) - microseconds_of(two, costs) + overheads, 1),
        "critical_launches": max(levels(needs(three))) - max(levels(needs(two))),
        "launches": [
            {
                "name": launch.name,
                "chain": round(cost.chain),
                "busy": round(cost.busy),
                "us": round(cost.microseconds, 1),
            }
            for launch, cost in costs.items()
        ],
        "lists_and_host_us": round(overheads, 1),
    }
    if pairs:
        plain, with_exclusions = machine_code.loop_variants(code_of(pairs))
        found |= {
            "tiles": tiles,
            "cycles_per_tile": plain.cycles,
            "cycles_per_tile_with_exclusions": with_exclusions.cycles,
        }
    return found


def report(names: Sequence[str]) -> dict[str, Any]:
    systems = {name: estimate(*SYSTEMS[name]()) for name in names}
    return {
        "critical_launches": max(each["critical_launches"] for each in systems.values()),
        "cycles_per_tile": max(each.get("cycles_per_tile", 0) for each in systems.values()) or None,
        **{f"{name}_us": each["us"] for name, each in systems.items()},
        "systems": systems,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=[*SYSTEMS])
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    found = report(options.systems)
    if options.json:
        return print(json.dumps(found, indent=1))
    for name, each in found["systems"].items():
        print(f"{name}: an estimated {each['us']} µs a step, in a chain of {each['critical_launches']} launches")
        rows = [[one["name"], f"{one['chain']:,}", f"{one['busy']:,}", f"{one['us']:.1f}"] for one in each["launches"]]
        rows.append(["Lists and host", "", "", f"{each['lists_and_host_us']:.1f}"])
        print(aligned([["Launch", "Chain, cycles", "Busy, cycles", "µs alone"], *rows]), end="\n\n")
    if found["cycles_per_tile"]:
        print(f"A tile of the pair kernel takes a lone warp {found['cycles_per_tile']:,} cycles.")
    return None


if __name__ == "__main__":
    main()
