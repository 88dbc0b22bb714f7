"""Constraints on pull coordinates. As in GROMACS, they shift whole groups once the other constraints are solved."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from mdlite.engine.constraints.selection import free_axes
from mdlite.engine.forces.centers import Means, in_few_launches
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.interface import Constrained, ForceContext
from mdlite.engine.forces.variables import WITHOUT_VIRIAL, Centers
from mdlite.formula import Number, Value, Vector, parameter
from mdlite.physics.pull import constraint_impulses
from mdlite.plan import Array, Launch, once
from mdlite.pulling import PullGroup

STEPS_AHEAD = {"step": 1.0, "positions": 0.0, "velocities": -1.0}  # of the clock, where the constraints must hold


class PullConstraints:
    """`reference` takes a coordinate's number and the steps ahead. An observed step leaves its forces in `record`."""

    def __init__(self, context: ForceContext, reference: Callable[[int, float], Number], record: Array) -> None:
        system, settings, state = context.system, context.settings, context.state
        self._state, self._time_step, self._reference, self._record = state, settings.time_step, reference, record
        self._measures = {n: each.measures[0] for n, each in enumerate(settings.pull) if each.kind == "constraint"}
        self.centers = Centers("pull_constraint", [*self._measures.values()], context)
        self._velocities = {
            group: Means("velocity", center, 3, lambda atom: [*state.velocities[atom]])
            for group, center in self.centers.of.items()
        }
        velocity_maps = [each for means in self._velocities.values() for each in means.maps]
        self._measuring = [*in_few_launches("measure_velocities", velocity_maps), *self.centers.measuring]

        # 1/u. A group with an atom that is frozen along a constrained axis does not move.
        self._mobility: dict[PullGroup | None, float] = {None: 0.0}
        free, found = free_axes(system, settings), self.centers.members
        for group, (atoms, shares, _) in found.items():
            if not (massive := system.masses[atoms] > 0).any():
                raise settings.error("pull", f"{group.name} has no mass, so it cannot be constrained. Use an umbrella.")
            axes = np.any([each.dimensions for each in self._measures.values() if group in each.groups], axis=0)
            moves = free[atoms[massive]][:, axes].all()
            self._mobility[group] = float(moves * np.sum(shares[massive] ** 2 / system.masses[atoms[massive]]))
        for number, measure in self._measures.items():
            if not any(self._mobility[group] for group in measure.groups):
                raise settings.error("pull", f"both ends of constraint {number + 1} are held. Set one of them free.")
        if np.bincount(np.concatenate([each.atoms for each in found.values()])).max() > 1:
            raise settings.error("pull", "the groups of constraints share atoms. Use separate groups, or an umbrella.")

    def launches(self, what: Constrained, sums: EnergySums | None) -> list[Launch]:
        solve = once("solve_pull_constraints", partial(self._solve, what, sums))
        return [*self._measuring, solve, self.centers.spread("shift_groups", partial(self._shift, what))]

    def _solve(self, what: Constrained, sums: EnergySums | None) -> None:
        """The groups are shifted along the vectors that they had before they moved."""
        time_step, measures = parameter(self._time_step), [*self._measures.values()]
        references = [self._reference(number, STEPS_AHEAD[what]) for number in self._measures]
        before, after = [], []
        for measure, reference in zip(measures, references):
            (now,), (start, end) = self.centers.vectors(measure, reference), map(self._velocity, measure.groups)
            earlier = now - (end - start).times(Vector(*map(float, measure.dimensions))) * time_step
            before.append(earlier if what == "step" else now)
            after.append(earlier if what == "velocities" else now)
        axes = [own.unit() if m.geometry == "distance" else Vector(*m.vector) for m, own in zip(measures, before)]
        coupling = [[self._coupling(one.groups, other.groups) for other in measures] for one in measures]
        impulses = constraint_impulses(measures, after, axes, references, coupling)

        loads = []
        for number, measure, vector, axis, impulse in zip(self._measures, measures, before, axes, impulses):
            pulls = zip(measure.groups, (axis * -impulse, axis * impulse))
            loads += [(group, pull) for group, pull in pulls if self._mobility[group]]
            force = impulse / (time_step * time_step)
            if sums and measure.geometry not in WITHOUT_VIRIAL:
                sums.add_virial([axis * axis.dot(vector)], [axis * force])
            if sums and sums.with_energies:
                self._record[number] = force
        self.centers.load(loads)
        for means in self._velocities.values():
            means.clear()

    def _velocity(self, group: PullGroup | None) -> Vector:
        return Vector(*self._velocities[group].values()) if group else Vector()

    def _coupling(self, one: Sequence[PullGroup | None], other: Sequence[PullGroup | None]) -> Number:
        """1/u: how far an impulse between the `other` two groups moves the vector between these."""
        ends = [(sign * own, a) for sign, a in zip((-1, 1), one) for own, b in zip((-1, 1), other) if a == b]
        total = sum(sign * self._mobility[group] for sign, group in ends)
        return parameter(float(total)) if total else 0.0

    def _shift(self, what: Constrained, atom: Value, impulse: Vector) -> None:
        state = self._state
        shift = impulse * state.inverse_mass(atom)
        if what != "velocities":
            state.set_position(atom, state.position(atom).plus(shift))
        if what != "positions":
            state.set_velocity(atom, state.velocities[atom] + shift * parameter(STEPS_AHEAD[what] / self._time_step))
