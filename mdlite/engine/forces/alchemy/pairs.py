"""The pairs that have a perturbed atom: their own list, and their forces.

The main pair loop gives a perturbed atom no Lennard-Jones. Where Coulomb's law has no soft core and lambda stays put,
it does give it a charge between A's and B's, which is exact unless both atoms' charges change. Otherwise it gives none.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from mdlite.backends.interface import Configuration, Flag
from mdlite.engine.diagnostics.overlaps import local_density
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.interface import ForceContext
from mdlite.engine.state import load_box, scaled_charges
from mdlite.formula import Number, Value, Variable, Vector, gradient, loop, minimum, parameter, select, to_int, when
from mdlite.physics import clash_capping
from mdlite.physics.end_states import LambdaVector, between, in_state_b
from mdlite.physics.long_separations import image_within
from mdlite.physics.soft_core import End, PerturbedPair
from mdlite.plan import Array, Map, Rows, Slots, Table, for_each

PARTS = 64  # items that share the neighbours of one perturbed atom
MARGIN = 0.1  # nm beyond the main list's radius, which counts on whole clusters to reach further

Energy = Callable[[LambdaVector], Number]


def _separation(context: ForceContext, at: Configuration, start: Vector, end: Vector, reach: float) -> Vector:
    """The nearest image, if it is within `reach` (nm)."""
    first = context.system.box * [[1], [1], [0 if context.settings.has_walls else 1]]
    return image_within(reach, end - start, load_box(at.box), first)


def _add_force(
    context: ForceContext, sums: EnergySums | None, separation: Vector, energy: Callable[[Value], tuple[Number, Number]]
) -> Vector:
    """The force on a pair's second atom, from its two energies as a function of r^2. These go to the sums."""

    def total(squared: Value) -> Number:
        lennard_jones, coulomb = energy(squared)
        if sums:
            sums.add_energy("LJ (SR)", lennard_jones)
            sums.add_energy("Coulomb (SR)", coulomb)
        return lennard_jones + coulomb

    force = separation * (-2 * gradient(total, separation.dot(separation))[1][0])
    if sums:
        sums.add_virial([separation], [force])
    return force


