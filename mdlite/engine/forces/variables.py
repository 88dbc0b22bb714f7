"""Collective variables on the device, in three launches: find the centres, find the forces, spread them on atoms."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mdlite.backends.interface import Executor
from mdlite.engine.forces.centers import Center, Group, Means, images_in, in_few_launches
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.interface import ForceContext
from mdlite.formula import Number, Value, Vector, gradient
from mdlite.physics.centers import members
from mdlite.physics.pull import cylinder_weight, measured, used_vector, variable_value
from mdlite.plan import Launch, Map, Rows, Table, for_each, once
from mdlite.pulling import Measure, PullGroup, Variable

WITHOUT_VIRIAL = ("direction-periodic", "position")  # their vectors do not scale with the box


class Centers:
    """The centres that some measures need, each once, and a force or an impulse on each to spread on its atoms."""

    def __init__(self, label: str, measures: Sequence[Measure], context: ForceContext) -> None:
        system, state, self._static = context.system, context.state, context.static
        self.image = images_in(state, system, context.settings)
        groups = (group for each in measures for group in each.groups[each.geometry == "cylinder" :] if group)
        self.members = {group: members(system, group) for group in groups}
        self.of: dict[PullGroup, Center] = {}
        for number, (group, own) in enumerate(self.members.items()):
            name = f"{label}_group{number}"
            follows = group.follows_center and len(own.atoms) > 1
            last = state.declare(f"{name}_shift", 3, travels=True) if follows else None
            self.of[group] = Center(name, own, state, self.image, last)
        self.measuring: list[Launch] = []
        for number in range(2):
            passes = [center.passes[number] for center in self.of.values() if number < len(center.passes)]
            self.measuring += in_few_launches("measure_centers", [each for means in passes for each in means.maps])
        atoms, shares, _ = zip(*self.members.values())
        owners = np.repeat(np.arange(len(atoms)), [*map(len, atoms)])
        self._entries = Table(f"{label}_entries", np.column_stack([np.concatenate(atoms), owners]))
        self._shares = Table(f"{label}_shares", np.concatenate(shares)[:, None])
        self._count, self._loads = len(owners), Rows(f"{label}_loads", len(atoms))

    def vectors(self, measure: Measure, reference: Number) -> list[Vector]:
        """The vectors between a measure's groups. The geometry may not be a cylinder."""
        separations = (
            self.of[start].to(self.of[end]) if start else self.of[end].offset(Vector(*measure.origin))
            for start, end in measure.pairs
        )
        return [used_vector(measure, each, self.image, Vector(*measure.vector), reference) for each in separations]

    def load(self, loads: Sequence[tuple[PullGroup | None, Vector]]) -> None:
        """For the single item that has used the centres: give each group the sum of its vectors."""
        for number, (group, center) in enumerate(self.of.items()):
            self._loads.store(number, sum((vector for owner, vector in loads if owner == group), Vector()))
            center.clear(remember=not self._static)

    def spread(self, name: str, take: Callable[[Value, Vector], None]) -> Map:
        """`take` gets each atom and its share of the load."""

        def run(_: Value) -> None:
            (atom, owner), (share,) = self._entries.line(), self._shares.line()
            take(atom, self._loads[owner] * share)

        return for_each(name, self._count, run)

    def forget(self, executor: Executor) -> None:
        """Drop the last step's centres, so that the images are again chosen from the reference atoms."""
        for center in self.of.values():
            if center.last_shift:
                executor.write(center.last_shift, np.zeros(3, np.float32))


class Cylinder:
    """The centre of those atoms of a measure's first group that are near the axis through its second."""

    def __init__(
        self, label: str, measure: Measure, centers: Centers, reference: Number, context: ForceContext
    ) -> None:
        ((group, pulled),) = measure.pairs
        assert group
        self._pulled, self._reference, self._forces = centers.of[pulled], reference, context.forces
        self._axis, self._radius, self._image = Vector(*measure.vector), measure.cylinder_radius, centers.image
        self._group = Group(label, members(context.system, group))
        self.means = Means("cylinder", self._group, 8, lambda atom: self._moments(atom, self._from_pulled()))
        self._load = Rows(f"{label}_load", 2)  # that point, and the mean height; then the force over the total weight

    def _from_pulled(self) -> Vector:
        """From the pulled group's reference atom to where the reference value puts the cylinder's centre."""
        return self._pulled.shift() - self._axis * self._reference

    def _height_and_weight(self, atom: Value, point: Vector) -> tuple[Number, Number, Vector]:
        """An atom's height along the axis, its weight, and that weight's gradient."""
        arm = self._pulled.arm(atom, point) - point
        height = arm.dot(self._axis)
        return height, *cylinder_weight(arm - self._axis * height, self._radius)

    def _moments(self, atom: Value, point: Vector) -> list[Number]:
        height, weight, slope = self._height_and_weight(atom, point)
        return [weight, weight * height, *slope, *(slope * height)]

    def vector(self) -> Vector:
        weight, moment, *_ = self.means.values()
        return self._axis * (self._reference - moment / weight)

    def load(self, force: Number) -> Vector:
        """For the single item. `force` acts along the axis; the pulled group gets the reaction to the atoms' forces."""
        weight, moment, *slopes = self.means.values()
        self._load.store(0, self._from_pulled(), moment / weight)
        self._load.store(1, Vector(force / weight))
        self.means.clear()
        return (self._axis + (Vector(*slopes[3:]) - Vector(*slopes[:3]) * (moment / weight)) / weight) * force

    def spread(self) -> Map:
        def add(atom: Value, share: Value) -> None:
            point, mean_height = self._load.load(0)
            height, weight, slope = self._height_and_weight(atom, point)
            self._forces.add(atom, (self._axis * weight + slope * (height - mean_height)) * (-share * self._load[1].x))

        return self._group.for_each("spread_cylinder", add)


