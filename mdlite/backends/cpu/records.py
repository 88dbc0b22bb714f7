"""Arguments that several loops take together. A launch fills them with buffers, and the loop sees pointers."""

from typing import Any, NamedTuple


class SortedAtoms(NamedTuple):
    cells_x: int
    cells_y: int
    cells_z: int
    cell_starts: Any
    atom_slots: Any
    slot_atoms: Any
    cluster_count: Any


class Exclusions(NamedTuple):
    """Atom i excludes excluded[starts[i]:starts[i + 1]]."""

    starts: Any
    excluded: Any


class Lists(NamedTuple):
    """A pair list for each thread."""

    words: Any
    list_capacity: int  # of each
    capacity: int  # clusters


class GridLayout(NamedTuple):
    size_x: int
    size_y: int
    size_z: int
    row_pitch: int
    plane_pitch: int


class NeighbourFormulas(NamedTuple):
    """As in `backends.neighbour_list.NeighbourVisit`."""

    first_row: Any
    forward_triplet: Any
    forward_pair: Any
    backward_triplet: Any
    backward_pair: Any
