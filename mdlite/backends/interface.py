"""What a backend must offer. It knows memory, compiling and launching, and no physics."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from mdlite.errors import SimulationError
from mdlite.formula import Number, Program, Value
from mdlite.plan import Accumulator, Array, Buffer, Launch, Rows, Sums


class Flag(IntEnum):
    """Places in the array of sticky flags, which the host reads once a batch."""

    LIST_OVERFLOW = 0
    NOT_FINITE = 1
    STALE_LIST = 2


class Configuration(NamedTuple):
    positions: Rows  # x, y, z (nm), and the charge times sqrt(Coulomb's constant)
    box: Rows  # the three box vectors


@dataclass(frozen=True)
class PairProblem:
    """What the pair search needs to know."""

    current: Configuration
    searched: Configuration  # at the last search, with 0 <= x[k] <= box[k, k]
    pruned: Configuration  # at the last pruning
    radii: Array  # nm: of the searched list, then of the pruned one
    forces: Accumulator
    flags: Array
    lennard_jones: np.ndarray  # (N, 2) for the pair formula; the second is 0 if the atom has no such interaction
    exclusions: np.ndarray  # (count, 2)
    box_lengths: np.ndarray  # nm: the box's diagonal at the start
    density: float  # atoms/nm^3, where there are atoms
    capacity_radius: float  # nm: the list has room for this radius at this density
    most_neighbours: float  # of an atom, whatever the radius
    cutoff: float  # nm
    close_share: float  # of all pairs, about this share would be listed even without periodic images
    # (x, y, z) -> the nearest image of a separation, if that is all that lies within the cut-off and there is no mesh
    nearest_image: Program | None = None
    periodic_axes: int = 3  # 2 between walls, and 0 in vacuum; the searched box only bounds the other axes


class PairFormulas(NamedTuple):
    """(r^2, included, charge product, a_i, b_i, a_j, b_j) -> |F|/r and the Coulomb and Lennard-Jones energies.

    `included` is false for an excluded pair. Beyond the cut-off all outputs are 0.
    """

    full: Program
    coulomb_only: Program
    with_energies: bool  # if not, they are 0


class FixedPointGrid(NamedTuple):
    """Charges as ints, whose sums do not depend on their order. Whoever reads them clears them."""

    units: Array
    unit: float


@dataclass(frozen=True)
class Grid:
    """A real grid in device memory: the value at (x, y, z) is at x + y * row_pitch + z * plane_pitch."""

    values: Array
    shape: tuple[int, int, int]  # points along x, y, z
    row_pitch: int
    plane_pitch: int
    charges: FixedPointGrid | None = None  # where a GPU spreads them, in place of `values`
    spare: Array | None = None  # the CPU's: a float or more for each wave, free from the spreading to the gathering


@dataclass(frozen=True)
class Mesh:
    """Spread charges on `grid`, run `convolve` to make them a potential, and gather forces from that."""

    grid: Grid
    order: int
    stencil: Program  # (x, y, z) -> first point along x, y, z, as floats; 3 * order weights; 3 * order derivatives
    force: Program  # (charge, gradient along the three grid axes) -> force
    convolve: Sequence[Launch]


LARGE = 200_000  # atoms; beyond that, memory matters more than the host's time before a run or between its batches

VIRIAL_PAIRS = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))  # the first slots of Sums: sum of r[a] * F[b]
COULOMB_SLOT, LENNARD_JONES_SLOT = 6, 7


class Loops(ABC):
    """The hand-tuned loops, with whatever sorted copies and lists they keep between launches."""

    # Whether to prune where the atoms will be in the middle of the list's life. It then misses as many pairs that leave
    # the cut-off as pairs that enter it, and their errors cancel. Otherwise small clusters drift: the pairs that they
    # miss are those of the outermost atoms, whose charges are alike.
    prunes_ahead = False

    @abstractmethod
    def grid(self, shape: tuple[int, int, int], order: int, largest_charge: float = 1.0) -> Grid:
        """A grid in the layout that `forces` needs, for charges up to this magnitude."""

    @abstractmethod
    def search(self) -> list[Launch]:
        """List the pairs of `searched`, or raise LIST_OVERFLOW."""

    @abstractmethod
    def prune(self) -> list[Launch]:
        """Pick the listed pairs that are close in `pruned`."""

    @abstractmethod
    def forces(self, pairs: PairFormulas, mesh: Mesh | None, sums: Sums | None) -> list[Launch]:
        """Add the pair and mesh forces of `current`; add the pairs' virial and energies to `sums`."""

    @abstractmethod
    def mesh_forces(self, mesh: Mesh, charge: Callable[[Value], Number]) -> list[Launch]:
        """Add the forces of another mesh, on which each atom has the `charge` that follows from its number."""