class _PairList:
    """For each item: a perturbed atom, and those of every PARTS-th other atom that were near it at the last search.

    Like the main list, it is a function of the State. An item's first entries are those that a plain step needs.
    """

    def __init__(self, context: ForceContext, atoms: np.ndarray, candidates: np.ndarray, needed: np.ndarray) -> None:
        """`candidates` are all atoms, starting with `atoms`. A plain step needs the first `needed` of each atom's."""
        system, self._context, count = context.system, context, len(candidates)
        self._parts = parts = min(PARTS, -(-count // 4))
        self.items, self._rounds = len(atoms) * parts, -(-count // parts)
        own, part = np.divmod(np.arange(self.items), parts)

        # Each item's excluded candidates, in the order in which it meets them, and then one that it never meets.
        places = np.argsort(candidates)[system.exclusions]
        first, second = np.sort(places[places.min(axis=1) < len(atoms)], axis=1).T
        owners = np.append(first * parts + second % parts, np.arange(self.items))
        excluded = np.append(second, np.full(self.items, count + parts))
        order = np.lexsort((excluded, owners))
        starts = np.searchsorted(owners[order], np.arange(self.items))
        self._excluded = Array.of("perturbed_excluded", excluded[order])
        self._candidates = Array.of("candidates", candidates)
        self._items = Table("perturbed_items", np.column_stack([atoms[own], own, part, needed[own], starts]))

        self._is_bounded = context.pair_list.exists and bool(system.box.any())
        expected = 4 / 3 * math.pi * (context.settings.coulomb_cutoff + 0.3) ** 3 * local_density(system) / parts
        room = (expected + 7 * math.sqrt(expected) + 2) * 1.5**context.overflows if self._is_bounded else math.inf
        self._capacity = int(min(room, self._rounds))
        self._entries = Slots("perturbed_list", self._capacity, self.items, np.int32)
        self._counts = Slots("perturbed_counts", 2, self.items, np.int32)
        context.pair_list.add_search(for_each("search_perturbed", self.items, self._search))

    def atom(self) -> Value:
        return self._items.line()[0]

    def neighbours(self, item: Value, every_pair: bool) -> Iterator[Value]:
        for slot in loop(self._counts[int(every_pair), item]):
            yield self._entries[slot, item]

    def _search(self, item: Value) -> None:
        context, (atom, own_place, part, needed, start) = self._context, self._items.line()
        searched, capacity, count = context.state.searched, parameter(self._capacity), parameter(context.state.atoms)
        origin, reach = searched.positions[atom], context.settings.coulomb_cutoff + 0.5
        found, found_needed, cursor = Variable(0), Variable(0), Variable(start)
        for round_ in loop(parameter(self._rounds)):
            place = round_ * parameter(self._parts) + part
            other, is_excluded = self._candidates[minimum(place, count - 1)], self._excluded[cursor.value].equals(place)
            cursor.add(select(is_excluded, 1, 0))
            is_listed = (place > own_place) & (place < count) & ~is_excluded
            if self._is_bounded:
                separation = _separation(context, searched, origin, searched.positions[other], reach)
                is_listed &= separation.dot(separation) < (context.pair_list.radii[0] + MARGIN) ** 2
            with when(is_listed):
                self._entries[minimum(found.value, capacity - 1), item] = other
                found.add(1)
                found_needed.add(select(place < needed, 1, 0))
        self._counts[0, item], self._counts[1, item] = (minimum(each.value, capacity) for each in (found_needed, found))
        context.flags.raise_flag(Flag.LIST_OVERFLOW, found.value > capacity)


class PerturbedPairs:
    """The pairs with a perturbed atom that are not excluded."""

    name = "perturbed_pairs"

    def __init__(self, context: ForceContext, formula: PerturbedPair, has_main_charges: bool) -> None:
        a, b, settings = context.system, in_state_b(context.system), context.settings
        assert a.state_b
        atoms = a.state_b.atoms
        self._context, self._formula, self._has_main_charges = context, formula, has_main_charges
        charges, types = [scaled_charges(end, settings) for end in (a, b)], [a.atom_types, b.atom_types]
        self._parameters = Rows("end_states", len(a)).holding(np.column_stack([*charges, *types]))
        own_types, rows = np.unique([each[atoms] for each in types], return_inverse=True)
        self._table = Array.of("perturbed_lennard_jones", np.stack([a.c6[own_types], a.c12[own_types]], axis=-1))

        interacts = (a.c6 != 0) | (a.c12 != 0)
        is_partner = np.any([interacts[own_types].any(axis=0)[each] for each in types], axis=0)
        has_lennard_jones = np.array([interacts.any(axis=1)[each[atoms]] for each in types])
        self._has_lennard_jones = [each.any() for each in has_lennard_jones]
        self._has_charges = [each[atoms].any() for each in charges]
        changing = np.flatnonzero(charges[0] != charges[1])
        self._has_changing_pairs = np.isin(a.exclusions, changing).all(axis=1).sum() < math.comb(len(changing), 2)

        rank = np.where(is_partner, 1, 2)
        rank[atoms] = 0
        needed = np.where(has_lennard_jones.any(axis=0), (rank < 2).sum(), len(atoms) * self._has_changing_pairs)
        needed = needed if has_main_charges else np.full(len(atoms), len(a))
        self._list = _PairList(context, atoms, np.argsort(rank, kind="stable"), needed)
        self.items = self._list.items
        first_entries = 2 * len(a.c6) * rows.reshape(2, -1).T
        self._first_entries = Table("perturbed_types", np.repeat(first_entries, self.items // len(atoms), axis=0))

    def map(self, sums: EnergySums | None) -> Map:
        return for_each(self.name, self.items, partial(self._add_forces, sums))

    def energies(self, item: Value) -> Iterator[Energy]:
        for _, separation, ends, _ in self._pairs(item, every_pair=True):
            yield partial(lambda *given: sum(self._energy(*given)), separation.dot(separation), ends)

    def _add_forces(self, sums: EnergySums | None, item: Value) -> None:
        context, total, lambdas = self._context, Variable(Vector()), self._context.state.lambdas.current()
        for other, separation, ends, changes in self._pairs(item, every_pair=False):
            if self._has_main_charges:  # the product of two interpolated charges is short of this
                missing = lambdas.coul * (1 - lambdas.coul) * changes if self._has_changing_pairs else 0.0
                ends = [end._replace(charges=missing) for end in ends]
            force = _add_force(context, sums, separation, partial(self._energy, ends=ends, lambdas=lambdas))
            context.forces.add(other, force)
            total.add(force)
        context.forces.add(self._list.atom(), -total.value)

    def _pairs(self, item: Value, every_pair: bool) -> Iterator[tuple[Value, Vector, list[End], Number]]:
        """The other atom, the separation, the two states, and the product of the changes of the charges."""
        context, atom, first_entries = self._context, self._list.atom(), self._first_entries.line()
        current, reach = context.state.current, context.settings.coulomb_cutoff
        origin, (own_a, own_b, _) = current.positions[atom], self._parameters[atom]
        for other in self._list.neighbours(item, every_pair):
            (charge_a, charge_b, type_a), type_b = self._parameters.load(other)
            ends = []
            for state, (charges, kind) in enumerate([(own_a * charge_a, type_a), (own_b * charge_b, type_b)]):
                entry = first_entries[state] + 2 * to_int(kind)
                c6, c12 = (self._table[entry], self._table[entry + 1]) if self._has_lennard_jones[state] else (0.0, 0.0)
                ends.append(End(c6, c12, charges if self._has_charges[state] else 0.0))
            separation = _separation(context, current, origin, current.positions[other], reach)
            yield other, separation, ends, (own_b - own_a) * (charge_b - charge_a)

    def _energy(self, squared: Number, ends: list[End], lambdas: LambdaVector) -> tuple[Number, Number]:
        if not self._context.cap_clashes:
            return self._formula.ordinary(squared, ends, lambdas)
        lennard_jones, coulomb = self._formula.ordinary(clash_capping.widened(squared)[0], ends, lambdas)
        return clash_capping.flattened(lennard_jones)[0], coulomb


class PerturbedExclusions:
    """What the reaction field adds between excluded atoms, or what cancels their share of the mesh."""

    name = "perturbed_exclusions"

    def __init__(self, context: ForceContext, formula: PerturbedPair, has_main_charges: bool) -> None:
        a, b = context.system, in_state_b(context.system)
        assert a.state_b
        self._context, self._formula, self._has_main_charges = context, formula, has_main_charges
        pairs = a.exclusions[np.isin(a.exclusions, a.state_b.atoms).any(axis=1)]
        charges = np.hstack([scaled_charges(end, context.settings)[pairs] for end in (a, b)])
        acts = charges[:, ::2].any(axis=1) & charges[:, 1::2].any(axis=1)
        self.items = int(acts.sum())
        if self.items:
            self._atoms, self._charges = Table("excluded_atoms", pairs[acts]), Table("excluded_charges", charges[acts])

    def map(self, sums: EnergySums | None) -> Map:
        return for_each(self.name, self.items, lambda _: self._add_forces(sums))

    def energies(self, item: Value) -> Iterator[Energy]:
        separation = self._separation()
        yield lambda lambdas: self._formula.excluded(separation.dot(separation), self._product(lambdas), 0.0)

    def _add_forces(self, sums: EnergySums | None) -> None:
        context, (first, second), (i_a, j_a, i_b, j_b) = self._context, self._atoms.line(), self._charges.line()
        lambdas = context.state.lambdas.current()
        counted = between(i_a, i_b, lambdas.coul) * between(j_a, j_b, lambdas.coul) if self._has_main_charges else 0.0

        def energy(squared: Value) -> tuple[Number, Number]:
            return 0.0, self._formula.excluded(squared, self._product(lambdas), counted)

        force = _add_force(context, sums, self._separation(), energy)
        context.forces.add(first, -force)
        context.forces.add(second, force)

    def _product(self, lambdas: LambdaVector) -> Number:
        i_a, j_a, i_b, j_b = self._charges.line()
        return between(i_a * j_a, i_b * j_b, lambdas.coul)

    def _separation(self) -> Vector:
        current = self._context.state.current
        start, end = (current.positions[atom] for atom in self._atoms.line())
        return _separation(self._context, current, start, end, math.inf)
