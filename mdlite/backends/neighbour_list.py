"""The full neighbour list that a backend keeps for many-body potentials, and its loop over each atom's neighbours.

Each atom keeps a list of candidates, sorted by number, from which its neighbours are picked at every step, so forces do
not depend on when the lists were made. The search uses a hash table of cells with open addressing and more slots than
atoms, which cannot overflow. Formulas take and give atoms' numbers as floats.
"""

from typing import NamedTuple

from mdlite.formula import Program
from mdlite.plan import Accumulator, Array, Rows

NEARBY_CELLS, OWN_CELL = 27, 13


class NeighbourSearch(NamedTuple):
    first_slot: Program  # (atom, one of the cells around it) -> where that cell's atoms start in the table
    gap: Program  # (i, j) -> nm beyond their cut-off; they are candidates if it is below `skin`
    skin: float
    atoms: int
    pitch: int  # `atoms`, rounded up to the widest SIMD vector
    capacity: int  # candidates of an atom
    slots: int
    positions: Rows
    box: Rows
    listed_positions: Rows  # at the last search
    listed_box: Rows
    stale: Array  # the request for a search, which the loops take back; then their own note of it
    claims: Array  # for each slot, not 0 if it is taken; cleared before the loops
    slot_atoms: Array
    candidates: Array  # capacity * pitch, in the backend's own layout
    counts: Array  # of each atom's candidates; capacity + 1 if there are more


class NeighbourVisit(NamedTuple):
    """For each atom i, a row of floats for each neighbour j, and then two passes over the rows.

    A pass calls `triplet(row j, row k)` for all k != j, and `pair(row j, the sums over k, padded to a row)`.
    """

    first_row: Program  # (i, j) -> row j. If i == j it is padding, which must add nothing to any sum.
    forward_triplet: Program
    forward_pair: Program  # -> row j again, changed only in columns that forward_triplet does not read
    backward_triplet: Program
    backward_pair: Program  # -> the force on j, of which i gets the opposite; then whatever else is to be summed
    totals: Array  # [output of backward_pair, i]: its sum over j
    forces: Accumulator  # NaN for an atom with too many candidates
    flags: Array  # such an atom also raises LIST_OVERFLOW
