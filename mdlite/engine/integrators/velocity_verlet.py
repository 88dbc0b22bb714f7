"""Velocity Verlet: the trajectory of leap-frog, with the velocities given, measured and coupled at whole steps.

A step's first half kick and the last step's second are one, so a plain step costs what leap-frog's does. A step that
needs the velocities at its own time computes them on the side, which changes no bit of the trajectory.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from mdlite.engine.constraints.clusters import Solution
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.integrators.leapfrog import LeapFrog, Measures, corrected
from mdlite.engine.integrators.update import Atom, Proposal, Stage
from mdlite.engine.state import State
from mdlite.formula import Vector, parameter
from mdlite.plan import Launch, Rows
from mdlite.settings import Settings
from mdlite.system import System

TRIAL_STEP = 2.5e-4  # ps, of a projection. Its error grows with the square of this, and its rounding with the inverse.


class VelocityVerlet(LeapFrog):
    def __init__(self, system: System, settings: Settings, state: State, *parts: Any) -> None:
        """The arguments are those of `LeapFrog`."""
        # Half steps by which the State's velocities are behind: 1 after a step, and 0 as the host has set them.
        self.lag = state.declare("velocity_lag", 1, travels=True)
        self._at_step, self.observed_velocities = (
            Rows(f"{when}_velocities", len(system)) for when in ("step", "observed")
        )
        super().__init__(system, settings, state, *parts)

    def synchronize(self, measures: Measures) -> list[Launch]:
        """Finish the last step's kick, and measure. The forces stay for `kick_and_drift`."""

        def kicked(atom: Atom) -> Vector:
            kick = self._velocity_change(atom, self._forces.peek(atom.number), parameter(self._time_step / 2))
            return self._state.velocities[atom.number] + (kick * self.lag[0]).times(atom.free)

        def measure(atoms: Sequence[Atom], velocities: Sequence[Vector]) -> None:
            self._measure_before(measures, atoms, velocities)
            self._measure_after(measures, atoms, [Vector()] * len(atoms), velocities)
            for atom, velocity in zip(atoms, velocities):
                self._at_step.store(atom.number, velocity)
                if measures.observed:
                    self.observed_velocities.store(atom.number, velocity)

        return self._projected("synchronize", kicked, measure)

    def kick_and_drift(self, measures: Measures, coupled: bool) -> list[Launch]:
        """If it is `coupled`, the changes that were decided since `synchronize` come first."""
        stages: list[Stage] = [
            partial(self._both_half_kicks, coupled),
            partial(self._drift, Measures(virial=measures.virial)),
        ]
        return self._update.launches("move", stages, self._checks.check_constraints)

    def _both_half_kicks(self, coupled: bool, atoms: Sequence[Atom], *_: object) -> list[Proposal]:
        time_step, proposals = parameter(self._time_step), []
        for atom in atoms:
            force = self._forces.take(atom.number)
            change = self._velocity_change(atom, force, time_step * (1 + self.lag[0]) / 2)
            if coupled:
                common = self._center_of_mass.pending(atom)
                thermal = self._at_step[atom.number] - common
                change += self._thermostat.scaling(atom.number, thermal, Vector(), atom.bath)[0] - common
            velocity = self._state.velocities[atom.number] + change.times(atom.free)
            proposals.append(Proposal(velocity * time_step, velocity))
        return proposals

    def _add_virial(self, sums: EnergySums | None, solution: Solution) -> None:
        """After a lone half kick, the constraint forces have acted for half the time."""
        impulses = [impulse * (2 - self.lag[0]) for impulse in solution.impulses]
        super()._add_virial(sums, solution._replace(impulses=impulses))

    def _constrain_velocities(self) -> list[Launch]:
        def store(atoms: Sequence[Atom], velocities: Sequence[Vector]) -> None:
            for atom, velocity in zip(atoms, velocities):
                self._state.set_velocity(atom.number, velocity)

        return self._projected("constrain_velocities_of", lambda atom: self._state.velocities[atom.number], store)

    def _projected(
        self, verb: str, given: Callable[[Atom], Vector], use: Callable[[Sequence[Atom], Sequence[Vector]], None]
    ) -> list[Launch]:
        """`use` gets the `given` velocities without their parts along the constraints, as in RATTLE.

        They are the mean of a constrained trial step forwards and one backwards, in which the constraints' curvature
        and any error of the positions cancel.
        """

        def forwards(atoms: Sequence[Atom], *_: object) -> list[Proposal]:
            return [Proposal(velocity * TRIAL_STEP, velocity) for velocity in map(given, atoms)]

        def backwards(_: object, proposals: Sequence[Proposal], solution: Solution) -> list[Proposal]:
            velocities = corrected(proposals, solution, 2 * TRIAL_STEP)
            return [Proposal(-proposal.move, velocity) for proposal, velocity in zip(proposals, velocities)]

        def finish(atoms: Sequence[Atom], proposals: Sequence[Proposal], solution: Solution) -> None:
            use(atoms, corrected(proposals, solution, -2 * TRIAL_STEP))

        return self._update.launches(verb, [forwards, backwards, finish])
