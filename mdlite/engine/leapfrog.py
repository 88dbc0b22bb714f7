"""The kernels that move atoms. Kick, constraints, drift and kinetic sums are one launch for each kind of body."""

from collections.abc import Callable
from functools import partial

import numpy as np

from mdlite.engine.bodies import Bodies, find_bodies
from mdlite.engine.coupling import Coupling
from mdlite.engine.state import State
from mdlite.engine.sums import Tally
from mdlite.engine.watchdog import Watchdog
from mdlite.formula import Number, Value, Vector, parameter
from mdlite.plan import Accumulator, Launch, Map, Rows, Table, for_each, together
from mdlite.settings import Settings
from mdlite.system import System


class _Tables:
    """One kind of body on the device."""

    def __init__(self, bodies: Bodies, bath_of: np.ndarray) -> None:
        self.bodies, self._atoms = bodies, Table(bodies.name, bodies.atoms)
        self._parameters = Table(f"{bodies.name}_parameters", bodies.parameters)
        self._baths = Table(f"{bodies.name}_baths", bath_of[bodies.atoms]) if bath_of.any() else None

    def atoms(self) -> list[Value]:
        return self._atoms.line()

    def baths(self) -> list[Number]:
        return self._baths.line() if self._baths else [0] * self.bodies.atoms.shape[1]

    def arms(self, state: State) -> list[Vector]:
        first, *others = (state.position(atom) for atom in self.atoms())
        return [Vector(), *(state.box().separation(first, other) for other in others)]

    def corrections(self, state: State, moves: list[Vector]) -> list[Vector]:
        if self.bodies.solve is None:
            return [Vector()] * len(moves)
        return self.bodies.solve(self.arms(state), moves, self._parameters.line())


class LeapFrog:
    def __init__(
        self,
        system: System,
        settings: Settings,
        state: State,
        forces: Accumulator,
        coupling: Coupling,
        watchdog: Watchdog,
    ) -> None:
        self._state, self._forces, self._coupling, self._watchdog = state, forces, coupling, watchdog
        self._time_step = float(settings.time_step)
        self._kinds = [_Tables(bodies, coupling.bath_of) for bodies in find_bodies(system)]

    def step(self, tally: Tally | None, kept_forces: Rows | None) -> list[Launch]:
        return self._for_each_body("move", partial(self._move, tally, kept_forces))

    def measure(self) -> list[Launch]:
        """The kinetic sums of the velocities as they are."""
        state = self._state

        def measure(kind: _Tables) -> None:
            atoms = kind.atoms()
            self._coupling.measure(
                [state.mass(atom) for atom in atoms], [state.velocities[atom] for atom in atoms], kind.baths()
            )

        return self._for_each_body("measure", measure)

    def constrain_positions(self) -> list[Launch]:
        state = self._state

        def constrain(kind: _Tables) -> None:
            for atom, correction in zip(kind.atoms(), kind.corrections(state, [Vector()] * len(kind.atoms()))):
                state.set_position(atom, state.position(atom).plus(correction))

        return self._for_each_body("constrain", constrain)

    def constrain_velocities(self) -> list[Launch]:
        """Make the velocities those of a step that led here from constrained positions."""
        state = self._state

        def constrain(kind: _Tables) -> None:
            velocities = [state.velocities[atom] for atom in kind.atoms()]
            corrections = kind.corrections(state, [velocity * parameter(-self._time_step) for velocity in velocities])
            for atom, velocity, correction in zip(kind.atoms(), velocities, corrections):
                state.set_velocity(atom, velocity + correction * parameter(-1 / self._time_step))

        return self._for_each_body("constrain_velocities_of", constrain)

    def _for_each_body(self, verb: str, function: Callable[[_Tables], None]) -> list[Launch]:
        def launch(kind: _Tables) -> Map:
            return for_each(f"{verb}_{kind.bodies.name}", len(kind.bodies.atoms), lambda _: function(kind))

        return together(verb, [launch(kind) for kind in self._kinds])

    def _move(self, tally: Tally | None, kept_forces: Rows | None, kind: _Tables) -> None:
        state, atoms, baths = self._state, kind.atoms(), kind.baths()
        time_step, rate = parameter(self._time_step), parameter(1 / self._time_step)
        masses, velocities = [state.mass(atom) for atom in atoms], []
        for atom, bath in zip(atoms, baths):
            velocity, force = state.velocities[atom], self._forces.take(atom)
            kick = force * (state.inverse_mass(atom) * time_step)
            velocities.append(velocity + (self._coupling.velocity_change(velocity, bath) + kick))
            if kept_forces:
                kept_forces.store(atom, force)

        corrections = kind.corrections(state, [velocity * time_step for velocity in velocities])
        velocities = [velocity + correction * rate for velocity, correction in zip(velocities, corrections)]
        if tally and kind.bodies.solve:
            tally.add_virial(
                kind.arms(state), [shift * (mass * rate * rate) for shift, mass in zip(corrections, masses)]
            )

        for atom, velocity in zip(atoms, velocities):
            state.set_velocity(atom, velocity)
            state.set_position(atom, state.position(atom).plus(velocity * time_step))
        self._coupling.measure(masses, velocities, baths)
        self._watchdog.check_atoms(masses, velocities)
