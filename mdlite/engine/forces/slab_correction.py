"""`ewald-geometry = 3dc`, which takes away the field of a slab's periodic images along z.

As in GROMACS 2022, it adds nothing to the virial.
"""

from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.interface import Force, ForceContext
from mdlite.engine.state import scaled_charges
from mdlite.formula import Number, Value, Vector, parameter
from mdlite.physics import pme
from mdlite.plan import Launch, Sums, for_each, once, together
from mdlite.settings import Settings
from mdlite.system import System


class SlabCorrection(Force):
    energy_names = ("Coul. recip.",)

    @staticmethod
    def acts_on(system: System, settings: Settings) -> bool:
        return settings.coulomb == "pme" and settings.ewald_geometry == "3dc" and bool(system.charges.any())

    def __init__(self, context: ForceContext) -> None:
        self._settings, self._state, self._forces = context.settings, context.state, context.forces
        self._net_charge = float(scaled_charges(context.system, context.settings).sum())
        self._moments = Sums("slab_moments", 2)  # of q z and q z^2
        self._measure = [once("clear_slab", self._moments.clear), for_each("dipole", self._state.atoms, self._add)]
        self._push = for_each("slab_correction", self._state.atoms, self._add_force)

    def launches(self, sums: EnergySums | None) -> list[Launch]:
        maps = [self._push]
        if sums and sums.with_energies:
            maps.append(for_each("slab_energy", 1, lambda _: self._add_energy(sums)))
        return [*self._measure, *together("slab_correction", maps)]

    def describe(self, system: System) -> dict[str, str]:
        return {"Slab": "the Ewald sum is corrected for the dipole along z"}

    def _height_and_charge(self, atom: Value) -> tuple[Number, Number]:
        """From the middle of the box, which keeps the sums small and changes no result."""
        position, charge = self._state.current.positions.load(atom)
        return position.z - self._state.box().c.z / 2, charge

    def _add(self, atom: Value) -> None:
        z, charge = self._height_and_charge(atom)
        self._moments.add(0, charge * z)
        self._moments.add(1, charge * z * z)

    def _volume(self) -> Number:
        return pme.mesh_box(self._state.box(), self._settings).volume()

    def _add_force(self, atom: Value) -> None:
        z, charge = self._height_and_charge(atom)
        field = pme.slab_field(z, parameter(self._net_charge), self._moments[0], self._volume())
        self._forces.add(atom, Vector(z=charge * field))

    def _add_energy(self, sums: EnergySums) -> None:
        moments = parameter(self._net_charge), self._moments[0], self._moments[1]
        sums.add_energy("Coul. recip.", pme.slab_energy(*moments, self._state.box().c.z, self._volume()))