class Reading(NamedTuple):
    """The value of one variable, with its vectors and gradients."""

    value: Number  # in nm and radians
    vectors: list[list[Vector]]  # of each of its measures
    gradients: list[list[Vector]]  # of the value, with respect to those


class Variables:
    """Several variables. `references` (nm) choose the images in the geometries direction-periodic and cylinder."""

    def __init__(
        self, label: str, variables: Sequence[Measure | Variable], references: Sequence[Number], context: ForceContext
    ) -> None:
        self._label, self._variables, self._references, self._forces = label, variables, references, context.forces
        self._measures = [each.measures if isinstance(each, Variable) else (each,) for each in variables]
        self.centers = Centers(label, [each for measures in self._measures for each in measures], context)
        self._cylinders = {
            number: Cylinder(f"{label}_cylinder{number}", variable, self.centers, references[number], context)
            for number, variable in enumerate(variables)
            if isinstance(variable, Measure) and variable.geometry == "cylinder"
        }
        cylinders = self._cylinders.values()
        self._measuring = self.centers.measuring + in_few_launches(
            "measure_cylinders", [each for cylinder in cylinders for each in cylinder.means.maps]
        )
        spreading = [self.centers.spread("spread_on_groups", self._forces.add), *(each.spread() for each in cylinders)]
        self._spreading = in_few_launches(f"spread_{label}", spreading)

    def launches(self, sums: EnergySums | None, respond: Callable[[list[Reading]], Sequence[Number]]) -> list[Launch]:
        """`respond` is traced into a single item, and returns the force on each variable."""

        def run() -> None:
            readings = [self._read(number) for number in range(len(self._variables))]
            forces = enumerate(zip(readings, respond(readings), strict=True))
            self.centers.load([load for number, each in forces for load in self._loads(number, *each, sums)])

        return [*self._measuring, once(self._label, run), *self._spreading]

    def _read(self, number: int) -> Reading:
        measures, cylinder = self._measures[number], self._cylinders.get(number)
        vectors = [
            [cylinder.vector()] if cylinder else self.centers.vectors(m, self._references[number]) for m in measures
        ]

        def regrouped(components: Sequence[Number]) -> list[list[Vector]]:
            rest = iter(components)
            return [[Vector(next(rest), next(rest), next(rest)) for _ in own] for own in vectors]

        def value(*components: Number) -> Number:
            values = [measured(each, own, Vector(*each.vector)) for each, own in zip(measures, regrouped(components))]
            return variable_value(self._variables[number], values)

        found, slopes = gradient(value, *(component for own in vectors for vector in own for component in vector))
        return Reading(found, vectors, regrouped(slopes))

    def _loads(
        self, number: int, reading: Reading, force: Number, sums: EnergySums | None
    ) -> list[tuple[PullGroup | None, Vector]]:
        loads: list[tuple[PullGroup | None, Vector]] = []
        for measure, vectors, gradients in zip(self._measures[number], reading.vectors, reading.gradients):
            pulls = [each.times(Vector(*map(float, measure.dimensions))) * force for each in gradients]
            if sums and measure.geometry not in WITHOUT_VIRIAL:  # the symmetric part, as a fixed axis takes up torque
                sums.add_virial([*vectors, *pulls], [each / 2 for each in (*pulls, *vectors)])
            for (start, end), pull in zip(measure.pairs, pulls):
                cylinder = self._cylinders.get(number)
                loads += [(end, cylinder.load(force))] if cylinder else [(start, -pull), (end, pull)]
        return loads
