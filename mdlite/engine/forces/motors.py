"""Motors on the device: measure one coordinate of a group, apply a force or a torque, and sum travel and work."""

from abc import ABC, abstractmethod
from functools import reduce
from typing import NamedTuple

import numpy as np

from mdlite.backends.interface import Executor
from mdlite.engine.diagnostics.jig_checks import center_of_mass
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.interface import ForceContext
from mdlite.engine.state import coarse_place
from mdlite.formula import Number, Value, Vector, atan2, parameter, select
from mdlite.jigs import LinearMotor, Motor, RotaryMotor
from mdlite.physics.jigs import RESPONSE_STEPS, angle_gradient, servo, turn_between, turning_rate
from mdlite.physics.precise import Precise
from mdlite.plan import Array, Map, Sums, Table, for_each
from mdlite.system import System

SHORTEST_ARM = 1e-3  # nm: the least radius of gyration that a rotary motor can grip
LOOSEST = 0.75  # the share of its starting inertia that a motor may lose; a ring loses it by tilting 90 degrees

# Slots of a motor's progress, as of the last step. The travel and the work are Precise, and start at 0.
TRAVEL, WORK, LOAD, _LEAD, _PHASE, _LOOSENESS = 0, 2, 4, 5, 6, 7
PROGRESS_SLOTS = 8


class Reading(NamedTuple):
    """A motor's coordinate and its rates of change, in rad or nm."""

    advance: list[Number]  # since the last step, as terms of a sum
    speed: Number  # half a step ago
    acceleration: Number  # over this step, were there no load
    inertia: Number
    phase: Number = 0.0  # the angle within its turn


class Drive(ABC):
    """One motor. In `static` use no time passes, so a set load is a potential, and a set speed holds it still."""

    energy_name = "Motors"
    _inertia: float  # at the start: u nm^2, or u

    def __init__(self, label: str, motor: Motor, context: ForceContext) -> None:
        system, state = context.system, context.state
        self._state, self._forces = state, context.forces
        self._time_step, self._count = float(context.settings.time_step), len(motor.atoms)
        self._atoms = Table(f"{label}_atoms", motor.atoms[:, None])
        self._coarse = coarse_place(system.positions[motor.atoms])
        self._lines = Table(f"{label}_lines", self._describe(motor, system))
        self.moments = Sums(f"{label}_sums", 6)
        self.settings = Array(f"{label}_settings", 3)  # 1 if the speed is set; the speed; the load
        self.continues = state.declare(f"{label}_continues", 1)  # 1 if a step, not the host, led to the positions
        self.progress = state.declare(f"{label}_progress", PROGRESS_SLOTS).watch()
        self.record = Array(f"{label}_record", PROGRESS_SLOTS).watch()

    @staticmethod
    def setting_values(motor: Motor) -> list[float]:
        return [motor.speed is not None, motor.speed or 0, getattr(motor, motor.load_field) or 0]

    @abstractmethod
    def _describe(self, motor: Motor, system: System) -> np.ndarray:
        """A line of constants for each atom."""

    @abstractmethod
    def _shares(self, atom: Value) -> list[Number]:
        """An atom's part of the sums."""

    @abstractmethod
    def _reading(self) -> Reading: ...

    @abstractmethod
    def _gradient(self, atom: Value) -> Vector:
        """The coordinate's gradient with respect to an atom's position."""

    def measure(self) -> list[Map]:
        def add(_: Number) -> None:
            for slot, share in enumerate(self._shares(*self._atoms.line())):
                self.moments.add(slot, share)

        return [for_each("measure_motor", self._count, add)]

    def clear(self) -> None:
        self.moments.clear()

    def apply(self, sums: EnergySums | None, static: bool) -> list[Map]:
        def add(_: Number) -> None:
            (atom,) = self._atoms.line()
            self._forces.add(atom, self._gradient(atom) * (self._potential()[1] if static else self._control()[0]))

        maps = [for_each("drive", self._count, add)]
        if static and sums:
            maps.append(for_each("motor_energy", 1, lambda _: sums.add_energy(self.energy_name, self._potential()[0])))
        return maps

    def write_progress(self, target: Array) -> None:
        """For a single item: write the progress up to the current positions."""
        reading, (load, lead), last = self._reading(), self._control(), self.progress
        work = (last[LOAD] + load) / 2 * sum(reading.advance) * self.continues[0]
        target[TRAVEL], target[TRAVEL + 1] = reduce(Precise.plus, reading.advance, self._precise(TRAVEL))
        target[WORK], target[WORK + 1] = self._precise(WORK).plus(work)
        target[LOAD], target[_LEAD], target[_PHASE] = load, lead, reading.phase
        target[_LOOSENESS] = 1 - reading.inertia * parameter(1 / self._inertia)

    def has_lost_grip(self, executor: Executor) -> bool:
        return bool(executor.read(self.progress)[_LOOSENESS] > LOOSEST)

    def _control(self) -> tuple[Number, Number]:
        """The load, and how far the coordinate is due to advance by the next step."""
        reading, at_set_speed, speed = self._reading(), self.settings[0] > 0, self.settings[1]
        lag = (self.progress[_LEAD] - sum(reading.advance)) * self.continues[0]
        lead = select(at_set_speed, lag + speed * parameter(self._time_step), sum(reading.advance) * self.continues[0])
        response_time = parameter(RESPONSE_STEPS * self._time_step)
        holding = servo(lag, speed - reading.speed, reading.acceleration, response_time) * reading.inertia
        return select(at_set_speed, holding, self.settings[2]), lead

    def _potential(self) -> tuple[Number, Number]:
        """The energy and the load in static use."""
        reading = self._reading()
        travel = self.progress[TRAVEL] + sum(reading.advance)
        stiffness = self.settings[0] * parameter(self._inertia / (RESPONSE_STEPS * self._time_step) ** 2)
        return (stiffness * travel / 2 - self.settings[2]) * travel, self.settings[2] - stiffness * travel

    def _precise(self, slot: int) -> Precise:
        return Precise(self.progress[slot], self.progress[slot + 1])


