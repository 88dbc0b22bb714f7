"""One time step from top to bottom, and the launches of a batch of them."""

import itertools
import math
from collections.abc import Sequence
from enum import IntFlag, auto
from functools import cache

import numpy as np

from mdlite.backends.interface import Device, Executor
from mdlite.engine.constraints.selection import find_constraints
from mdlite.engine.diagnostics.step_checks import Fault, StepChecks
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.total import Forces
from mdlite.engine.integrators.barostat import Barostat
from mdlite.engine.integrators.center_of_mass import CenterOfMassMotion
from mdlite.engine.integrators.energies import AddedEnergy
from mdlite.engine.integrators.leapfrog import LeapFrog
from mdlite.engine.integrators.thermostat import Thermostat
from mdlite.engine.state import State
from mdlite.formula import Number, Value
from mdlite.physics.constants import BAR, BOLTZMANN, KILOGRAMS_PER_CUBIC_METRE
from mdlite.plan import Array, Buffer, Launch, Rows, buffers_of, once, together
from mdlite.settings import Settings
from mdlite.system import System

CHECK_INTERVAL = 10  # steps, at most, between checks of the temperature against what the pair list allows for


class Step(IntFlag):
    """What one step does besides forces and motion."""

    PLAIN = 0
    SEARCH = auto()
    PRUNE = auto()
    SEARCH_SOME = auto()  # a search and a pruning for the replicas that want them; only as a batch's first step
    GLOBAL_SUMS = auto()  # of the kinetic energy and the momentum; the next three need them
    THERMOSTAT = auto()
    CENTER_OF_MASS = auto()
    BAROSTAT = auto()
    OBSERVE = auto()  # it leaves its energies and forces for the host, and changes no bit of the trajectory


