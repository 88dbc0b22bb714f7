"""The stages of a leap-frog step: kick, friction and noise if it is stochastic, and drift with the kinetic sums."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from mdlite.engine.constraints.clusters import Solution
from mdlite.engine.constraints.selection import Constraints, group_atoms
from mdlite.engine.diagnostics.step_checks import StepChecks
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.integrators.center_of_mass import CenterOfMassMotion
from mdlite.engine.integrators.energies import AFTER, BEFORE
from mdlite.engine.integrators.thermostat import Thermostat
from mdlite.engine.integrators.update import Atom, Groups, Proposal, Stage, Update
from mdlite.engine.state import State
from mdlite.formula import Number, Vector, parameter
from mdlite.physics.end_states import mass_changes
from mdlite.plan import Accumulator, Array, Launch
from mdlite.settings import Settings
from mdlite.system import System


class Measures(NamedTuple):
    """What a step sums and keeps."""

    kinetic: bool = False  # the kinetic energy and the momentum
    components: tuple[int, ...] = ()  # of the kinetic energy's tensor
    virial: EnergySums | None = None
    observed: bool = False  # each bath's kinetic energy
    after: bool = True  # False: the sums over the new velocities are left to `measure_after`


def _accelerations(system: System, settings: Settings, center_of_mass: CenterOfMassMotion) -> Array | None:
    """nm/ps^2, three for each atom. As in GROMACS, a centre of mass whose motion is removed gets none."""
    if not settings.accelerations:
        return None
    accelerations = np.zeros((len(system), 3))
    for group, acceleration in settings.accelerations:
        accelerations[group_atoms(system, settings, "accelerations", group)] = acceleration
    if center_of_mass.interval:
        axes = slice(2 if settings.has_walls else 3)
        accelerations[:, axes] -= np.average(accelerations[:, axes], axis=0, weights=system.masses)
    return Array.of("accelerations", accelerations)


class LeapFrog:
    def __init__(
        self,
        system: System,
        settings: Settings,
        state: State,
        forces: Accumulator,
        constraints: Constraints,
        thermostat: Thermostat,
        center_of_mass: CenterOfMassMotion,
        checks: StepChecks,
    ) -> None:
        self._state, self._forces, self._checks = state, forces, checks
        self._thermostat, self._center_of_mass = thermostat, center_of_mass
        self._time_step, self._stochastic = float(settings.time_step), settings.integrator == "sd"
        self._update = Update(system, settings, state, constraints, Groups(thermostat.bath_of, center_of_mass.group_of))
        self._accelerations = _accelerations(system, settings, center_of_mass)
        changes = mass_changes(system, settings)
        self._mass_changes = Array.of("mass_changes", changes) if changes.any() else None
        self.constrain_positions, self.constrain_velocities = self._constrain_positions(), self._constrain_velocities()
        self.measure = self.measure_after(Measures(kinetic=True))

    def step(self, measures: Measures) -> list[Launch]:
        stages: list[Stage] = [partial(self._kick, measures)]
        if self._stochastic:
            stages += [partial(self._add_noise, measures.virial), partial(self._drift_with_noise, measures)]
        else:
            stages += [partial(self._drift, measures)]
        return self._update.launches("move", stages, self._checks.check_constraints)

    def measure_after(self, measures: Measures) -> list[Launch]:
        """The sums over the velocities as they are."""

        def measure(atoms: Sequence[Atom], *_: object) -> None:
            velocities = [self._state.velocities[atom.number] for atom in atoms]
            self._measure_after(measures, atoms, [Vector()] * len(atoms), velocities)

        return self._update.launches("measure", [measure]) if measures.kinetic else []

    def _constrain_positions(self) -> list[Launch]:
        state = self._state

        def correct(atoms: Sequence[Atom], _: object, solution: Solution) -> None:
            for atom, correction in zip(atoms, solution.corrections):
                state.set_position(atom.number, state.position(atom.number).plus(correction))

        return self._update.launches("constrain", [lambda atoms, *_: [Proposal(Vector())] * len(atoms), correct])

    def _constrain_velocities(self) -> list[Launch]:
        """Make the velocities those of a step that led here from constrained positions."""
        state = self._state

        def step_back(atoms: Sequence[Atom], *_: object) -> list[Proposal]:
            velocities = [state.velocities[atom.number] for atom in atoms]
            return [Proposal(velocity * parameter(-self._time_step), velocity) for velocity in velocities]

        def correct(atoms: Sequence[Atom], proposals: Sequence[Proposal], solution: Solution) -> None:
            for atom, velocity in zip(atoms, corrected(proposals, solution, -self._time_step)):
                state.set_velocity(atom.number, velocity)

        return self._update.launches("constrain_velocities_of", [step_back, correct])

    def _velocity_change(self, atom: Atom, force: Vector, time_step: Number) -> Vector:
        change = force * (self._state.inverse_mass(atom.number) * time_step)
        if self._accelerations:
            change += Vector(*(self._accelerations[3 * atom.number + axis] for axis in range(3))) * time_step
        return change

    def _kick(self, measures: Measures, atoms: Sequence[Atom], *_: object) -> list[Proposal]:
        state, time_step, proposals, coupled = self._state, parameter(self._time_step), [], []
        for atom in atoms:
            velocity, force = state.velocities[atom.number], self._forces.take(atom.number)
            kick, common = self._velocity_change(atom, force, time_step), self._center_of_mass.pending(atom)
            before, during = self._thermostat.scaling(atom.number, velocity - common, kick, atom.bath)
            coupled.append(velocity + (before - common).times(atom.free))
            velocity += (before - common + during + kick).times(atom.free)
            proposals.append(Proposal(velocity * time_step, velocity))
        self._measure_before(measures, atoms, coupled)
        return proposals

    def _drift(self, measures: Measures, atoms: Sequence[Atom], kicked: Sequence[Proposal], solution: Solution) -> None:
        self._add_virial(measures.virial, solution)
        velocities, time_step = corrected(kicked, solution, self._time_step), parameter(self._time_step)
        self._advance(measures, atoms, [velocity * time_step for velocity in velocities], velocities)

    def _add_noise(
        self, sums: EnergySums | None, atoms: Sequence[Atom], kicked: Sequence[Proposal], solution: Solution
    ) -> list[Proposal]:
        """Friction and noise act halfway through the drift. The constraints that follow are no part of the virial."""
        self._add_virial(sums, solution)
        time_step, proposals = parameter(self._time_step), []
        for atom, velocity in zip(atoms, corrected(kicked, solution, self._time_step)):
            change = self._thermostat.friction_and_noise(atom.number, velocity, atom.bath).times(atom.free)
            proposals.append(Proposal((velocity + change / 2) * time_step, velocity + change, velocity.dot(velocity)))
        return proposals

    def _drift_with_noise(
        self, measures: Measures, atoms: Sequence[Atom], noisy: Sequence[Proposal], solution: Solution
    ) -> None:
        velocities = corrected(noisy, solution, self._time_step / 2)
        moves = [each.move + shift for each, shift in zip(noisy, solution.corrections)]
        self._advance(measures, atoms, moves, velocities)
        gains = (velocity.dot(velocity) - each.note for velocity, each in zip(velocities, noisy))
        heats = [self._state.mass(atom.number) * gain / 2 for atom, gain in zip(atoms, gains)]
        self._thermostat.add_langevin_heat(heats, [atom.bath for atom in atoms])

    def _add_virial(self, sums: EnergySums | None, solution: Solution) -> None:
        if sums and solution.separations:
            per_time_squared = parameter(self._time_step**-2)
            sums.add_virial(solution.separations, [impulse * per_time_squared for impulse in solution.impulses])
            if sums.with_energies and solution.stretches:  # the work of the constraint forces as their lengths change
                each = zip(solution.separations, solution.impulses, solution.stretches)
                work = sum(impulse.dot(separation.unit()) * stretch for separation, impulse, stretch in each)
                self._state.lambdas.add_slope("bonded", work * per_time_squared)

    def _advance(
        self, measures: Measures, atoms: Sequence[Atom], moves: Sequence[Vector], velocities: Sequence[Vector]
    ) -> None:
        state = self._state
        for atom, move, velocity in zip(atoms, moves, velocities):
            state.set_velocity(atom.number, velocity)
            state.set_position(atom.number, state.position(atom.number).plus(move))
        self._measure_after(measures, atoms, moves, velocities)
        self._checks.check_atoms([state.mass(atom.number) for atom in atoms], velocities)

    def _measure_before(self, measures: Measures, atoms: Sequence[Atom], velocities: Sequence[Vector]) -> None:
        if not measures.kinetic:
            return
        thermostat, masses = self._thermostat, [self._state.mass(atom.number) for atom in atoms]
        thermostat.kinetic.add_before(masses, velocities)
        thermostat.kinetic.add_components(BEFORE, measures.components, masses, velocities)
        self._add_mass_slope(measures, atoms, velocities)
        if measures.observed and len(thermostat.groups) > 1:
            thermal = [thermostat.thermal_velocity(atom.number, own, atom.bath) for atom, own in zip(atoms, velocities)]
            thermostat.kinetic.add_baths_before(masses, thermal, [atom.bath for atom in atoms])

    def _add_mass_slope(self, measures: Measures, atoms: Sequence[Atom], velocities: Sequence[Vector]) -> None:
        """One half step's half of the kinetic energy's derivative. As in GROMACS, the velocities stay fixed."""
        if measures.observed and self._mass_changes:
            twice = sum(self._mass_changes[atom.number] * own.dot(own) for atom, own in zip(atoms, velocities))
            self._state.lambdas.add_slope("mass", twice / 4)

    def _measure_after(
        self, measures: Measures, atoms: Sequence[Atom], moves: Sequence[Vector], velocities: Sequence[Vector]
    ) -> None:
        if not (measures.kinetic and measures.after):
            return
        masses = [self._state.mass(atom.number) for atom in atoms]
        self._thermostat.kinetic.add_after(masses, velocities, [atom.bath for atom in atoms])
        self._thermostat.kinetic.add_components(AFTER, measures.components, masses, velocities)
        self._add_mass_slope(measures, atoms, velocities)
        self._center_of_mass.measure(atoms, moves, velocities)
        if self._thermostat.internal:
            for atom, move, velocity in zip(atoms, moves, velocities):
                self._thermostat.internal.measure(atom.number, atom.bath, move, velocity)


def corrected(proposals: Sequence[Proposal], solution: Solution, time: float) -> list[Vector]:
    """The proposed velocities, with the corrections spread over `time`."""
    rate = parameter(1 / time)
    return [proposal.velocity + correction * rate for proposal, correction in zip(proposals, solution.corrections)]
