"""LINCS for large sets of coupled constraints: a launch for each sweep, in which each constraint is an item."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from mdlite.engine.constraints.clusters import Solution, lone_atoms
from mdlite.engine.constraints.convergence import choose_iteration
from mdlite.engine.state import State
from mdlite.formula import Number, Value, Vector
from mdlite.physics import lincs
from mdlite.physics.end_states import mass_changes
from mdlite.plan import Array, Launch, Rows, Table, for_each
from mdlite.settings import Settings
from mdlite.system import Interactions, System


class _Incidence:
    """For one atom of each item: the constraints that it is an end of, padded with a sign of 0."""

    def __init__(
        self, name: str, pairs: np.ndarray, atoms: np.ndarray, mobilities: np.ndarray, state: State | None
    ) -> None:
        """With a `state`, the masses are perturbed, and its inverse masses multiply `mobilities`."""
        self._state, self._atoms = state, Table(f"{name}_atoms", atoms[:, None])
        ends, counts = np.argsort(pairs.ravel(), kind="stable"), np.bincount(pairs.ravel())
        firsts, slots = (np.cumsum(counts) - counts)[atoms, None], np.arange(counts[atoms].max())
        real = slots < counts[atoms, None]
        constraints, is_end = np.divmod(ends[firsts + slots * real], 2)
        self._constraints = Table(f"{name}_constraints", constraints)
        self._signs = Table(f"{name}_signs", (2.0 * is_end - 1) * real)
        self._mobility = Table(f"{name}_mobility", mobilities[atoms])

    def mobility(self) -> Vector:
        return Vector(*self._mobility.line()) * (self._state.inverse_mass(*self._atoms.line()) if self._state else 1.0)

    def gather(self, rows: Rows | Array) -> list[Number]:
        return [rows[constraint] for constraint in self._constraints.line()]

    def correction(self, impulses: Rows) -> Vector:
        signed = (impulse * sign for impulse, sign in zip(self.gather(impulses), self._signs.line()))
        return sum(signed, Vector()).times(self.mobility())

    def halves(self, impulses: Rows) -> list[Vector]:
        """This atom's share of each impulse, for the virial."""
        return [impulse * (abs(sign) / 2) for impulse, sign in zip(self.gather(impulses), self._signs.line())]


class CoupledConstraints:
    def __init__(self, bonds: Interactions, free: np.ndarray, system: System, settings: Settings, state: State) -> None:
        """`bonds` and `free` are as in `Constraints`."""
        changes = mass_changes(system, settings)
        ends = [system.masses, system.masses + changes] if changes.any() else [system.masses]
        mobilities = [free / np.maximum(masses, 1e-30)[:, None] for masses in ends]  # along each axis
        pairs, atoms = bonds.atoms, np.unique(bonds.atoms)
        self._state, self._count = state, len(pairs)
        iterations = (choose_iteration(pairs, each, system, settings) for each in mobilities)
        self._sweeps, self._relaxation, self._momentum = max(iterations)
        self.atoms = lone_atoms("coupled", atoms)
        self._pairs, self._lengths = Table("coupled_pairs", pairs), Table("coupled_lengths", bonds.parameters)
        self._stretches = Array.of("stretches", bonds.parameters[:, 1]) if bonds.parameters[:, 1:].any() else None
        mobility, with_masses = (free * 1.0, state) if changes.any() else (mobilities[0], None)
        self._own, self._start, self._end = (
            _Incidence(f"coupled_{name}", pairs, each, mobility, with_masses)
            for name, each in (("atom", atoms), ("start", pairs[:, 0]), ("end", pairs[:, 1]))
        )
        self._old = Rows("coupled_old_bonds", len(pairs))  # and their inverse lengths
        self._moved = Rows("coupled_moved_bonds", len(pairs))  # without corrections; and the reduced masses
        self._impulses = [Rows(f"coupled_impulses_{turn}", len(pairs)) for turn in range(2)]  # written in turns

    def solve(self, moves: Rows, check: Callable[[Sequence[Value]], None]) -> list[Launch]:
        """`moves` holds the move of each atom. `check` learns whether a constraint is broken."""
        first = for_each("lincs_first_sweep", self._count, partial(self._first_sweep, moves))
        middle = [for_each("lincs_sweep", self._count, partial(self._sweep, turn, None)) for turn in range(2)]
        last = for_each("lincs_last_sweep", self._count, partial(self._sweep, (self._sweeps - 1) % 2, check))
        return [first, *(middle[sweep % 2] for sweep in range(1, self._sweeps - 1)), last]

    def solution(self) -> Solution:
        """For the atom of `atoms` that is being traced."""
        impulses = self._impulses[(self._sweeps - 1) % 2]
        solution = Solution([self._own.correction(impulses)], self._own.gather(self._old), self._own.halves(impulses))
        return solution._replace(stretches=self._own.gather(self._stretches)) if self._stretches else solution

    def _length(self) -> Number:
        line = self._lengths.line()
        return self._state.lambdas.constrained(*line) if self._stretches else line[0]

    def _first_sweep(self, moves: Rows, constraint: Value) -> None:
        state, (start, end), length = self._state, self._pairs.line(), self._length()
        old = state.box().separation(state.position(start), state.position(end))
        moved, inverse_length = old + (moves[end] - moves[start]), 1 / old.length()
        mass = lincs.reduced_mass(old * inverse_length, self._start.mobility() + self._end.mobility())
        self._old.store(constraint, old, inverse_length)
        self._moved.store(constraint, moved, mass)
        impulse = lincs.impulse(old * inverse_length, moved, length, mass)
        self._impulses[0].store(constraint, impulse * self._relaxation)
        if self._momentum:  # the impulse before this one
            self._impulses[1].store(constraint, Vector())

    def _sweep(self, turn: int, check: Callable[[Sequence[Value]], None] | None, constraint: Value) -> None:
        (old, inverse_length), (moved, mass) = self._old.load(constraint), self._moved.load(constraint)
        impulses, length = self._impulses[1 - turn], self._length()
        bond = moved + (self._end.correction(impulses) - self._start.correction(impulses))
        change = lincs.impulse(old * inverse_length, bond, length, mass)
        if self._momentum:
            last_change = impulses[constraint] - self._impulses[turn][constraint]
            change = change * self._relaxation + last_change * self._momentum
        self._impulses[turn].store(constraint, impulses[constraint] + change)
        if check:
            check([lincs.is_broken(bond, length)])
