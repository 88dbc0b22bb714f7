"""The launches that search for pairs and prune them, and the positions that they work from."""

import math

import numpy as np

from mdlite.backends.interface import Device, Executor, Loops, PairProblem
from mdlite.backends.neighbours import WithoutList
from mdlite.engine.diagnostics.overlaps import local_density
from mdlite.engine.pair_list.slab import Slab
from mdlite.engine.pair_list.vacuum import FURTHEST, SearchRegion
from mdlite.engine.state import State, copy_box
from mdlite.formula import Program, Value, Vector, trace
from mdlite.physics.strain import changes_box
from mdlite.plan import Accumulator, Array, Launch, for_each, once, together
from mdlite.settings import Settings
from mdlite.system import System

CAPACITY_GROWTH = 1.15  # of the radius that the list has room for, after an overflow: half as many pairs again


class PairList:
    """The State keeps the positions at the last search and the last pruning, so the lists can always be made again."""

    def __init__(
        self, system: System, settings: Settings, state: State, forces: Accumulator, flags: Array, capacity: float
    ) -> None:
        """`capacity` is the radius (nm) that the list has room for."""
        self._system, self._settings, self._state = system, settings, state
        self._forces, self._flags, self._capacity = forces, flags, capacity
        self._region = None if system.box.any() else SearchRegion(system, settings.coulomb_cutoff)
        self._slab = Slab(state, settings.coulomb_cutoff) if settings.has_walls else None
        self.radii = Array("list_radii", 2)
        self._time_ahead = Array("time_ahead", 1)  # ps from a pruning to the middle of that list's life
        self._search, self._prune = list[Launch](), list[Launch]()
        self.loops: Loops | None = None  # the first that were opened
        self.exists = False  # a small system has none, and nor has one without pair forces

    def open_loops(self, device: Device, lennard_jones: np.ndarray) -> Loops:
        """`lennard_jones` is as in `PairProblem`. Each call makes a list of its own, with the same radii."""
        system, state, cutoff = self._system, self._state, float(self._settings.coulomb_cutoff)
        sample = system.positions[:: len(system) // 200 + 1]
        searched, lengths = state.searched, self._region.box_lengths if self._region else system.box.diagonal()
        if self._slab:
            searched, lengths = searched._replace(box=self._slab.box), lengths + np.array([0, 0, self._slab.gap])
        problem = PairProblem(
            *(state.current, searched, state.pruned, self.radii, self._forces, self._flags),
            lennard_jones=lennard_jones,
            exclusions=system.exclusions,
            box_lengths=lengths,
            density=local_density(system),
            capacity_radius=min(self._capacity, FURTHEST),
            most_neighbours=len(system) if self._region else math.inf,
            cutoff=cutoff,
            close_share=float((np.linalg.norm(sample[:, None] - sample, axis=2) < cutoff + 0.2).mean()),
            nearest_image=self._nearest_image(),
            periodic_axes=0 if self._region else 2 if self._slab else 3,
        )
        loops = device.loops(problem)
        if not self.loops:
            self.loops, self.exists = loops, not isinstance(loops, WithoutList)
            if self._slab and self.exists:
                self._search.append(once("widen_box", self._slab.widen_box))
        self._search += loops.search()
        self._prune += loops.prune()
        return loops

    def add_search(self, launch: Launch) -> None:
        """It makes a further list from `state.searched`, whenever the main one is made."""
        self._search.append(launch)

    def write_radii(self, executor: Executor, search: float, prune: float, prune_interval: int = 1) -> None:
        if self.exists:
            longest = self._region.longest_radius if self._region else math.inf
            executor.write(self.radii, np.array([min(search, longest), min(prune, FURTHEST)], np.float32))
        if self.loops and self.loops.prunes_ahead:
            executor.write(
                self._time_ahead, np.array([(prune_interval - 1) / 2 * self._settings.time_step], np.float32)
            )

    def search(self) -> list[Launch]:
        """It also wraps the atoms into the box, with or without a list."""
        state, region = self._state, self._region
        if region:
            atoms = for_each("note_positions", state.atoms, lambda atom: region.note_position(state, atom))
            box = once("note_box", lambda: region.note_box(state))
        else:
            atoms = for_each("wrap", state.atoms, self._slab.wrap if self._slab else self._wrap)
            box = once("note_box", lambda: copy_box(state.current.box, state.searched.box))
        return [*together("note_searched", [atoms, box]), *self._search]

    def prune(self) -> list[Launch]:
        if not self.exists:
            return []
        box, pruned = self._state.current.box, self._state.pruned
        atoms = for_each("note_positions", self._state.atoms, self._note_pruned)
        return [*together("note_pruned", [atoms, once("note_box", lambda: copy_box(box, pruned.box))]), *self._prune]

    def rebuild(self) -> list[Launch]:
        """The same lists again, after the State has been restored."""
        return [*self._search, *self._prune]

    def _note_pruned(self, atom: Value) -> None:
        position, charge = self._state.current.positions.load(atom)
        if self.loops and self.loops.prunes_ahead:
            position = position + self._state.velocities[atom] * self._time_ahead[0]
        self._state.pruned.positions.store(atom, position, charge)

    def _wrap(self, atom: Value) -> None:
        state = self._state
        position, images = state.box().wrap(state.position(atom))
        state.set_position(atom, position)
        state.images.store(atom, state.images[atom] + images)
        state.searched.positions.store(atom, position.rounded, state.current.positions.load(atom)[1])

    def _nearest_image(self) -> Program | None:
        """None if a pair within the cut-off may be another image than this formula finds."""
        settings, box = self._settings, self._system.box
        roomy = not changes_box(settings) and 2 * settings.coulomb_cutoff <= box.diagonal().min()
        if "pme" in (settings.coulomb, settings.vdw) or (np.tril(box, -1).any() and not roomy):
            return None
        box = box * [[1], [1], [0]] if self._slab else box
        return trace(lambda *xyz: [*self._state.box().like(box).minimum_image(Vector(*xyz))], *["float"] * 3)
