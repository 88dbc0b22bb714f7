"""The translation and rotation of the groups whose baths act on their internal motion alone."""

from collections.abc import Sequence

import numpy as np

from mdlite.engine.constraints.selection import Constraints
from mdlite.engine.integrators.energies import if_in
from mdlite.engine.state import State
from mdlite.formula import Number, Value, Vector, parameter
from mdlite.physics.rigid_motion import MOMENTS, RigidMotion, fit, moments
from mdlite.plan import Sums
from mdlite.settings import Bath, Settings
from mdlite.system import System

STRAIGHT = 1e-4  # nm: atoms this close to a line do not turn about it


class InternalMotion:
    def __init__(
        self,
        system: System,
        settings: Settings,
        state: State,
        constraints: Constraints,
        baths: Sequence[Bath],
        bath_of: np.ndarray,
    ) -> None:
        self._state, self._masses = state, dict[int, float]()  # of the internal baths, by their numbers
        self.rigid_freedom = np.zeros(len(baths))
        for number, bath in enumerate(baths):
            atoms = np.flatnonzero((bath_of == number) & (system.masses > 0))
            if not bath.internal:
                continue
            if settings.integrator != "md":
                raise settings.error("baths", "an internal bath scales velocities. Use the integrator md.")
            if not constraints.free[atoms].all():
                remedy = "Use an ordinary bath, since held atoms leave it no motion as a whole."
                raise settings.error(
                    "baths", f"the internal bath of {bath.name} has anchored or frozen atoms. {remedy}"
                )
            if len(atoms) < 2:
                raise settings.error("baths", f"{bath.name} has no internal motion. Give its bath two atoms or more.")
            straight = np.linalg.matrix_rank(system.positions[atoms] - system.positions[atoms[0]], tol=STRAIGHT) < 2
            self._masses[number], self.rigid_freedom[number] = float(system.masses[atoms].sum()), 6 - straight
        self._sums = {number: Sums(f"bath{number}_moments", MOMENTS) for number in self._masses}
        self._motions = state.declare("rigid_motions", 9 * len(baths), travels=True)  # zeros for an ordinary bath
        self._energy = state.declare("rigid_energy", 1)  # half a step before the positions

    def _motion(self, bath: Number) -> RigidMotion:
        return RigidMotion(*(Vector(*(self._motions[9 * bath + at + k] for k in range(3))) for at in (0, 3, 6)))

    # For the kernels that move atoms.

    def rigid_velocity(self, atom: Value, bath: Number) -> Vector:
        return self._motion(bath).velocity_at(self._state.offset(atom, Vector()))

    def measure(self, atom: Value, bath: Number, move: Vector, velocity: Vector) -> None:
        """Moments are taken about the last centre, which keeps their precision."""
        for number, sums in self._sums.items():
            mass = if_in(bath, number, self._state.mass(atom))
            position = self._state.offset(atom, self._motion(number).center) + move
            for slot, moment in enumerate(moments(mass, position, velocity)):
                sums.add(slot, moment)

    # For the single item that ends a step.

    def _fits(self) -> dict[int, tuple[RigidMotion, Number]]:
        return {
            number: fit(parameter(mass), [self._sums[number][slot] for slot in range(MOMENTS)])
            for number, mass in self._masses.items()
        }

    def energies(self) -> dict[int, Number]:
        """Of each internal bath's rigid motion, half a step after the step that is ending."""
        return {number: energy for number, (_, energy) in self._fits().items()}

    def mean_energy(self) -> Value:
        """Of all rigid motions at the step that is ending: the mean of its two half steps."""
        return (self._energy[0] + sum(self.energies().values())) / 2

    def update(self) -> dict[int, Number]:
        """Take the measured sums. Returns the kinetic energy of each internal bath's rigid motion."""
        energies = {}
        for number, (motion, energy) in self._fits().items():
            center, energies[number] = self._motion(number).center + motion.center, energy
            for slot, value in enumerate([*center, *motion.velocity, *motion.spin]):
                self._motions[9 * number + slot] = value
            self._sums[number].clear()
        self._energy[0] = sum(energies.values())
        return energies
