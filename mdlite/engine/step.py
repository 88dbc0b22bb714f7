"""The plan of a run: every launch that a batch can hold, and the energies of an observed step."""

import math
from typing import NamedTuple

import numpy as np

from mdlite.backends.interface import Device, Executor
from mdlite.engine.constraints.selection import find_constraints
from mdlite.engine.diagnostics.step_checks import Alarm, Watchdog
from mdlite.engine.forces.energy_sums import Tally
from mdlite.engine.forces.total import ForcePlan
from mdlite.engine.integrators.barostat import Barostat
from mdlite.engine.integrators.leapfrog import LeapFrog
from mdlite.engine.integrators.thermostat import Coupling
from mdlite.engine.state import State
from mdlite.formula import Number, select
from mdlite.physics.constants import BAR, BOLTZMANN, KILOGRAMS_PER_CUBIC_METRE
from mdlite.plan import Array, Buffer, Launch, Rows, buffers_of, once, together
from mdlite.settings import Settings
from mdlite.system import System


class Step(NamedTuple):
    """What one step does besides forces and motion."""

    search: bool = False
    prune: bool = False
    couple: bool = False  # the barostat acts at its end
    observe: bool = False
    search_some: bool = False  # a search and a pruning for the replicas that want them; only as a batch's first step


class DynamicsPlan:
    def __init__(
        self,
        system: System,
        settings: Settings,
        device: Device,
        provider: str,
        capacity_radius: float,
        replicas: int = 1,
    ) -> None:
        self._total_mass = float(system.masses.sum())
        self.state = state = State(len(system))
        self.forces = forces = ForcePlan(system, settings, state, device, provider, capacity_radius)
        self.constraints = constraints = find_constraints(system, settings)
        self.coupling = coupling = Coupling(system, settings, state, constraints)
        self.watchdog = Watchdog(state, forces.flags, settings.time_step, coupling.freedom)
        self.barostat = None
        if settings.barostat != "no":
            self.barostat = Barostat(settings, state, forces, coupling, constraints)
        self._mover = mover = LeapFrog(system, settings, state, forces.forces, constraints, coupling, self.watchdog)

        self._tally = forces.tally(with_energies=True).watch()
        self._virial = forces.tally(with_energies=False)  # for the barostat alone
        self._record = Array("record", 4).watch()  # the kinetic energy, its thermal part, the energy added as a Precise
        self.observed_forces = Rows("observed_forces", len(system))
        self.saved = state.twin()  # as at the batch's start
        self.saved.current.box.watch()

        self._begin = together("begin_batch", [*state.copy_to(self.saved), once("reset", self._reset)])
        self._steps = {
            (couple, observe): self._step(couple, observe)
            for couple in ((False, True) if self.barostat else (False,))
            for observe in (False, True)
        }
        # With the flags still set, a search would take the run for lost and do nothing.
        self.roll_back = [*self.saved.copy_to(state), once("reset", self.watchdog.reset), *forces.follow_box]
        self.constrain_positions, self.constrain_velocities = mover.constrain_positions(), mover.constrain_velocities()
        self.measure = [*mover.measure(), once("decide", self._decide)]  # after the host has set velocities
        self.after_exchange = [*forces.follow_box, *self.measure]

        # The lists are a function of the State, so making them again gives the other replicas theirs back.
        self.wants_search, self._search_some = Array("wants_search", 1, np.int32), list[Launch]()
        if replicas > 1:
            keep = together("keep_lists", state.keep_lists_of(self.saved, unless=self.wants_search))
            self._search_some = [*forces.search, *forces.prune, *keep, *forces.rebuild]

    def every_kind_of_step(self) -> list[Launch]:
        return self.batch([Step(True, True, couple, observe) for couple, observe in self._steps])

    def buffers(self) -> list[Buffer]:
        starting = [*self.constrain_positions, *self.constrain_velocities, *self.measure]
        return buffers_of([*self.every_kind_of_step(), *self.roll_back, *starting, *self._search_some])

    def batch(self, steps: list[Step] | tuple[Step, ...]) -> list[Launch]:
        """Only the first step may be observed: its positions and velocities are then the saved ones."""
        launches = self._begin + self._search_some * steps[0].search_some
        for step in steps:
            launches += self.forces.search * step.search + self.forces.prune * step.prune
            launches += self._steps[step.couple, step.observe]
        return launches

    def energies(self, executor: Executor, box: np.ndarray) -> dict[str, float]:
        """Of the last batch's observed step, which had this box, by GROMACS's names."""
        kinetic, thermal, *added = executor.read(self._record).tolist()
        terms, virial = self.forces.results(self._tally, executor.read(self._tally), box)
        potential, volume = sum(terms.values()), math.prod(box.diagonal().tolist())
        motors, work = self.forces.jigs.columns(executor)
        return {
            "Potential": potential,
            "Kinetic En.": kinetic,
            "Total Energy": potential + kinetic,
            "Conserved En.": potential + kinetic - sum(added) - work,
            "Temperature": 2 * thermal / (self.coupling.thermal_freedom * BOLTZMANN),
            "Pressure": 2 * (kinetic - sum(virial.diagonal().tolist())) / (3 * volume) * BAR if volume else 0.0,
            "Volume": volume,
            "Density": self._total_mass / volume * KILOGRAMS_PER_CUBIC_METRE if volume else 0.0,
            **terms,
            **motors,
        }

    def _reset(self) -> None:
        self.watchdog.reset()
        self._tally.clear()

    def _step(self, couple: bool, observe: bool) -> list[Launch]:
        tally = self._tally if observe else self._virial if couple else None
        return [
            *self.forces.launches(tally),
            *self._mover.step(tally, self.observed_forces if observe else None),
            once("end_step", lambda: self._end_step(tally if couple else None, observe)),
            *(self.barostat.scale_atoms() if self.barostat and couple else ()),
            *self.forces.place_sites,
        ]

    def _end_step(self, pressure_tally: Tally | None, observed: bool) -> None:
        work, checks = 0.0, dict[Alarm, Number]()
        if self.barostat and pressure_tally:
            work, checks = self.barostat.scale_box(pressure_tally)
        if pressure_tally is self._virial:
            self._virial.clear()
        clock, added = self.state.clock, self.coupling.commit(work)
        if observed:
            self._record[0], self._record[1] = self.coupling.mean_kinetic_energy(), self.coupling.mean_thermal_energy()
            self._record[2], self._record[3] = added
        self.forces.jigs.end_step(observed)
        self.watchdog.end_step(self.coupling.kinetic_energy(), checks)
        low = clock[0] + 1
        clock[0], clock[1] = step = low, clock[1] + select(low.equals(0), 1, 0)
        self.coupling.decide(step, stepped=True)

    def _decide(self) -> None:
        self.coupling.decide(self.state.step(), stepped=False)
