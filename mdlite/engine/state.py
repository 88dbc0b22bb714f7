"""The buffers that a run's future depends on, and their way to and from the host."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from mdlite.backends.interface import Configuration, Executor
from mdlite.engine.lambda_buffers import LambdaBuffers
from mdlite.formula import Number, Value, Vector, select
from mdlite.physics.box import Box, blocks_of, wrapped
from mdlite.physics.constants import COULOMB
from mdlite.physics.end_states import at_step
from mdlite.physics.precise import Precise
from mdlite.physics.random import Stream
from mdlite.plan import Array, Buffer, Map, Rows, for_each, once
from mdlite.settings import Settings
from mdlite.system import System

LONGEST_UNROLLED = 32  # numbers in a variable that a single item copies

Snapshot = dict[str, np.ndarray]  # of a State, by the buffers' names; rows are (count, 3)


def scaled_charges(system: System, settings: Settings) -> np.ndarray:
    """Charges as the device holds them: their product is an energy times a distance."""
    return (system.charges * math.sqrt(COULOMB / settings.epsilon_r)).astype(np.float32).astype(np.float64)


def main_loop_has_perturbed_charges(system: System, settings: Settings) -> bool:
    """It can if their Coulomb's law has no soft core, and they keep their values. Otherwise it has 0 for them."""
    options, b = settings.free_energy, system.state_b
    if not (options and b and (b.charges.any() or system.charges[b.atoms].any())):
        return True
    return not (options.softens_coulomb or (options.delta_lambda and (b.charges != system.charges[b.atoms]).any()))


def load_box(rows: Rows) -> Box:
    return Box.from_rows(rows[0], rows[1], rows[2])


def copy_box(source: Rows, target: Rows) -> None:
    for row in range(3):
        target.store(row, source[row])


def snapshot_of(positions: np.ndarray, box: np.ndarray, velocities: np.ndarray | None = None) -> Snapshot:
    """Wrapping in FP64 keeps the precision of far-off atoms."""
    inside, images = wrapped(positions, box)
    rounded = inside.astype(np.float32)
    snapshot = {"current_positions": rounded, "remainders": inside - rounded, "images": images, "current_box": box}
    snapshot["origin"] = np.zeros((1, 3))  # the next search moves it, and the remainders keep the precision till then
    return snapshot if velocities is None else snapshot | {"velocities": velocities}


def coarse_place(points: np.ndarray) -> np.ndarray:
    """Near these (count, 3), and exact as floats. Taking it off on the host keeps a far-off point's precision."""
    return np.rint(np.median(points, axis=0))


def clock_at(step: int, seed: int) -> Snapshot:
    return {"clock": np.array([step, seed % 2**64], "<u8").view("<i4")}


