"""The memory and the launches of a GPU's bond-order loops."""

import numpy as np

from mdlite.backends.bond_order import (
    MOST_CANDIDATES,
    NEARBY_CELLS,
    OWN_CELL,
    BondOrderLoops,
    BondOrderProblem,
)
from mdlite.backends.gpu.kernels import Dialect, loop
from mdlite.plan import Array, Launch, Sums


def bond_order_loops(problem: BondOrderProblem, dialect: Dialect) -> BondOrderLoops:
    known = problem._asdict() | {
        "slots": problem.claims.shape[0],
        "slot_atoms": Array("slot_atoms", problem.claims.shape[0], np.int32),
        "candidates": Array("candidates", MOST_CANDIDATES * problem.atoms, np.int32),
        "counts": Array("candidate_counts", problem.atoms, np.int32),
    }
    size = -(-problem.atoms // dialect.group_size), dialect.group_size
    hashing, unused = loop("hash_cells", known, {"own_cell": OWN_CELL}, *size), Sums("unused", 1)
    constants = {"most_candidates": MOST_CANDIDATES, "nearby_cells": NEARBY_CELLS}

    def launches(sums: Sums | None, energy_slot: int) -> list[Launch]:
        given = known | {"sums": sums or unused, "energy_slot": energy_slot}
        return [hashing, loop("bond_order", given, constants, *size)]

    return launches