class SubmissionKilled(SimulationError):
    """The system ended a submission for taking too long. The device is still usable."""


class Executor(ABC):
    """The memory and compiled kernels of one plan. Buffers start as their `initial` data, or zeros."""

    queue_depth = 1  # submissions that may be unfinished at once

    @abstractmethod
    def write(self, buffer: Buffer, data: np.ndarray, replica: int = 0) -> None:
        """Copy data to the device. The buffer may not be an Accumulator or Sums."""

    @abstractmethod
    def read(self, buffer: Buffer, replica: int = 0) -> np.ndarray:
        """A copy in the buffer's own shape and dtype. Not for an Accumulator."""

    def view(self, buffer: Buffer, replica: int = 0) -> np.ndarray:
        """As `read`, but it may be the memory itself. So it must not be changed, or kept past the next launch."""
        return self.read(buffer, replica)

    @abstractmethod
    def record(self, launches: Sequence[Launch]) -> Any:
        """Compile what is new, and make something that `submit` can run again and again."""

    @abstractmethod
    def submit(self, recording: Any) -> None:
        """Start a recording on all replicas, after those before it. Each submission needs a `wait` of its own.

        Until then the host may only record, submit, and read watched buffers; anything else waits for them all.
        """

    @abstractmethod
    def wait(self) -> None:
        """Wait for the oldest submission, if any. Until the next wait, watched buffers read as it left them."""

    def run(self, launches: Sequence[Launch]) -> None:
        self.submit(self.record(launches))
        self.wait()


@dataclass(frozen=True)
class Request:
    """What a Device is constructed from."""

    atoms: int
    device: int = 0
    threads: int | None = None  # a ceiling
    precise_maths: bool = False  # correctly rounded roots and quotients in a GPU's pair kernel too


class Listing(NamedTuple):
    name: str
    memory: int  # bytes
    is_gpu: bool = True


class ListCosts(NamedTuple):
    """What the engine needs to choose the lists' lifetimes."""

    search: float  # the time of a search over that of the forces, on lists of equal radius
    prune: float  # likewise
    reach: float  # what whole clusters add to a list's radius, in mean distances between atoms


class Device(ABC):
    backend: str
    list_costs: ListCosts
    small_system = 256  # atoms; up to here, a system without a mesh needs no pair list
    only_small_systems = False  # if so, it refuses every system that needs a pair list
    fuses_terms = False  # whether to fuse the bonded terms that share atoms into one item
    shares = 1  # the CPU cuts a launch's items into so many runs of consecutive ones
    runs_beside_host = True  # if so, a second batch can be queued, which takes a second copy of the state
    batch_seconds = 0.5  # a batch is kept shorter than this, so that a run stops promptly and no watchdog ends it
    description: str  # for the log

    @classmethod
    def listing(cls) -> list[Listing]:
        """The backend's devices. Raises an InputError that says why there is none, and what to do."""
        return []

    def variants(self) -> "list[Device]":
        """The devices that a check must cover: itself, and copies that take at once the paths of a longer run."""
        return [self]

    @property
    def label(self) -> str:
        return f"{self.backend} ({self.description})"

    def is_small(self, problem: PairProblem) -> bool:
        return problem.nearest_image is not None and len(problem.lennard_jones) <= self.small_system

    @abstractmethod
    def loops(self, problem: PairProblem) -> Loops: ...

    def compile(self, launches: Sequence[Launch]) -> None:
        """Called before `load`, for a backend that gains by compiling many kernels at once."""
        return

    @abstractmethod
    def load(self, buffers: Sequence[Buffer], replicas: int = 1) -> Executor: ...
