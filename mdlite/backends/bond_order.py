"""What a backend's loops need for a potential whose bonds depend on the other bonds of their atom.

Each atom keeps a list of candidates, sorted by number, from which its bonds are picked at every step. The forces
therefore do not depend on when the lists were made. They are made again, from a hash table of cells, whenever
`stale[0]` is set. The table uses open addressing and has more slots than atoms, so it cannot overflow.
"""

from collections.abc import Callable
from typing import NamedTuple

from mdlite.formula import Program
from mdlite.plan import Accumulator, Array, Launch, Rows, Sums

MOST_CANDIDATES = 48  # three times diamond's; an atom with more gets a force of NaN, which stops the run
SLOTS_PER_ATOM = 4
NEARBY_CELLS, OWN_CELL = 27, 13


class BondOrderProblem(NamedTuple):
    """The formulas take and give atoms' numbers as floats."""

    first_slot: Program  # (atom, one of the cells around it) -> where that cell's atoms start in the table
    gap: Program  # (atom, other) -> nm; they are bonded if it is below 0, and candidates if it is below `skin`
    arm: Program  # (atom, other) -> their separation and their two labels; out of reach if they are the same
    crowding: Program  # (an arm, another) -> the second's share of the first's zeta; its gradients by both
    bond: Program  # (arm, zeta) -> the energy; its gradients by the arm and by zeta
    skin: float
    atoms: int
    positions: Rows
    box: Rows
    listed_positions: Rows  # when the lists were made
    listed_box: Rows
    stale: Array  # the request for new lists, which the loops take back; then their own note of it
    claims: Array  # for each slot, not 0 if it is taken; cleared before the loops
    forces: Accumulator


# (sums, the energy's slot in them or -1) -> the launches that add the forces, and the energy and virial to the sums
BondOrderLoops = Callable[[Sums | None, int], list[Launch]]
