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


class Bins(NamedTuple):
    """Atoms on their way to their slots. A cell's chain holds their numbers plus 1, and goes on in `atom_slots`."""

    heads: Any
    column_sizes: Any


class Molecules(NamedTuple):
    """What is sorted: single atoms, which take a slot each, or molecules, which take a whole cluster."""

    slots: int  # 1 or 4
    periodic_axes: int  # as in `PairProblem`
    lengths: Any  # for each atom, the atoms in the molecule that begins with it, or 0; negative for a solute
    images: Any  # for each cluster: the box vectors a, b, c added to each atom, [4] each, then whether there are any


class Exclusions(NamedTuple):
    """Atom i excludes excluded[starts[i]:starts[i + 1]]."""

    starts: Any
    excluded: Any


class Lists(NamedTuple):
    """A pair list for each thread."""

    words: Any
    list_capacity: int  # of each
    capacity: int  # clusters


class Parts(NamedTuple):
    """Each share's part of the searched lists, and what it needs to unpack that."""

    starts: Any  # the place of its first segment
    counts: Any  # of its segments
    segments: Any  # room for one of each share
    run_steps: Any  # by half a run's bits: the offsets of its clusters from its start


class GridLayout(NamedTuple):
    size_x: int
    size_y: int
    size_z: int
    row_pitch: int
    plane_pitch: int


class OwnGrids(NamedTuple):
    """The grids on which the shares spread their atoms, each laid out as the whole one is."""

    charges: Any
    bands: Any  # for each share and plane, a bit for each band of rows in which an atom's stencil starts
    bands_pitch: int
    band_shift: int  # a band has 2^band_shift rows