class State:
    """The fourth numbers of its rows are parameters, kept there for speed. No snapshot holds them."""

    lambdas: LambdaBuffers  # only with free energy, whose force sets it

    def __init__(self, atoms: int) -> None:
        self.atoms = atoms
        self.current, self.searched, self.pruned = (
            Configuration(Rows(f"{name}_positions", atoms), Rows(f"{name}_box", 3))
            for name in ("current", "searched", "pruned")
        )
        self.remainders = Rows("remainders", atoms)  # what rounding took off the positions; the mass
        self.velocities = Rows("velocities", atoms)  # half a step behind the positions; the inverse mass
        self.images = Rows("images", atoms)  # box vectors that wrapping took off the positions
        self.origin = Rows("origin", 1)  # whole nm, that all positions here are measured from
        self.clock = Array("clock", 4, np.int32)  # the step, then the seed: low word, high word
        self.variables: dict[str, Array] = {}
        self.travelling: list[Buffer] = [*self.current, self.remainders, self.velocities, self.images, self.origin]
        self.thermal = [self.velocities.name]

    def declare(self, name: str, size: int, travels: bool = False, thermal: bool = False) -> Array:
        """Floats that a part of the plan keeps from step to step. They start as zeros, or as the array's `initial`.

        Checkpoints store them under this name, so it must never change; one that lacks it leaves them as they start.
        What `travels` goes with the atoms when two replicas exchange them, and is scaled like velocities if `thermal`.
        """
        assert name not in self.variables
        self.variables[name] = array = Array(name, size)
        self.travelling += [array] if travels else []
        self.thermal += [name] if thermal else []
        return array

    def rows(self) -> list[Rows]:
        return [*self._per_atom(), *self._boxes(), self.origin]

    def _arrays(self) -> list[Array]:
        return [self.clock, *self.variables.values()]

    def __iter__(self) -> Iterator[Buffer]:
        return iter((*self.rows(), *self._arrays()))

    def _per_atom(self) -> list[Rows]:
        configurations = self.current, self.searched, self.pruned
        return [*(each.positions for each in configurations), self.remainders, self.velocities, self.images]

    def _boxes(self) -> list[Rows]:
        return [self.current.box, self.searched.box, self.pruned.box]

    def new_copy(self, with_lists: bool) -> "State":
        """Buffers of the same shapes. Its clock shows no step until something is copied to it.

        Unless it is made `with_lists`, it has this one's `searched` and `pruned` in place of its own.
        """
        copy = State(self.atoms)
        if not with_lists:
            copy.searched, copy.pruned = self.searched, self.pruned
        copy.variables = {name: Array(name, array.shape[0]) for name, array in self.variables.items()}
        copy.clock.initial = np.full(4, -1, np.int32)
        copy.current.box.watch()
        return copy

    def copy_to(self, target: "State") -> list[Map]:
        def copy_atom(atom: Value) -> None:
            for ours, theirs in zip(self._per_atom(), target._per_atom()):
                if theirs is not ours:
                    theirs.store(atom, *ours.load(atom))

        def copy_rest() -> None:
            for our_box, their_box in zip(self._boxes(), target._boxes()):
                copy_box(our_box, their_box)
            target.origin.store(0, self.origin[0])
            for ours, theirs in arrays:
                for index in range(ours.shape[0] if ours.shape[0] <= LONGEST_UNROLLED else 0):
                    theirs[index] = ours[index]

        def copy_long(ours: Array, theirs: Array) -> Map:
            return for_each("copy_variable", ours.shape[0], lambda index: theirs.__setitem__(index, ours[index]))

        arrays = list(zip(self._arrays(), target._arrays()))
        long = [copy_long(ours, theirs) for ours, theirs in arrays if ours.shape[0] > LONGEST_UNROLLED]
        return [for_each("copy_atoms", self.atoms, copy_atom), once("copy_rest", copy_rest), *long]

    def keep_lists_of(self, earlier: "State", unless: Array) -> list[Map]:
        """Take back all that a search and a pruning have changed since the State was `earlier`."""

        def keep(pairs: Iterable[tuple[Rows, Rows]], row: Number) -> None:
            for ours, theirs in pairs:
                (new, new_fourth), (old, old_fourth) = ours.load(row), theirs.load(row)
                *vector, fourth = (select(unless[0] > 0, *both) for both in zip((*new, new_fourth), (*old, old_fourth)))
                ours.store(row, Vector(*vector), fourth)

        return [
            for_each("keep_atoms", self.atoms, lambda atom: keep(zip(self._per_atom(), earlier._per_atom()), atom)),
            for_each("keep_boxes", 3, lambda row: keep(zip(self._boxes(), earlier._boxes()), row)),
            for_each("keep_origin", 1, lambda row: keep([(self.origin, earlier.origin)], row)),
        ]

    # For traced kernels.

    def step(self) -> tuple[Value, Value]:
        """Its low and high words."""
        return self.clock[0], self.clock[1]

    def advance_clock(self) -> tuple[Value, Value]:
        """For a single item. Returns the next step."""
        low = self.clock[0] + 1
        self.clock[0], self.clock[1] = step = low, self.clock[1] + select(low.equals(0), 1, 0)
        return step

    def random(self, user: Number, step: Sequence[Value] | None = None) -> Stream:
        """The stream of the current step, unless another is given."""
        return Stream((self.clock[2], self.clock[3]), step or self.step(), user)

    def box(self) -> Box:
        return load_box(self.current.box)

    def position(self, atom: Value) -> Precise:
        return Precise(self.current.positions[atom], self.remainders[atom])

    def offset(self, atom: Value, point: Vector, coarse: Vector = Vector()) -> Vector:  # noqa: B008
        """From `coarse + point` to the position that is continuous in time. Precise when they are close."""
        periods = (vector * count for vector, count in zip(self.box(), self.images[atom]))
        shift = sum(periods, self.origin[0] - coarse) - point
        return shift + self.current.positions[atom] + self.remainders[atom]

    def mass(self, atom: Value) -> Value:
        return self.remainders.load(atom)[1]

    def inverse_mass(self, atom: Value) -> Value:
        return self.velocities.load(atom)[1]

    def set_position(self, atom: Value, position: Precise) -> None:
        self.current.positions.store(atom, position.rounded, self.current.positions.load(atom)[1])
        self.remainders.store(atom, position.remainder, self.mass(atom))

    def set_mass(self, atom: Value, mass: Number) -> None:
        self.remainders.store(atom, self.remainders[atom], mass)
        self.velocities.store(atom, self.velocities[atom], 1 / mass)

    def set_velocity(self, atom: Value, velocity: Vector) -> None:
        self.velocities.store(atom, velocity, self.inverse_mass(atom))

    # For the host.

    def read(self, executor: Executor, buffers: Iterable[Buffer] | None = None) -> Snapshot:
        read = ((buffer, executor.read(buffer)) for buffer in buffers or self)
        return {buffer.name: data[:, :3] if isinstance(buffer, Rows) else data for buffer, data in read}

    def write(self, executor: Executor, snapshot: Snapshot, system: System, settings: Settings) -> None:
        """The buffers that `snapshot` has, with the charges and masses of `system`."""
        own = at_step(system, settings, settings.first_step)
        charges, masses = scaled_charges(own, settings), own.masses
        if system.state_b and not main_loop_has_perturbed_charges(system, settings):
            charges[system.state_b.atoms] = 0
        fourths = {each.positions: charges for each in (self.current, self.searched, self.pruned)}
        fourths |= {self.remainders: masses, self.velocities: (masses > 0) / np.where(masses > 0, masses, 1)}
        for rows in self.rows():
            if rows.name in snapshot:
                data = np.empty(rows.shape, np.float32)
                data[:, :3], data[:, 3] = snapshot[rows.name], fourths.get(rows, 0.0)
                executor.write(rows, data)
        for array in self._arrays():
            if array.name in snapshot and snapshot[array.name].shape == array.shape:
                executor.write(array, snapshot[array.name])

    def read_step(self, executor: Executor) -> int:
        return int(executor.read(self.clock).view("<u8")[0])

    def read_box(self, executor: Executor) -> np.ndarray:
        return _vectors(executor, self.current.box)

    def read_positions(self, executor: Executor) -> np.ndarray:
        """Continuous in time: wrapping is undone."""
        positions, images = _vectors(executor, self.current.positions), executor.view(self.images)[:, :3]
        positions += executor.view(self.remainders)[:, :3]
        box = self.read_box(executor)
        for block in blocks_of(self.atoms):
            positions[block] += images[block] @ box
        positions += _vectors(executor, self.origin)
        return positions

    def read_velocities(self, executor: Executor) -> np.ndarray:
        return _vectors(executor, self.velocities)


def _vectors(executor: Executor, rows: Rows) -> np.ndarray:
    return executor.view(rows)[:, :3].astype(np.float64)