class LinearDrive(Drive):
    """The coordinate is the centre of mass's displacement along the direction."""

    def _describe(self, motor: Motor, system: System) -> np.ndarray:
        assert isinstance(motor, LinearMotor)
        self._direction, self._inertia = _unit(motor.direction), float(system.masses[motor.atoms].sum())
        return system.positions[motor.atoms] - self._coarse

    def _shares(self, atom: Value) -> list[Number]:
        state, direction, travel = self._state, _parameters(self._direction), self._precise(TRAVEL)
        # Taking the travel off first keeps the precision, however far the atoms have gone.
        displacement = state.offset(atom, direction * travel.rounded, _parameters(self._coarse))
        displacement -= Vector(*self._lines.line())
        advance, speed = direction.dot(displacement) - travel.remainder, direction.dot(state.velocities[atom])
        return [state.mass(atom) * advance, state.mass(atom) * speed, direction.dot(self._forces.peek(atom))]

    def _reading(self) -> Reading:
        advance, speed, acceleration = (self.moments[slot] * parameter(1 / self._inertia) for slot in range(3))
        return Reading([advance], speed, acceleration, parameter(self._inertia))

    def _gradient(self, atom: Value) -> Vector:
        return _parameters(self._direction / self._inertia) * self._state.mass(atom)


class RotaryDrive(Drive):
    """The coordinate is the turn of the starting shape that fits best: atan2(sum m t.x, sum m r.x).

    r is an atom's starting arm from the axis, and t = axis x r. About the centre of mass, sum m r = 0, so the
    angle does not depend on where the group is, and the load is a pure couple.
    """

    def _describe(self, motor: Motor, system: System) -> np.ndarray:
        assert isinstance(motor, RotaryMotor)
        axis, masses = _unit(motor.axis), system.masses[motor.atoms]
        self._center = np.array(motor.center or center_of_mass(system, motor.atoms))
        tangents = np.cross(axis, system.positions[motor.atoms] - self._center)
        self._inertia = float(masses @ (tangents**2).sum(axis=1))
        if self._inertia < masses.sum() * SHORTEST_ARM**2:
            raise motor.error("its atoms lie on its axis, so it cannot turn them. Select others, or give a center.")
        return np.hstack([np.cross(tangents, axis), tangents])

    def _arm_and_tangent(self) -> tuple[Vector, Vector]:
        line = self._lines.line()
        return Vector(*line[:3]), Vector(*line[3:])

    def _shares(self, atom: Value) -> list[Number]:
        state, mass = self._state, self._state.mass(atom)
        arm = state.offset(atom, _parameters(self._center - self._coarse), _parameters(self._coarse))
        vectors = arm * mass, state.velocities[atom] * mass
        return [each.dot(vector) for vector in (*vectors, self._forces.peek(atom)) for each in self._arm_and_tangent()]

    def _reading(self) -> Reading:
        cosine, sine, *changes = (self.moments[slot] for slot in range(6))
        # Taken from whole steps, the acceleration includes the Coriolis force of a part that breathes.
        time_step = parameter(self._time_step)
        cosine_rate, sine_rate = (rate + change * time_step for rate, change in zip(changes[:2], changes[2:]))
        speed = turning_rate(cosine, sine, changes[0], changes[1], -time_step)
        acceleration = (turning_rate(cosine, sine, cosine_rate, sine_rate, time_step) - speed) / time_step
        phase, inertia = atan2(sine, cosine), (cosine * cosine + sine * sine) * parameter(1 / self._inertia)
        return Reading(turn_between(self.progress[_PHASE], phase), speed, acceleration, inertia, phase)

    def _gradient(self, atom: Value) -> Vector:
        return angle_gradient(self.moments[0], self.moments[1], *self._arm_and_tangent()) * self._state.mass(atom)


def _unit(vector: tuple[float, ...]) -> np.ndarray:
    return np.divide(vector, np.linalg.norm(vector))


def _parameters(vector: np.ndarray) -> Vector:
    return Vector(*map(parameter, vector.tolist()))
