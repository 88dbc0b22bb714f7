"""The memory and the launches of the CPU's bond-order loops."""

import numpy as np

from mdlite.backends.bond_order import MOST_CANDIDATES, BondOrderLoops, BondOrderProblem
from mdlite.backends.cpu.layout import round_up
from mdlite.backends.cpu.target import LANES
from mdlite.plan import Array, Launch, Loop, Sums

_HASHING = "first_slot atoms positions box listed_positions listed_box stale claims slot_atoms"
_FORCES = "first_slot gap arm crowding bond skin atoms stale claims slot_atoms candidates counts forces"


def bond_order_loops(problem: BondOrderProblem) -> BondOrderLoops:
    known = problem._asdict() | {
        "slot_atoms": Array("slot_atoms", problem.claims.shape[0], np.int32),
        "candidates": Array("candidates", MOST_CANDIDATES * round_up(problem.atoms, LANES)),
        "counts": Array("candidate_counts", problem.atoms, np.int32),
    }
    hashing = Loop("bond_order.hash_cells", {name: known[name] for name in _HASHING.split()})
    given, unused = {name: known[name] for name in _FORCES.split()}, Sums("unused", 1)

    def launches(sums: Sums | None, energy_slot: int) -> list[Launch]:
        return [hashing, Loop("bond_order.add_forces", given | {"sums": sums or unused, "energy_slot": energy_slot})]

    return launches
