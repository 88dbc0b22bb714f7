"""Two walls, at z = 0 and at the top of the box. The pair search and PME leave room beyond them."""

from collections.abc import Iterable

import numpy as np

from mdlite.backends.interface import VIRIAL_PAIRS
from mdlite.engine.diagnostics.diagnosis import LargestForce, describe_atom
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.interface import Force, ForceContext
from mdlite.formula import Number, Value, Vector, parameter
from mdlite.physics import walls
from mdlite.plan import Launch, Table, for_each
from mdlite.settings import Settings
from mdlite.system import System

ENERGY = "LJ (SR)"  # as GROMACS counts it


class Walls(Force):
    @staticmethod
    def acts_on(system: System, settings: Settings) -> bool:
        return settings.has_walls

    def __init__(self, context: ForceContext) -> None:
        system, settings = context.system, context.settings
        self._settings, self._state, self._forces = settings, context.state, context.forces
        if system.box[2, :2].any() or not system.box.any():
            raise settings.error("wall_type", "walls need a box whose third vector lies along z.")
        for name in set(settings.wall_atom_types) - system.wall_types.keys():
            raise settings.error("wall_atom_types", f"this system has no parameters for a wall of {name}. Give --top.")
        pairs = [(system.wall_types[name], system.atom_types) for name in settings.wall_atom_types]
        self._coefficients = np.array(  # (walls, 2, N)
            [
                walls.coefficients(settings.wall_type, density, system.c12[pair], system.c6[pair])
                for density, pair in zip(settings.wall_densities, pairs)
            ]
        )
        self._table = Table("wall_coefficients", self._coefficients.reshape(4, -1).T)
        for atom in np.flatnonzero(np.isnan(self._host_forces(system))).tolist():
            raise settings.error(
                "wall_linear_below",
                f"atom {atom + 1} ({describe_atom(system, atom)}) is beyond a wall, at z = "
                f"{system.positions[atom, 2]:.3f} nm. Move it between them, or set wall-r-linpot.",
            )

    def launches(self, sums: EnergySums | None) -> list[Launch]:
        def push(atom: Value) -> None:
            z, height = self._state.current.positions[atom].z, self._state.box().c.z
            energy, force, virial = self._of_both(z, height, self._table.line())
            self._forces.add(atom, Vector(z=force))
            if sums:
                sums.add_energy(ENERGY, energy)
                sums.add(VIRIAL_PAIRS.index((2, 2)), virial)

        return [for_each("walls", self._state.atoms, push)]

    def largest_forces(self, system: System, suspects: np.ndarray) -> Iterable[LargestForce]:
        sizes = np.nan_to_num(abs(self._host_forces(system)[suspects]), nan=np.inf)
        return [LargestForce(size, "wall", "a wall", (atom,)) for size, atom in zip(sizes.tolist(), suspects.tolist())]

    def describe(self, system: System) -> dict[str, str]:
        return {"Walls": f"{self._settings.wall_type}, of {' and '.join(self._settings.wall_atom_types)}"}

    def _of_both(self, z: Number, height: Number, coefficients: list[Number]) -> tuple[Number, Number, Number]:
        kind, linear_below = self._settings.wall_type, parameter(float(self._settings.wall_linear_below))
        lower = walls.wall(kind, z, linear_below, *coefficients[:2])
        upper = walls.wall(kind, height - z, linear_below, *coefficients[2:])
        return lower[0] + upper[0], lower[1] - upper[1], lower[2] + upper[2]

    def _host_forces(self, system: System) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self._of_both(system.positions[:, 2], system.box[2, 2], [*self._coefficients.reshape(4, -1)])[1]