class StepPlan:
    """`capacity_radius` and `overflows` are as for `Forces`."""

    def __init__(
        self,
        system: System,
        settings: Settings,
        device: Device,
        fft: str,
        capacity_radius: float,
        replicas: int = 1,
        overflows: int = 0,
    ) -> None:
        self.capacity_radius, self.overflows, self._total_mass = capacity_radius, overflows, float(system.masses.sum())
        self.state = state = State(len(system))
        self.forces = forces = Forces(system, settings, state, device, fft, capacity_radius, overflows)
        self.constraints = constraints = find_constraints(system, settings)
        self.center_of_mass = center = CenterOfMassMotion(system, settings, state, constraints)
        self.thermostat = thermostat = Thermostat(system, settings, state, constraints, center)
        self.barostat = None
        if settings.barostat != "no":
            self.barostat = Barostat(settings, state, forces, thermostat, constraints)
        self.added_energy, self.checks = AddedEnergy(state), StepChecks(forces.flags, settings, thermostat.freedom)
        self.integrator = LeapFrog(system, settings, state, forces.total, constraints, thermostat, center, self.checks)

        intervals = {Step.THERMOSTAT: thermostat.interval, Step.CENTER_OF_MASS: center.interval}
        intervals[Step.BAROSTAT] = self.barostat.interval if self.barostat else 0
        intervals[Step.GLOBAL_SUMS] = 1 if thermostat.internal else math.gcd(CHECK_INTERVAL, *intervals.values())
        self.intervals = tuple((kind, interval) for kind, interval in intervals.items() if interval)

        self._energies = forces.new_sums(with_energies=True).watch()
        self._virial = forces.new_sums(with_energies=False)  # for the barostat alone
        self._record = Array("record", 4).watch()  # the kinetic energy, its thermal part, the energy added as a Precise
        self.observed_forces = Rows("observed_forces", len(system))
        self.wants_search, self._has_replicas = Array("wants_search", 1, np.int32), replicas > 1
        self.copies = [state.new_copy() for _ in range(2 if device.runs_beside_host else 1)]  # as batches began
        self.reset_flags: list[Launch] = [once("reset_flags", self.checks.reset)]

        # Each launch is made once, so that it is compiled and bound once.
        self._step, self._forces, self._move = (
            cache(self._new_step),
            cache(forces.launches),
            cache(self.integrator.step),
        )
        self._begin, self.roll_back, self.decide = cache(self._new_begin), cache(self._roll_back), cache(self._decide)

    def _new_step(self, step: Step) -> list[Launch]:
        observed = Step.OBSERVE in step
        sums = self._energies if observed else self._virial if Step.BAROSTAT in step else None
        return [
            *self._forces(sums),
            *self._move(Step.GLOBAL_SUMS in step or observed, sums, self.observed_forces if observed else None),
            once("end_step", lambda: self._end_step(step, sums)),
            *(self.barostat.scale_atoms if self.barostat and Step.BAROSTAT in step else []),
            *self.forces.follow_positions,
        ]

    def _end_step(self, step: Step, sums: EnergySums | None) -> None:
        """A single item. Like every traced function, it reads memory as it was before any of its own writes."""
        kinetic, work, faults = self.thermostat.kinetic, 0.0, dict[Fault, Number]()
        if self.barostat and sums and Step.BAROSTAT in step:
            work, faults = self.barostat.scale_box(sums)
        if sums is self._virial:
            self._virial.clear()
        added = self.added_energy.advance(self.thermostat.take_langevin_heat(), work)
        if Step.OBSERVE in step:
            self._record[0], self._record[1] = kinetic.at_step(), self.thermostat.thermal_energy()
            self._record[2], self._record[3] = added.plus(self.thermostat.heat_ahead())
        for force in self.forces:
            force.end_step(Step.OBSERVE in step)
        self.checks.end_step(kinetic.after_step() if Step.GLOBAL_SUMS in step else None, faults)
        self._couple(step, self.state.advance_clock(), again=False)

    def _couple(self, step: Step, next_step: Sequence[Value], again: bool) -> None:
        """Set the changes of the velocities that are pending for `next_step`; `again`, in place of earlier ones."""
        removed = self.center_of_mass.decide(Step.CENTER_OF_MASS in step)
        heat = self.thermostat.decide(Step.THERMOSTAT in step, next_step, removed, again)
        self.added_energy.set_pending(heat - removed)
        if step & (Step.GLOBAL_SUMS | Step.OBSERVE):
            self.thermostat.kinetic.clear()
            self.center_of_mass.clear()

    # Batches.

    def scheduled(self, step: int) -> Step:
        """The coupling that is due at this step, as in GROMACS: at each multiple of its interval."""
        return Step(sum(kind for kind, interval in self.intervals if step % interval == 0))

    def batch(self, steps: Sequence[Step], copy: int = 0) -> list[Launch]:
        """Only the first step may be observed: its positions and velocities are then those of the copy."""
        launches = [*self._begin(copy, Step.SEARCH_SOME in steps[0])]
        for step in steps:
            launches += self.forces.search if Step.SEARCH in step else []
            launches += self.forces.prune if Step.PRUNE in step else []
            launches += self._step(step & ~(Step.SEARCH | Step.PRUNE | Step.SEARCH_SOME))
        return launches

    def _new_begin(self, copy: int, search_some: bool) -> list[Launch]:
        if not search_some:
            return together("begin_batch", [*self.state.copy_to(self.copies[copy]), once("clear", self._clear)])
        # The lists are a function of the State, so making them again gives the other replicas theirs back.
        keep = together("keep_lists", self.state.keep_lists_of(self.copies[copy], unless=self.wants_search))
        forces = self.forces
        return [*self._begin(copy, False), *forces.search, *forces.prune, *keep, *forces.pair_list.rebuild()]

    def _clear(self) -> None:
        self.checks.begin_batch()
        self._energies.clear()

    def _roll_back(self, copy: int) -> list[Launch]:
        return [*self.copies[copy].copy_to(self.state), *self.reset_flags, *self.forces.follow_box]

    def _decide(self, last_step: Step) -> list[Launch]:
        """For after the host has changed the velocities or the temperatures: the coupling of `last_step`, again."""
        step = last_step | Step.GLOBAL_SUMS
        return [*self.integrator.measure, once("decide", lambda: self._couple(step, self.state.step(), again=True))]

    def every_kind_of_step(self) -> list[Launch]:
        periods = [(1, interval) for _, interval in self.intervals]
        kinds = dict.fromkeys(self.scheduled(math.lcm(*chosen)) for chosen in itertools.product(*periods))
        steps = [kind | observe | Step.SEARCH | Step.PRUNE for kind in kinds for observe in (Step.PLAIN, Step.OBSERVE)]
        copies = range(len(self.copies))
        return self.batch(steps) + [each for copy in copies for each in self._begin(copy, False) + self.roll_back(copy)]

    def buffers(self) -> list[Buffer]:
        integrator, launches = self.integrator, self.every_kind_of_step()
        launches += [*integrator.constrain_positions, *integrator.constrain_velocities, *self.decide(Step.PLAIN)]
        launches += self._begin(0, self._has_replicas)
        return list(dict.fromkeys([*buffers_of(launches), *self.thermostat.parameters]))

    # For the host.

    def energies(self, executor: Executor, box: np.ndarray) -> dict[str, float]:
        """Of the last batch's observed step, which had this box, by GROMACS's names."""
        kinetic, thermal, *added = executor.read(self._record).tolist()
        terms, virial = self.forces.results(self._energies, executor.read(self._energies), box)
        potential, volume, observables = sum(terms.values()), math.prod(box.diagonal().tolist()), dict[str, float]()
        for force in self.forces:
            columns, work = force.observables(executor)
            observables |= columns
            added.append(work)
        return {
            "Potential": potential,
            "Kinetic En.": kinetic,
            "Total Energy": potential + kinetic,
            "Conserved En.": potential + kinetic - sum(added),
            "Temperature": 2 * thermal / (self.thermostat.thermal_freedom * BOLTZMANN),
            "Pressure": 2 * (kinetic - sum(virial.diagonal().tolist())) / (3 * volume) * BAR if volume else 0.0,
            "Volume": volume,
            "Density": self._total_mass / volume * KILOGRAMS_PER_CUBIC_METRE if volume else 0.0,
            **terms,
            **observables,
        }
