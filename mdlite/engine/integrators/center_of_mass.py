"""The removal of centre-of-mass motion: the translation, and perhaps the rotation, of each of some groups."""

from collections.abc import Sequence

import numpy as np

from mdlite.engine.constraints.selection import Constraints, group_atoms
from mdlite.engine.integrators.energies import if_in
from mdlite.engine.integrators.update import Atom
from mdlite.engine.state import State
from mdlite.formula import Number, Vector, parameter
from mdlite.physics.end_states import mass_changes
from mdlite.physics.rigid_motion import MOMENTS, RigidMotion, fit, moments
from mdlite.plan import Array, Sums
from mdlite.settings import Settings
from mdlite.system import System

MOST_SUMS = 120


def _load(array: Array, row: Number) -> Vector:
    return Vector(*(array[3 * row + axis] for axis in range(3)))


def _store(array: Array, row: int, vector: Vector) -> None:
    for axis, component in enumerate(vector):
        array[3 * row + axis] = component


class CenterOfMassMotion:
    """The motion that one step measures is pending until the next step's kick takes it off.

    Atoms in no group keep theirs. They have the number after the last group's, whose pending motion stays 0.
    """

    def __init__(self, system: System, settings: Settings, state: State, constraints: Constraints) -> None:
        self._state, self._masses, self._free = state, system.masses, constraints.free
        kept = system.jigs or any(bath.internal for bath in settings.baths) or not settings.drift_removal_interval
        groups = () if kept else settings.drift_removal_groups
        self._angular, self._count = not kept and settings.drift_removal_mode == "angular", len(groups) or 1
        self._slots = MOMENTS if self._angular else 3
        if self._count > (most := MOST_SUMS // self._slots):
            raise settings.error("drift_removal_groups", f"{self._count} groups are too many. Use {most} or fewer.")
        self.group_of = np.full(len(system), len(groups), np.min_scalar_type(len(groups)))
        for number, group in enumerate(groups):
            self.group_of[group_atoms(system, settings, "drift_removal_groups", group)] = number

        self._members = [self.group_of == number for number in range(self._count)]
        moving_mass = np.array([(system.masses * members) @ constraints.free for members in self._members])
        changes = mass_changes(system, settings)
        self._mass_changes = np.array([(changes * members) @ constraints.free for members in self._members])
        if settings.has_walls:  # they hold it along z
            moving_mass[:, 2] = 0
        self._inverse_mass = (moving_mass > 0) / np.maximum(moving_mass, 1e-30)  # of each group, along each axis
        self._removed_freedom = np.count_nonzero(self._inverse_mass, axis=1)
        if self._angular:
            self._removed_freedom += [self._rotations(settings, members) for members in self._members]
        freedom = constraints.degrees_of_freedom()
        self._freedom = np.array([freedom[members].sum() for members in self._members])
        self.interval = 0 if kept or freedom.sum() <= self._removed_freedom.sum() else settings.drift_removal_interval

        rows = max(self._count, int(self.group_of.max()) + 1)
        self._sums = Sums("momentum", self._slots * self._count)
        self._velocities = state.declare("center_of_mass_velocity", 3 * rows)
        if self._angular:
            self._spins = state.declare("center_of_mass_spin", 3 * rows)
            self._centers = state.declare("center_of_mass_position", 3 * rows, travels=True)  # when last measured
            centers = [np.average(system.positions[each], 0, system.masses[each]) for each in self._members]
            self._centers.initial = np.pad(np.ravel(centers), (0, 3 * (rows - self._count))).astype(np.float32)

    def _rotations(self, settings: Settings, members: np.ndarray) -> int:
        atoms = np.flatnonzero(members & (self._masses > 0))
        if len(atoms) < 2 or not self._free[atoms].all() or settings.has_walls:
            cause = "a group's rotation can be removed only if it has two atoms or more, and nothing holds them."
            raise settings.error("drift_removal_mode", f"{cause} Use other groups, or linear.")
        return min(len(atoms), 3)

    # For the host.

    def removed_share(self, bath_of: np.ndarray, baths: int) -> np.ndarray:
        """Of each bath's degrees of freedom. As in GROMACS, it loses each group's share by its count of those atoms."""
        if not self.interval:
            return np.zeros(baths)
        atoms = np.array([np.bincount(bath_of[members], minlength=baths) for members in self._members])
        shares = self._removed_freedom / np.maximum(self._freedom, np.maximum(self._removed_freedom, 1))
        return shares @ (atoms / np.maximum(np.bincount(bath_of, minlength=baths), 1))

    def removed_from(self, positions: np.ndarray, velocities: np.ndarray) -> np.ndarray:
        velocities = velocities.copy()
        for members, inverse_mass in zip(self._members, self._inverse_mass) if self.interval else ():
            masses, own, places = self._masses[members], velocities[members], Vector(*positions[members].T)
            if self._angular:
                motion, _ = fit(masses.sum(), np.sum(moments(masses, places, Vector(*own.T)), axis=1).tolist())
                velocities[members] -= np.transpose([*motion.velocity_at(places)]) * self._free[members]
            else:
                velocities[members] -= (masses[:, None] * own).sum(axis=0) * inverse_mass * self._free[members]
        return velocities

    # For the launches that move atoms.

    def pending(self, atom: Atom) -> Vector:
        if not self.interval:
            return Vector()
        group = atom.removal_group
        if not self._angular:
            return _load(self._velocities, group)
        motion = RigidMotion(Vector(), _load(self._velocities, group), _load(self._spins, group))
        return motion.velocity_at(self._state.offset(atom.number, _load(self._centers, group)))

    def measure(self, atoms: Sequence[Atom], moves: Sequence[Vector], velocities: Sequence[Vector]) -> None:
        for number in range(self._count) if self.interval else ():
            shares = [self._share(number, *each) for each in zip(atoms, moves, velocities)]
            for slot, terms in enumerate(zip(*shares)):
                self._sums.add(self._slots * number + slot, sum(terms))

    def _share(self, number: int, atom: Atom, move: Vector, velocity: Vector) -> list[Number]:
        """Moments are taken about the last centre, which keeps their precision."""
        mass = if_in(atom.removal_group, number, self._state.mass(atom.number))
        if not self._angular:
            return [*(velocity * mass)]
        return moments(mass, self._state.offset(atom.number, _load(self._centers, number)) + move, velocity)

    # For the single item that ends a step.

    def decide(self, due: bool) -> Number:
        """Returns the kinetic energy that will be removed."""
        if due and self.interval:
            return sum(map(self._decide_group, range(self._count)))
        for number in range(self._count):
            _store(self._velocities, number, Vector())
            if self._angular:
                _store(self._spins, number, Vector())
        return 0.0

    def _decide_group(self, number: int) -> Number:
        sums = [self._sums[self._slots * number + slot] for slot in range(self._slots)]
        changes = self._mass_changes[number]
        share = self._state.lambdas.current().mass if changes.any() else 0.0
        if not self._angular:
            inverse = [*map(parameter, self._inverse_mass[number])]
            if changes.any():
                inverse = [each / (1 + each * parameter(change) * share) for each, change in zip(inverse, changes)]
            velocity = Vector(*sums).times(Vector(*inverse))
            _store(self._velocities, number, velocity)
            return velocity.dot(Vector(*sums)) / 2
        motion, energy = fit(parameter(self._masses[self._members[number]].sum()) + parameter(changes[0]) * share, sums)
        _store(self._velocities, number, motion.velocity)
        _store(self._spins, number, motion.spin)
        _store(self._centers, number, _load(self._centers, number) + motion.center)
        return energy

    def clear(self) -> None:
        self._sums.clear()
