"""One time step from top to bottom, and the launches of a batch of them."""

import itertools
import math
from collections.abc import Sequence
from enum import IntFlag, auto
from functools import cache

import numpy as np

from mdlite.backends.interface import LARGE, VIRIAL_PAIRS, Device, Executor
from mdlite.engine.constraints.selection import find_constraints
from mdlite.engine.diagnostics.step_checks import StepChecks
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.total import Forces
from mdlite.engine.integrators.barostat import Barostat
from mdlite.engine.integrators.box_scaling import BoxScaling, with_room_to_change
from mdlite.engine.integrators.center_of_mass import CenterOfMassMotion
from mdlite.engine.integrators.energies import AddedEnergy
from mdlite.engine.integrators.leapfrog import LeapFrog, Measures
from mdlite.engine.integrators.thermostat import Thermostat
from mdlite.engine.integrators.velocity_verlet import VelocityVerlet
from mdlite.engine.observables import Observables
from mdlite.engine.state import State
from mdlite.formula import Value
from mdlite.physics.strain import changes_box, flow_velocities
from mdlite.plan import Array, Buffer, HostCall, Launch, Rows, buffers_of, for_each, once, together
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
    OBSERVE = auto()  # it leaves its energies for the host, and changes no bit of the trajectory
    UPDATE = auto()  # of a force's own state, after the step
    KEEP_FORCES = auto()  # an observed step leaves them too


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
        self.capacity_radius, self.overflows, self._settings = capacity_radius, overflows, settings
        system = with_room_to_change(system, settings)
        self.state = state = State(len(system))
        self.forces = forces = Forces(
            system, settings, state, device, fft, capacity_radius, overflows, replicas=replicas
        )
        self.constraints = constraints = find_constraints(system, settings)
        self.center_of_mass = center = CenterOfMassMotion(system, settings, state, constraints)
        self.thermostat = thermostat = Thermostat(system, settings, state, constraints, center)
        self.barostat = None
        if settings.barostat != "no":
            self.barostat = Barostat(settings, state, forces, thermostat, constraints)
        self.box = BoxScaling(settings, state, forces, constraints) if changes_box(settings) else None
        self.added_energy = AddedEnergy(state, len(thermostat.groups))
        self.checks = StepChecks(forces.flags, settings, thermostat.freedom)
        parts = system, settings, state, forces.total, constraints, thermostat, center, self.checks
        self.verlet = VelocityVerlet(*parts) if settings.integrator == "md-vv" else None
        self.integrator = self.verlet or LeapFrog(*parts)
        self.stores_plain_velocities = not (self.verlet or any(settings.deformation))  # as the user sees them

        intervals = {Step.THERMOSTAT: thermostat.interval, Step.CENTER_OF_MASS: center.interval}
        intervals[Step.BAROSTAT] = self.barostat.interval if self.barostat else 0
        intervals[Step.GLOBAL_SUMS] = 1 if thermostat.internal else math.gcd(CHECK_INTERVAL, *intervals.values())
        intervals[Step.UPDATE] = max(force.update_interval for force in forces)
        self._update = [launch for force in forces for launch in force.update()]
        self.intervals = tuple((kind, interval) for kind, interval in intervals.items() if interval)

        self.observables = Observables(system, settings, forces, thermostat)
        self._virial = forces.new_sums(with_energies=False)  # for the barostat alone
        self.observed_forces = kept = Rows("observed_forces", len(system))
        self._keep_forces = for_each("keep_forces", len(system), lambda atom: kept.store(atom, forces.total.peek(atom)))
        self.wants_search, self._has_replicas = Array("wants_search", 1, np.int32), replicas > 1
        # If only a batch's first step may search or prune, a replay does so again, and needs no copy of what that uses.
        self.prunes_only_first = len(system) > LARGE and replicas == 1 and not device.runs_beside_host
        self.copies = [  # as batches began
            state.new_copy(with_lists=not self.prunes_only_first) for _ in range(2 if device.runs_beside_host else 1)
        ]

        # What the host runs between batches.
        self.follow_box, self.follow_positions = forces.follow_box, forces.follow_positions
        self.rebuild_lists, self.has_pair_list = forces.pair_list.rebuild(), forces.pair_list.exists
        self.constrain_positions = forces.constrain("positions") + self.integrator.constrain_positions
        self.constrain_velocities = forces.constrain("velocities") + self.integrator.constrain_velocities
        self.measure_progress = [launch for force in forces for launch in force.measure_progress()]
        self.reset_flags: list[Launch] = [once("reset_flags", self.checks.reset)]

        # Each launch is made once, so that it is compiled and bound once.
        self._step, self._forces, self._move = (
            cache(self._new_step),
            cache(forces.launches),
            cache(self.integrator.step),
        )
        self._constrain = cache(forces.constrain)
        self._begin, self.roll_back, self.decide = cache(self._new_begin), cache(self._roll_back), cache(self._decide)

    @property
    def calls_host(self) -> bool:
        return any(isinstance(launch, HostCall) for launch in self.every_kind_of_step())

    def _new_step(self, step: Step) -> list[Launch]:
        measures = self._measures(step)
        if Step.KEEP_FORCES in step:
            forces = self._forces(measures.virial)
            return [*forces, self._keep_forces, *self._step(step & ~Step.KEEP_FORCES)[len(forces) :]]
        return [
            *self._forces(measures.virial),
            *self._motion(step, measures),
            once("end_step", lambda: self._end_step(step, measures.virial)),
            *(self.box.scale_atoms if self.box and (self.box.deforms or Step.BAROSTAT in step) else []),
            *self.follow_positions,
        ]

    def _measures(self, step: Step) -> Measures:
        if Step.OBSERVE in step:
            return Measures(True, tuple(range(len(VIRIAL_PAIRS))), self.observables.sums, observed=True)
        if self.barostat and Step.BAROSTAT in step:
            return Measures(True, self.barostat.kinetic_components, self._virial)
        return Measures(Step.GLOBAL_SUMS in step)

    def _motion(self, step: Step, measures: Measures) -> list[Launch]:
        """Leap-frog couples as it ends a step, and velocity Verlet between its half kicks."""
        verlet, couples = self.verlet, bool(step & (Step.THERMOSTAT | Step.CENTER_OF_MASS))
        corrections = self._constrain("step", measures.virial)
        if not verlet and corrections:  # these change the velocities, so the kinetic energy has to wait for them
            return [*self._move(measures._replace(after=False)), *corrections, *self.integrator.measure_after(measures)]
        if not verlet:
            return self._move(measures)

        def between_kicks() -> None:
            if measures.observed:
                self.observables.record(self.added_energy.so_far())
            if couples:
                self._couple(step, self.state.step(), again=False)

        return [
            *(verlet.synchronize(measures) if measures.kinetic else []),
            *([once("between_kicks", between_kicks)] if couples or measures.observed else []),
            *verlet.kick_and_drift(measures, couples),
            *corrections,
        ]

    def _end_step(self, step: Step, sums: EnergySums | None) -> None:
        """A single item. Like every traced function, it reads memory as it was before any of its own writes."""
        growths, work = self.barostat.couple(sums) if self.barostat and sums and Step.BAROSTAT in step else (None, 0.0)
        faults = self.box.scale_box(growths) if self.box and (growths or self.box.deforms) else {}
        if sums is self._virial:
            self._virial.clear()
        added = self.added_energy.advance(self.thermostat.take_langevin_heats(), work)
        for force in self.forces:
            force.end_step(Step.OBSERVE in step)
        self.checks.end_step(self.thermostat.kinetic.after_step() if Step.GLOBAL_SUMS in step else None, faults)
        next_step = self.state.advance_clock()
        if self.verlet:
            self.added_energy.clear_pending()
            self.verlet.lag[0] = 1.0
        else:
            if Step.OBSERVE in step:
                self.observables.record(added)
            self._couple(step, next_step, again=False)
        if step & (Step.GLOBAL_SUMS | Step.OBSERVE):
            self._clear_sums(with_details=sums is not None)

    def _couple(self, step: Step, next_step: Sequence[Value], again: bool) -> None:
        """Set the changes of the velocities that are pending for `next_step`; `again`, in place of earlier ones."""
        removed = self.center_of_mass.decide(Step.CENTER_OF_MASS in step)
        heats = self.thermostat.decide(Step.THERMOSTAT in step, next_step, removed, again)
        self.added_energy.set_pending(heats, removed)

    def _clear_sums(self, with_details: bool) -> None:
        self.thermostat.kinetic.clear(with_details)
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
            launches += self._step(step & ~(Step.SEARCH | Step.PRUNE | Step.SEARCH_SOME | Step.UPDATE))
            launches += self._update if Step.UPDATE in step else []
        return launches

    def _new_begin(self, copy: int, search_some: bool) -> list[Launch]:
        if not search_some:
            return together("begin_batch", [*self.state.copy_to(self.copies[copy]), once("clear", self._clear)])
        # The lists are a function of the State, so making them again gives the other replicas theirs back.
        keep = together("keep_lists", self.state.keep_lists_of(self.copies[copy], unless=self.wants_search))
        return [*self._begin(copy, False), *self.forces.search, *self.forces.prune, *keep, *self.rebuild_lists]

    def _clear(self) -> None:
        self.checks.begin_batch()
        self.observables.sums.clear()

    def _roll_back(self, copy: int) -> list[Launch]:
        return [*self.copies[copy].copy_to(self.state), *self.reset_flags, *self.follow_box]

    def _decide(self, last_step: Step) -> list[Launch]:
        """For after the host has changed the velocities or the temperatures: the coupling of `last_step`, again."""

        def decide() -> None:
            self._couple(Step.PLAIN if self.verlet else last_step, self.state.step(), again=True)
            self._clear_sums(with_details=False)

        return [*self.integrator.measure, once("decide", decide)]

    def every_kind_of_step(self) -> list[Launch]:
        periods = [(1, interval) for _, interval in self.intervals]
        kinds = dict.fromkeys(self.scheduled(math.lcm(*chosen)) for chosen in itertools.product(*periods))
        steps = [kind | observe | Step.SEARCH | Step.PRUNE for kind in kinds for observe in (Step.PLAIN, Step.OBSERVE)]
        steps[-1] |= Step.KEEP_FORCES
        copies = range(len(self.copies))
        return self.batch(steps) + [each for copy in copies for each in self._begin(copy, False) + self.roll_back(copy)]

    def launches(self) -> list[Launch]:
        """Every one that a run may need."""
        launches = self.every_kind_of_step()
        launches += [*self.constrain_positions, *self.constrain_velocities, *self.decide(Step.PLAIN)]
        return launches + self._begin(0, self._has_replicas)

    def buffers(self) -> list[Buffer]:
        return list(dict.fromkeys([*buffers_of(self.launches()), *self.thermostat.parameters]))

    # For the host.

    def energies(self, executor: Executor, box: np.ndarray) -> dict[str, float]:
        """Of the last batch's observed step, which had this box, by GROMACS's names."""
        return self.observables.read(executor, box)

    def observed_velocities(self, executor: Executor, copy: State) -> np.ndarray:
        """Of that step, which `copy` holds."""
        rows = self.verlet.observed_velocities if self.verlet else copy.velocities
        return self.with_flow(executor.read(rows)[:, :3].astype(np.float64), executor, copy)

    def with_flow(self, velocities: np.ndarray, executor: Executor, state: State, sign: int = 1) -> np.ndarray:
        """From the State's velocities, which are relative to a deforming box, to the user's; with `sign` -1, back."""
        if not (self.box and self.box.deforms):
            return velocities
        flow = flow_velocities(state.read_positions(executor), state.read_box(executor), self._settings)
        return velocities + sign * flow * self.constraints.free
