"""GROMACS's pull code: potentials and constraints on collective variables, whose references may move."""

from functools import partial, reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from mdlite.backends.interface import Executor
from mdlite.engine.diagnostics.pull_checks import explain_fault
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.interface import Constrained, Force, ForceContext
from mdlite.engine.forces.pull_constraints import PullConstraints
from mdlite.engine.forces.variables import Reading, Variables
from mdlite.formula import Number, Vector, gradient, select, to_float
from mdlite.physics.centers import started
from mdlite.physics.end_states import between
from mdlite.physics.pull import deviation, potential, too_long
from mdlite.plan import Array, Launch
from mdlite.pulling import Measure, PullCoordinate
from mdlite.settings import Settings
from mdlite.system import System

ENERGY = "COM Pull En."
TOO_FAR, BAD_REFERENCE = 1.0, 2.0  # a coordinate's faults


class _Parameters(NamedTuple):
    """One coordinate's parameters. Each replica has its own, so that umbrella windows share every launch."""

    first_reference: Number  # at step 0
    change: Number  # of the reference, in a step
    force_constant: Number
    force_constant_b: Number


class Pull(Force):
    allows_any_origin = True

    @staticmethod
    def acts_on(system: System, settings: Settings) -> bool:
        return bool(settings.pull)

    def __init__(self, context: ForceContext) -> None:
        settings, self._state, self._static = context.settings, context.state, context.static
        self._coordinates, self._settings, count = settings.pull, settings, len(settings.pull)
        self._periodic = bool(context.system.box.any())
        self._parameters = Array("pull_parameters", len(_Parameters._fields) * count)
        self._references = [self._reference(number, 0.0) for number in range(count)]
        self._variables = Variables("pull", [each.variable for each in settings.pull], self._references, context)
        self._faults = Array("pull_faults", count).watch()
        # Of the last observed step.
        self._record, self._forces = Array("pull_record", 2 * count).watch(), Array("pull_forces", count).watch()
        self._measures = {
            n: each.variable for n, each in enumerate(settings.pull) if isinstance(each.variable, Measure)
        }
        self._details = None  # the vectors, then the centres
        if {"components", "centers"} & {*settings.pull_columns} and self._measures:
            self._details = Array("pull_details", 9 * sum(len(each.pairs) for each in self._measures.values())).watch()
        self.energy_names = [ENERGY] if any(each.kind != "constraint" for each in settings.pull) else []
        self._constraints = None
        if not self._static and any(each.kind == "constraint" for each in settings.pull):
            self._constraints = PullConstraints(context, self._reference, self._forces)

    def _own(self, number: int) -> _Parameters:
        width = len(_Parameters._fields)
        return _Parameters(*(self._parameters[width * number + slot] for slot in range(width)))

    def _reference(self, number: int, steps_ahead: float) -> Number:
        low, high = self._state.step()
        step = to_float(high) * 2.0**32 + to_float(low >> 16) * 2.0**16 + to_float(low & 0xFFFF)
        return self._own(number).first_reference + self._own(number).change * (step + steps_ahead)

    def launches(self, sums: EnergySums | None) -> list[Launch]:
        return self._variables.launches(sums, partial(self._respond, sums))

    def constrain(self, what: Constrained, sums: EnergySums | None) -> list[Launch]:
        return self._constraints.launches(what, sums) if self._constraints else []

    def _respond(self, sums: EnergySums | None, readings: list[Reading]) -> list[Number]:
        forces = []
        for number, (coordinate, reading) in enumerate(zip(self._coordinates, readings)):
            value, reference = reading.value / coordinate.scale, self._references[number]
            (*_, in_a, in_b), perturbed = self._own(number), self._settings.free_energy is not None
            constant = between(in_a, in_b, self._state.lambdas.current().restraint) if perturbed else in_a
            energy, (slope,) = gradient(partial(potential, coordinate, reference, constant), value)
            forces.append(-slope / coordinate.scale)
            self._faults[number] = self._fault(coordinate, reading, reference)
            if sums and sums.with_energies:
                self._record[2 * number], self._record[2 * number + 1] = value, reference
                self._forces[number] = forces[-1]
                if coordinate.kind != "constraint":
                    sums.add_energy(ENERGY, energy)
                if perturbed:
                    self._state.lambdas.add_slope("restraint", potential(coordinate, reference, in_b - in_a, value))
        if sums and sums.with_energies and self._details:
            self._record_details(self._details, readings)
        return forces

    def _fault(self, coordinate: PullCoordinate, reading: Reading, reference: Number) -> Number:
        """TOO_FAR, BAD_REFERENCE or 0. These are the cases in which GROMACS stops too."""
        (lowest, highest), fault = coordinate.limits, 0.0
        if isinstance(measure := coordinate.variable, Measure) and self._periodic:
            tests = too_long(measure, reading.vectors[0], self._state.box(), self._settings.has_walls)
            fault = select(reduce(or_, tests, False), TOO_FAR, 0.0)
        if coordinate.kind == "constant-force":  # it has no use for a reference
            return fault
        slack = 1e-4  # for rounding, where a run ends at the limit
        return select((reference < lowest - slack) | (reference > highest + slack), BAD_REFERENCE, fault)

    def _record_details(self, details: Array, readings: list[Reading]) -> None:
        vectors, centers, state = [], [], self._state
        for number, measure in self._measures.items():
            for (start, end), vector in zip(measure.pairs, readings[number].vectors[0]):
                near, far = (self._variables.centers.of.get(group) for group in (start, end))  # type: ignore[arg-type]
                places = [
                    state.origin[0] + state.current.positions[c.reference_atom] + c.shift() for c in (near, far) if c
                ]
                first = places[-1] - vector if measure.geometry == "cylinder" else places[0]
                vectors.append(vector)
                centers += [first if start else Vector(), places[-1]]
        for slot, component in enumerate(component for vector in (*vectors, *centers) for component in vector):
            details[slot] = component

    # For the host.

    def write_parameters(self, executor: Executor, system: System, settings: Settings) -> None:
        coordinates, time_step = started(system, settings), settings.time_step
        time = settings.start_time
        if self._static:  # the device's step counter then stays at 0
            time += settings.first_step * time_step
        rows = [
            _Parameters(each.reference_at(time), each.rate * time_step, each.force_constant, each.constant_in_b)
            for each in coordinates
        ]
        executor.write(self._parameters, np.array(rows, np.float32).ravel())

    def note_new_positions(self, executor: Executor) -> None:
        self._variables.centers.forget(executor)
        if self._constraints:
            self._constraints.centers.forget(executor)

    def series(self, executor: Executor, box: np.ndarray) -> dict[str, np.ndarray]:
        values, references = executor.read(self._record).astype(np.float64).reshape(-1, 2).T
        for number, coordinate in enumerate(self._coordinates):
            if coordinate.geometry == "dihedral":
                references[number] = deviation(references[number], 0.0, coordinate.period)
        series = {"pull": values, "pull_reference": references}
        series["pull_force"] = executor.read(self._forces).astype(np.float64)
        if self._details:
            details = executor.read(self._details).astype(np.float64).reshape(-1, 3)
            series["pull_vectors"], series["pull_centers"] = np.split(details, [len(details) // 3])
        return series

    def failure(self, executor: Executor, step: int) -> str | None:
        for number, fault in enumerate(executor.read(self._faults).tolist()):
            if fault:
                return f"by step {step}, {explain_fault(number, self._coordinates[number], fault == TOO_FAR)}"
        return None

    def describe(self, system: System) -> dict[str, str]:
        return {"Pulling": "; ".join(f"{each.kind} on {_described(each)}" for each in self._coordinates)}


def _described(coordinate: PullCoordinate) -> str:
    if not isinstance(measure := coordinate.variable, Measure):
        return measure.name
    return f"the {measure.geometry} of {', '.join(group.name if group else 'the origin' for group in measure.groups)}"
