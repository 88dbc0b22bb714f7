"""The stages of a leap-frog step: kick, friction and noise if it is stochastic, and drift with the kinetic sums."""

from collections.abc import Sequence
from functools import partial

from mdlite.engine.constraints.clusters import Solution
from mdlite.engine.constraints.selection import Constraints
from mdlite.engine.diagnostics.step_checks import Watchdog
from mdlite.engine.forces.energy_sums import Tally
from mdlite.engine.integrators.thermostat import Coupling
from mdlite.engine.integrators.update import Atom, Motion, Proposal, Stage
from mdlite.engine.state import State
from mdlite.formula import Vector, parameter
from mdlite.plan import Accumulator, Launch, Rows
from mdlite.settings import Settings
from mdlite.system import System


class LeapFrog:
    def __init__(
        self,
        system: System,
        settings: Settings,
        state: State,
        forces: Accumulator,
        constraints: Constraints,
        coupling: Coupling,
        watchdog: Watchdog,
    ) -> None:
        self._state, self._forces, self._coupling, self._watchdog = state, forces, coupling, watchdog
        self._time_step, self._stochastic = float(settings.time_step), settings.integrator == "sd"
        self._motion = Motion(system, settings, state, constraints, coupling.bath_of)

    def step(self, tally: Tally | None, kept_forces: Rows | None) -> list[Launch]:
        stages: list[Stage] = [partial(self._kick, kept_forces)]
        stages += (
            [partial(self._agitate, tally), self._drift_agitated] if self._stochastic else [partial(self._drift, tally)]
        )
        return self._motion.launches("move", stages, self._watchdog.check_constraints)

    def measure(self) -> list[Launch]:
        """The kinetic sums of the velocities as they are."""

        def measure(atoms: Sequence[Atom], *_: object) -> None:
            self._measure(atoms, [Vector()] * len(atoms), [self._state.velocities[atom.number] for atom in atoms])

        return self._motion.launches("measure", [measure])

    def constrain_positions(self) -> list[Launch]:
        state = self._state

        def correct(atoms: Sequence[Atom], _: object, solution: Solution) -> None:
            for atom, correction in zip(atoms, solution.corrections):
                state.set_position(atom.number, state.position(atom.number).plus(correction))

        return self._motion.launches("constrain", [lambda atoms, *_: [Proposal(Vector())] * len(atoms), correct])

    def constrain_velocities(self) -> list[Launch]:
        """Make the velocities those of a step that led here from constrained positions."""
        state = self._state

        def step_back(atoms: Sequence[Atom], *_: object) -> list[Proposal]:
            velocities = [state.velocities[atom.number] for atom in atoms]
            return [Proposal(velocity * parameter(-self._time_step), velocity) for velocity in velocities]

        def correct(atoms: Sequence[Atom], proposals: Sequence[Proposal], solution: Solution) -> None:
            for atom, velocity in zip(atoms, _corrected(proposals, solution, -self._time_step)):
                state.set_velocity(atom.number, velocity)

        return self._motion.launches("constrain_velocities_of", [step_back, correct])

    def _kick(self, kept_forces: Rows | None, atoms: Sequence[Atom], *_: object) -> list[Proposal]:
        state, time_step, proposals = self._state, parameter(self._time_step), []
        for atom in atoms:
            velocity, force = state.velocities[atom.number], self._forces.take(atom.number)
            kick = force * (state.inverse_mass(atom.number) * time_step)
            velocity += self._coupling.velocity_change(atom.number, velocity, kick, atom.bath).times(atom.free)
            proposals.append(Proposal(velocity * time_step, velocity))
            if kept_forces:
                kept_forces.store(atom.number, force)
        return proposals

    def _drift(
        self, tally: Tally | None, atoms: Sequence[Atom], kicked: Sequence[Proposal], solution: Solution
    ) -> None:
        self._add_virial(tally, solution)
        velocities, time_step = _corrected(kicked, solution, self._time_step), parameter(self._time_step)
        self._advance(atoms, [velocity * time_step for velocity in velocities], velocities)

    def _agitate(
        self, tally: Tally | None, atoms: Sequence[Atom], kicked: Sequence[Proposal], solution: Solution
    ) -> list[Proposal]:
        """Friction and noise act halfway through the drift. The constraints that follow are no part of the virial."""
        self._add_virial(tally, solution)
        time_step, proposals = parameter(self._time_step), []
        for atom, velocity in zip(atoms, _corrected(kicked, solution, self._time_step)):
            change = self._coupling.friction_and_noise(atom.number, velocity, atom.bath).times(atom.free)
            proposals.append(Proposal((velocity + change / 2) * time_step, velocity + change, velocity.dot(velocity)))
        return proposals

    def _drift_agitated(self, atoms: Sequence[Atom], agitated: Sequence[Proposal], solution: Solution) -> None:
        velocities = _corrected(agitated, solution, self._time_step / 2)
        self._advance(atoms, [each.move + shift for each, shift in zip(agitated, solution.corrections)], velocities)
        gains = (velocity.dot(velocity) - each.note for velocity, each in zip(velocities, agitated))
        self._coupling.add_heat(sum(self._state.mass(atom.number) * gain for atom, gain in zip(atoms, gains)) / 2)

    def _add_virial(self, tally: Tally | None, solution: Solution) -> None:
        if tally and solution.arms:
            per_time_squared = parameter(self._time_step**-2)
            tally.add_virial(solution.arms, [impulse * per_time_squared for impulse in solution.impulses])

    def _advance(self, atoms: Sequence[Atom], moves: Sequence[Vector], velocities: Sequence[Vector]) -> None:
        state = self._state
        for atom, move, velocity in zip(atoms, moves, velocities):
            state.set_velocity(atom.number, velocity)
            state.set_position(atom.number, state.position(atom.number).plus(move))
        self._measure(atoms, moves, velocities)
        self._watchdog.check_atoms([state.mass(atom.number) for atom in atoms], velocities)

    def _measure(self, atoms: Sequence[Atom], moves: Sequence[Vector], velocities: Sequence[Vector]) -> None:
        masses = [self._state.mass(atom.number) for atom in atoms]
        self._coupling.measure(masses, velocities, [atom.bath for atom in atoms])
        if self._coupling.internal:
            for atom, move, velocity in zip(atoms, moves, velocities):
                self._coupling.internal.measure(atom.number, atom.bath, move, velocity)


def _corrected(proposals: Sequence[Proposal], solution: Solution, time: float) -> list[Vector]:
    """The proposed velocities, with the corrections spread over `time`."""
    rate = parameter(1 / time)
    return [proposal.velocity + correction * rate for proposal, correction in zip(proposals, solution.corrections)]
