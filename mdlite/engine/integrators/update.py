"""Turn stages of motion, with constraints solved between them, into launches.

A constraint cluster runs through all stages in one launch. Atoms with coupled constraints take a launch for each
stage, with LINCS's sweeps in between.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mdlite.engine.constraints.clusters import Clusters, Solution, find_clusters
from mdlite.engine.constraints.coupled import CoupledConstraints
from mdlite.engine.constraints.selection import Constraints
from mdlite.engine.state import State
from mdlite.formula import Number, Value, Vector, parameter
from mdlite.plan import Launch, Map, Rows, Table, for_each, together
from mdlite.settings import Settings
from mdlite.system import System


class Atom(NamedTuple):
    """One of the item that is being traced."""

    number: Value
    bath: Number
    removal_group: Number  # whose centre-of-mass motion is removed
    free: Vector  # 1 along the axes that are not frozen, else 0


class Groups(NamedTuple):
    """The number of each atom's group, of each kind."""

    baths: np.ndarray
    removal: np.ndarray


class Proposal(NamedTuple):
    """What a stage hands to the constraints and to the next stage."""

    move: Vector  # nm
    velocity: Vector = Vector()  # nm/ps
    note: Number = 0.0  # any other number that the next stage needs


# The first stage gets no proposals and an empty solution, and the last one proposes nothing.
Stage = Callable[[Sequence[Atom], Sequence[Proposal], Solution], Sequence[Proposal] | None]
Check = Callable[[Sequence[Value]], None]  # is told whether each of some constraints is broken


class _Kind:
    """One kind of constraint cluster on the device."""

    def __init__(self, clusters: Clusters, groups: Groups, free: np.ndarray) -> None:
        name, atoms = clusters.name, clusters.atoms
        self._name, self._count, self._solve, self._cost = name, len(atoms), clusters.solve, clusters.cost
        # If each item is the atom of its own number, a backend can load their rows in whole vectors.
        in_order = atoms.shape[1] == 1 and np.array_equal(atoms[:, 0], np.arange(len(atoms)))
        self._atoms = None if in_order else Table(name, atoms)
        self._parameters: Callable[[], Sequence[Number]] = Table(f"{name}_parameters", clusters.parameters).line
        if name == "waters" and not np.ptp(clusters.parameters, axis=0).any():  # all alike, as is usual
            alike = clusters.parameters[0].tolist()
            self._parameters = lambda: [*map(parameter, alike)]
        self._stretches = None if clusters.stretches is None else Table(f"{name}_stretches", clusters.stretches)
        self._groups = [
            Table(f"{name}_{kind}", numbers[atoms]) if numbers.any() else None
            for kind, numbers in zip(groups._fields, groups)
        ]
        self._free = None if free[atoms].all() else Table(f"{name}_free", free[atoms].reshape(len(atoms), -1) * 1.0)

    def atoms(self) -> list[Atom]:
        indices = self._atoms.line() if self._atoms else [self._item]
        baths, removal = (table.line() if table else [0] * len(indices) for table in self._groups)
        free: Sequence[Number] = self._free.line() if self._free else [1.0] * 3 * len(indices)
        return [Atom(index, baths[k], removal[k], Vector(*free[3 * k : 3 * k + 3])) for k, index in enumerate(indices)]

    def solve(self, state: State, moves: Sequence[Vector]) -> Solution:
        if self._solve is None:
            return Solution([Vector()] * len(moves))
        atoms = self.atoms()
        first, *others = (state.position(atom.number) for atom in atoms)
        separations = [Vector(), *(state.box().separation(first, other) for other in others)]
        mobilities = [atom.free * state.inverse_mass(atom.number) for atom in atoms]
        if not self._stretches:
            return self._solve(separations, moves, mobilities, self._parameters())
        stretches = self._stretches.line()
        lengths = [state.lambdas.constrained(*each) for each in zip(self._parameters(), stretches)]
        return self._solve(separations, moves, mobilities, lengths)._replace(stretches=stretches)

    def launch(self, verb: str, function: Callable[[], None]) -> Map:
        def for_item(item: Value) -> None:
            self._item = item
            function()

        return replace(for_each(f"{verb}_{self._name}", self._count, for_item), cost=self._cost)


class Update:
    def __init__(
        self, system: System, settings: Settings, state: State, constraints: Constraints, groups: Groups
    ) -> None:
        self._state, free = state, constraints.free
        clusters, large = find_clusters(system, settings, constraints)
        self._kinds = [_Kind(each, groups, free) for each in clusters]
        self._coupled = None
        if len(large):
            self._coupled = CoupledConstraints(large, free, system, settings, state)
            self._coupled_atoms = _Kind(self._coupled.atoms, groups, free)
            self._moves, self._velocities = (Rows(f"proposed_{name}", len(system)) for name in ("moves", "velocities"))

    def launches(self, verb: str, stages: Sequence[Stage], check: Check = lambda _: None) -> list[Launch]:
        """Only the last stage may set positions."""
        maps = [kind.launch(verb, partial(self._run_cluster, kind, stages, check)) for kind in self._kinds]
        if not self._coupled:
            return together(verb, maps)
        first, *later = (
            self._coupled_atoms.launch(verb, partial(self._run_coupled_stage, stage, number == 0))
            for number, stage in enumerate(stages)
        )
        sweeps = self._coupled.solve(self._moves, check)
        return [*together(verb, [*maps, first]), *(launch for stage in later for launch in (*sweeps, stage))]

    def _run_cluster(self, kind: _Kind, stages: Sequence[Stage], check: Check) -> None:
        atoms, solution = kind.atoms(), Solution(())
        proposals: Sequence[Proposal] = ()
        for stage in stages:
            if proposals := stage(atoms, proposals, solution) or ():
                solution = kind.solve(self._state, [proposal.move for proposal in proposals])
        if solution.broken:
            check(solution.broken)

    def _run_coupled_stage(self, stage: Stage, is_first: bool) -> None:
        assert self._coupled
        (atom,) = self._coupled_atoms.atoms()
        earlier = [] if is_first else [Proposal(self._moves[atom.number], *self._velocities.load(atom.number))]
        for proposal in stage([atom], earlier, Solution(()) if is_first else self._coupled.solution()) or ():
            self._moves.store(atom.number, proposal.move)
            self._velocities.store(atom.number, proposal.velocity, proposal.note)
