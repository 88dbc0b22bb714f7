"""What every source of force offers to the time step, the host and the diagnosis of a failure."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np

from mdlite.backends.interface import Device, Executor
from mdlite.engine.diagnostics.diagnosis import LargestForce
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.per_atom import PerAtom
from mdlite.engine.pair_list.search import PairList
from mdlite.engine.state import State
from mdlite.plan import Accumulator, Array, Launch, Map
from mdlite.settings import Settings
from mdlite.system import System

Constrained = Literal["step", "positions", "velocities"]  # what a step has moved, or one of the two at the start


class ForceContext(NamedTuple):
    """What a force is made from."""

    system: System  # as the run starts
    settings: Settings
    state: State  # a rollback, a checkpoint and an exchange carry what a force declares here
    forces: Accumulator  # kJ/mol/nm, on each atom
    flags: Array  # by `backends.interface.Flag`
    pair_list: PairList
    device: Device
    fft: str
    overflows: int  # how often LIST_OVERFLOW was raised; each time, the plan is made again and its lists must grow
    cap_clashes: bool  # whether the forces between clashing atoms must stay finite, for minimisation
    static: bool  # whether no time passes, as in minimisation
    replicas: int = 1  # that share the plan


class Stage(IntEnum):
    """The order of the forces' launches."""

    POTENTIAL = 0
    VIRTUAL_SITES = 1  # moves the forces so far from the sites to atoms
    FEEDBACK = 2  # reads the forces so far


class Force(ABC):
    """Only `acts_on`, the constructor and `launches` are required. A `system` argument is one replica's own."""

    stage = Stage.POTENTIAL
    adds_forces_in_maps = True  # if no force does, the CPU needs no layer of the forces for each share
    allows_any_origin = False  # True: it uses only separations and `State.offset`, so the origin may follow the atoms
    energy_names: Sequence[str] = ()  # that its launches add to the sums
    pressure_times_volume_squared = 0.0  # kJ/mol nm^3, of its terms that depend on the volume alone
    update_interval = 0  # steps between the launches of `update`; only one force may have any

    @staticmethod
    @abstractmethod
    def acts_on(system: System, settings: Settings) -> bool:
        """Whether this run has the force. If not, it is never made."""

    @abstractmethod
    def __init__(self, context: ForceContext) -> None: ...

    # On the device.

    @abstractmethod
    def launches(self, sums: EnergySums | None) -> list[Launch]:
        """Add the forces to `context.forces`, and the energies and the virial to `sums` if there are any."""

    def follow_box(self) -> list[Map]:
        """Maps that run before the first forces, and whenever the box has changed."""
        return []

    def follow_positions(self) -> list[Launch]:
        """Launches that run whenever the atoms or the box have moved, before a pair search or the forces."""
        return []

    def constrain(self, what: Constrained, sums: EnergySums | None) -> list[Launch]:
        """Constraints of its own, which follow those of the topology. They add their virial to `sums`."""
        return []

    def update(self) -> list[Launch]:
        """Change its own state, after each step that is a multiple of `update_interval`."""
        return []

    def end_step(self, observed: bool) -> None:
        """Traced into the single item that ends each step of dynamics."""
        return

    # On the host.

    def write_parameters(self, executor: Executor, system: System, settings: Settings) -> None:
        """Fill the buffers that differ between replicas, or that the user may change between runs."""
        return

    def note_new_positions(self, executor: Executor) -> None:
        """Called when the host, and not a step, has moved the atoms."""
        return

    def host_energies(self, volume: float) -> dict[str, float]:
        """kJ/mol, of the terms that are constant or depend on the volume alone."""
        return {}

    def gromacs_virial_offset(self, volume: float) -> float:
        """kJ/mol, by which the diagonal of the virial that GROMACS reports differs from the true one."""
        return 0.0

    def observables(self, executor: Executor) -> tuple[dict[str, float], float]:
        """Its further columns at the last observed step, and the work (kJ/mol) that it has done on the atoms."""
        return {}, 0.0

    def series(self, executor: Executor, box: np.ndarray) -> dict[str, np.ndarray]:
        """Arrays for `Frame.series`, of the last observed step, which had this box."""
        return {}

    def per_atom(self, executor: Executor, system: System) -> PerAtom | None:
        """Each atom's share of the last evaluation, which had this system's positions. None: it cannot be split."""
        return None

    def measure_progress(self) -> list[Launch]:
        """The launches that must run before `with_progress`."""
        return []

    def with_progress(self, executor: Executor, system: System) -> System:
        """`system`, with the fields that this force advances brought up to date."""
        return system

    def failure(self, executor: Executor, step: int) -> str | None:
        """Why the run cannot go on. It is asked after each batch, so it may read only watched buffers."""
        return None

    def largest_forces(self, system: System, suspects: np.ndarray) -> Iterable[LargestForce]:
        """Candidates for the cause of a blow-up at these atoms, computed in FP64."""
        return ()

    def describe(self, system: System) -> dict[str, str]:
        """Lines for the log, by topic."""
        return {}
