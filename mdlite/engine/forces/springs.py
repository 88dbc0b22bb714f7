"""Springs and constant forces on the device: potentials of centres of mass."""

from functools import partial

import numpy as np

from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.state import State, coarse_place
from mdlite.formula import Number, Vector
from mdlite.jigs import ConstantForce, Spring
from mdlite.physics.jigs import spring
from mdlite.plan import Accumulator, Array, Map, Sums, Table, for_each
from mdlite.system import System

SUM_SCALE = 1024.0  # keeps small shares above the resolution of a GPU's fixed-point sums


class Pull:
    """Its vector is the atoms' centre of mass, less that of a spring's other atoms."""

    def __init__(
        self, label: str, jig: Spring | ConstantForce, system: System, state: State, forces: Accumulator
    ) -> None:
        self._state, self._forces, self._is_spring = state, forces, isinstance(jig, Spring)
        self.energy_name = "Springs" if self._is_spring else "Constant forces"
        ends = [jig.atoms, jig.other] if isinstance(jig, Spring) and jig.other is not None else [jig.atoms]
        shares = [sign * system.masses[end] / system.masses[end].sum() for sign, end in zip((1, -1), ends)]
        self._count, self._is_internal = sum(map(len, ends)), len(ends) == 2
        self._atoms = Table(f"{label}_atoms", np.concatenate(ends)[:, None])
        self._shares = Table(f"{label}_shares", np.concatenate(shares)[:, None])
        self.moments = Sums(f"{label}_sums", 3)
        self.settings = Array(f"{label}_settings", 8)  # a point or a force; the stiffness; the length; a coarse place

    @staticmethod
    def setting_values(jig: Spring | ConstantForce) -> list[float]:
        if isinstance(jig, Spring):
            point = np.array(jig.point or (0, 0, 0))
            coarse = coarse_place(point[None])
            return [*(point - coarse), jig.stiffness, jig.length, *coarse]
        return [*jig.force, 0, 0, 0, 0, 0]

    def measure(self) -> Map:
        def add(_: Number) -> None:
            (atom,), (share,) = self._atoms.line(), self._shares.line()
            origin = self._setting_vector() if self._is_spring else Vector()
            coarse = Vector(*(self.settings[slot] for slot in (5, 6, 7)))
            for slot, component in enumerate(self._state.offset(atom, origin, coarse) * (share * SUM_SCALE)):
                self.moments.add(slot, component)

        return for_each("measure_pull", self._count, add)

    def apply(self, sums: EnergySums | None) -> list[Map]:
        def add(_: Number) -> None:
            (atom,), (share,) = self._atoms.line(), self._shares.line()
            self._forces.add(atom, self._energy_and_force()[1] * share)

        maps = [for_each("pull", self._count, add)]
        return [*maps, for_each("pull_energy", 1, partial(self._add_energy, sums))] if sums else maps

    def _add_energy(self, sums: EnergySums, _: Number) -> None:
        energy, force = self._energy_and_force()
        sums.add_energy(self.energy_name, energy)
        if self._is_internal:
            sums.add_virial([self._vector()], [force])

    def _energy_and_force(self) -> tuple[Number, Vector]:
        if self._is_spring:
            return spring(self._vector(), self.settings[3], self.settings[4])
        return -self._setting_vector().dot(self._vector()), self._setting_vector()

    def _vector(self) -> Vector:
        return Vector(*(self.moments[slot] for slot in range(3))) / SUM_SCALE

    def _setting_vector(self) -> Vector:
        return Vector(*(self.settings[slot] for slot in range(3)))
