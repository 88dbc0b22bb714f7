"""Springs and constant forces on the device: potentials of centres of mass."""

from functools import partial

import numpy as np

from mdlite.engine.forces.centers import Center, images_in
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.interface import ForceContext
from mdlite.engine.state import coarse_place
from mdlite.formula import Number, Value, Vector
from mdlite.jigs import ConstantForce, Spring
from mdlite.physics.centers import members
from mdlite.physics.jigs import spring
from mdlite.plan import Array, Map, for_each
from mdlite.pulling import PullGroup


class Load:
    """A spring or a constant force. It acts on the atoms' centre of mass, less that of a spring's other atoms."""

    def __init__(self, label: str, jig: Spring | ConstantForce, context: ForceContext) -> None:
        system, settings, state, self._forces = context.system, context.settings, context.state, context.forces
        self._is_spring = isinstance(jig, Spring)
        self.energy_name = "Springs" if self._is_spring else "Constant forces"
        ends = [jig.atoms, jig.other] if isinstance(jig, Spring) and jig.other is not None else [jig.atoms]
        self._image = images_in(state, system, settings) if isinstance(jig, Spring) and jig.nearest_image else None
        self._centers = [
            Center(f"{label}_end{number}", members(system, PullGroup(tuple(atoms))), state, self._image)
            for number, atoms in enumerate(ends)
        ]
        self.settings = Array(f"{label}_settings", 8)  # a point or a force; the stiffness; the length; a coarse place

    @staticmethod
    def setting_values(jig: Spring | ConstantForce) -> list[float]:
        if isinstance(jig, Spring):
            point = np.array(jig.point or (0, 0, 0))
            coarse = coarse_place(point[None])
            return [*(point - coarse), jig.stiffness, jig.length, *coarse]
        return [*jig.force, 0, 0, 0, 0, 0]

    def measure(self) -> list[Map]:
        return [each for center in self._centers for each in center.passes[0].maps]

    def clear(self) -> None:
        for center in self._centers:
            center.clear()

    def apply(self, sums: EnergySums | None) -> list[Map]:
        def add(sign: float, atom: Value, share: Value) -> None:
            self._forces.add(atom, self._energy_and_force()[1] * (sign * share))

        maps = [center.for_each("spring", partial(add, sign)) for sign, center in zip((1.0, -1.0), self._centers)]
        return [*maps, for_each("spring_energy", 1, partial(self._add_energy, sums))] if sums else maps

    def _add_energy(self, sums: EnergySums, _: Number) -> None:
        energy, force = self._energy_and_force()
        sums.add_energy(self.energy_name, energy)
        if len(self._centers) == 2:
            sums.add_virial([self._vector()], [force])

    def _energy_and_force(self) -> tuple[Number, Vector]:
        if self._is_spring:
            return spring(self._vector(), self.settings[3], self.settings[4])
        return -self._setting_vector(0).dot(self._vector()), self._setting_vector(0)

    def _vector(self) -> Vector:
        own, *other = self._centers
        if other:
            vector = other[0].to(own)
        else:
            vector = own.offset(self._setting_vector(0) if self._is_spring else Vector(), self._setting_vector(5))
        return self._image(vector) if self._image else vector

    def _setting_vector(self, first: int) -> Vector:
        return Vector(*(self.settings[first + axis] for axis in range(3)))
