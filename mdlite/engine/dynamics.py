"""The plan of a run: every launch that a batch can hold, and the energies of an observed step."""

from typing import NamedTuple

import numpy as np

from mdlite.backends.interface import Device, Executor
from mdlite.engine.coupling import Coupling
from mdlite.engine.forces import ForcePlan
from mdlite.engine.leapfrog import LeapFrog
from mdlite.engine.state import State
from mdlite.engine.watchdog import Watchdog
from mdlite.formula import select
from mdlite.physics.constants import BAR, BOLTZMANN, KILOGRAMS_PER_CUBIC_METRE
from mdlite.plan import Array, Buffer, Launch, Rows, buffers_of, once
from mdlite.settings import Settings
from mdlite.system import System


class Step(NamedTuple):
    """What one step does besides forces and motion."""

    search: bool = False
    prune: bool = False
    observe: bool = False


class DynamicsPlan:
    def __init__(
        self, system: System, settings: Settings, device: Device, provider: str, capacity_radius: float
    ) -> None:
        self._total_mass = float(system.masses.sum())
        self.state = state = State(len(system))
        self.forces = forces = ForcePlan(system, settings, state, device, provider, capacity_radius)
        self.coupling = Coupling(system, settings, state)
        self.watchdog = Watchdog(state, forces.flags, settings.time_step, self.coupling.freedom)
        mover = LeapFrog(system, settings, state, forces.forces, self.coupling, self.watchdog)

        self._tally = forces.tally(with_energies=True).watch()
        self._record = Array("record", 3).watch()  # the kinetic energy, and the heat as a Precise
        self.observed_forces = Rows("observed_forces", len(system))
        self.saved = state.twin()  # as at the batch's start
        self.saved.current.box.watch()

        self._begin = [*state.copy_to(self.saved), once("begin_batch", self._begin_batch)]
        self._plain = [*forces.launches(None), *mover.step(None, None), once("end_step", lambda: self._end_step(False))]
        self._observed = [
            *forces.launches(self._tally),
            *mover.step(self._tally, self.observed_forces),
            once("end_step", lambda: self._end_step(True)),
        ]
        self.roll_back = [*self.saved.copy_to(state), *forces.follow_box]
        self.constrain_positions, self.constrain_velocities = mover.constrain_positions(), mover.constrain_velocities()
        self.measure = [*mover.measure(), once("decide", self._decide)]  # after the host has set velocities

    def buffers(self) -> list[Buffer]:
        steps = self.batch([Step(True, True, True), Step()])
        return buffers_of(
            [*steps, *self.roll_back, *self.constrain_positions, *self.constrain_velocities, *self.measure]
        )

    def batch(self, steps: list[Step] | tuple[Step, ...]) -> list[Launch]:
        """Only the first step may be observed: its positions and velocities are then the saved ones."""
        launches = [*self._begin]
        for step in steps:
            launches += self.forces.search * step.search + self.forces.prune * step.prune
            launches += self._observed if step.observe else self._plain
        return launches

    def energies(self, executor: Executor) -> dict[str, float]:
        """Of the last batch's observed step, by GROMACS's names."""
        box, (kinetic, *heat) = self.saved.read_box(executor), executor.read(self._record).tolist()
        terms, virial = self.forces.results(self._tally, executor.read(self._tally), box)
        potential, volume = sum(terms.values()), float(box.diagonal().prod())
        return {
            "Potential": potential,
            "Kinetic En.": kinetic,
            "Total Energy": potential + kinetic,
            "Conserved En.": potential + kinetic - sum(heat),
            "Temperature": 2 * kinetic / (self.coupling.freedom * BOLTZMANN),
            "Pressure": 2 * (kinetic - float(np.trace(virial))) / (3 * volume) * BAR,
            "Volume": volume,
            "Density": self._total_mass / volume * KILOGRAMS_PER_CUBIC_METRE,
            **terms,
        }

    def _begin_batch(self) -> None:
        self.watchdog.reset()
        self._tally.clear()

    def _end_step(self, observed: bool) -> None:
        clock, heat = self.state.clock, self.coupling.commit()
        if observed:
            self._record[0], self._record[1], self._record[2] = self.coupling.mean_kinetic_energy(), *heat
        self.watchdog.end_step(self.coupling.kinetic_energy())
        low = clock[0] + 1
        clock[0], clock[1] = step = low, clock[1] + select(low.equals(0), 1, 0)
        self.coupling.decide(step, (clock[2], clock[3]))

    def _decide(self) -> None:
        clock = self.state.clock
        self.coupling.decide((clock[0], clock[1]), (clock[2], clock[3]))
