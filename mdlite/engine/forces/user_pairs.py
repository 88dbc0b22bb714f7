"""The user's nonbonded terms, as formulas for the same pair loops that Lennard-Jones and Coulomb run in."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from mdlite.backends.interface import LENNARD_JONES_SLOT, VIRIAL_PAIRS, Executor, PairFormulas
from mdlite.engine.diagnostics.diagnosis import DISPLACEMENT, LargestForce, largest_pair_forces
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.interface import Force, ForceContext
from mdlite.engine.forces.per_atom import PerAtom, add_pairs, no_shares
from mdlite.errors import InputError
from mdlite.formula import Number, Value, gradient, parameter, select, sqrt, to_int, trace
from mdlite.formula.expression import call
from mdlite.physics.terms.user import pair_parameters
from mdlite.plan import Array, Launch, Sums, once
from mdlite.settings import Settings
from mdlite.system import NonbondedTerm, System

_INPUTS = ("float", "bool", *["float"] * 5)  # as in `PairFormulas`


class UserPairs(Force):
    """The terms share a list. Each column has a pass over it, since a pass has room for only one energy.

    The two numbers that an atom brings to the loops are its selections, two bits for each term, and its index plus 1.
    Both are 0 for padding, and for an atom in no selection.
    """

    allows_any_origin = True

    @staticmethod
    def acts_on(system: System, settings: Settings) -> bool:
        return bool(system.nonbonded_terms)

    def __init__(self, context: ForceContext) -> None:
        system, settings, self._terms = context.system, context.settings, context.system.nonbonded_terms
        for term in self._terms:
            if term.selections.shape[1] != len(system):
                raise InputError(f"the term {term.name} is for other atoms than these. Add it after all other changes.")
            if term.cutoff > settings.coulomb_cutoff:
                raise settings.error(
                    "coulomb_cutoff",
                    f"the pair list ends at {settings.coulomb_cutoff:g} nm, and the term {term.name} reaches "
                    f"{term.cutoff:g} nm. Lengthen this cut-off; `parameterize` takes it as `cutoff`.",
                )
        self.energy_names = list(dict.fromkeys(term.name for term in self._terms))
        selections = np.concatenate([term.selections for term in self._terms])
        bits = 2 ** np.arange(len(selections)) @ selections
        numbers = np.stack([bits, np.arange(1, len(system) + 1) * (bits > 0)], axis=1).astype(np.float32)
        self._loops = context.pair_list.open_loops(context.device, numbers)
        self._tables = [
            [Array.of("pair_parameter", np.append(row[0], row)) if np.ptp(row) else None for row in term.parameters]
            for term in self._terms
        ]

    def launches(self, sums: EnergySums | None) -> list[Launch]:
        launches, with_energies = list[Launch](), bool(sums and sums.with_energies)
        nothing = trace(lambda *_: [0.0] * 3, *_INPUTS)
        for name in self.energy_names:
            formula = trace(partial(self._interact, name, with_energies), *_INPUTS)
            own = Sums("user_pair_sums", LENNARD_JONES_SLOT + 1) if with_energies else sums
            launches += self._loops.forces(PairFormulas(formula, nothing, with_energies), None, own)
            if sums and own and with_energies:
                launches.append(once("user_pair_energy", partial(_transfer_sums, own, sums, name)))
        return launches

    def per_atom(self, executor: Executor, system: System) -> PerAtom:
        shares = no_shares(len(system))
        for term in self._terms:
            add_pairs(shares, system, term.cutoff, partial(_on_the_host, term))
        return shares

    def largest_forces(self, system: System, suspects: np.ndarray) -> Iterable[LargestForce]:
        def forces(term: NonbondedTerm, atom: int, others: np.ndarray, r: np.ndarray) -> dict[str, np.ndarray]:
            included = ~np.isin(others, system.exclusions[(system.exclusions == atom).any(axis=1)])
            return {term.name: _on_the_host(term, np.full(len(others), atom), others, r * r, included)[0] * r}

        for term in self._terms:
            yield from (f._replace(source="user") for f in largest_pair_forces(system, suspects, partial(forces, term)))

    def describe(self, system: System) -> dict[str, str]:
        return {"Nonbonded terms": ", ".join(f"{term.name} to {term.cutoff:g} nm" for term in self._terms)}

    def _interact(
        self, name: str, with_energies: bool, squared: Value, included: Value, _: Value, *own: Value
    ) -> list[Number]:
        force, energy = 0.0, 0.0
        per_r = 1 / sqrt(squared)
        for number, term in enumerate(self._terms):
            if term.name == name:
                selected, values = self._selected(number, *own)
                value, (slope,) = gradient(partial(_energy, term, values), squared * per_r)
                acts = included & selected & (squared < parameter(term.cutoff**2))
                force, energy = force + select(acts, -slope * per_r, 0.0), energy + select(acts, value, 0.0)
        return [force, 0.0, energy if with_energies else 0.0]

    def _selected(self, number: int, bits_i: Value, i: Value, bits_j: Value, j: Value) -> tuple[Number, list[Number]]:
        """Whether a term acts on the pair, and its parameters. If either atom could be first, the lower one is."""
        term = self._terms[number]
        selected, i_is_first = True, i < j
        if not term.selections.all():
            first_i, second_i, first_j, second_j = (
                (to_int(bits) & (1 << 2 * number + side)) > 0 for bits in (bits_i, bits_j) for side in (0, 1)
            )
            forward, backward = first_i & second_j, first_j & second_i
            selected, i_is_first = forward | backward, forward & (~backward | i_is_first)
        atoms = to_int(select(i_is_first, i, j)), to_int(select(i_is_first, j, i))
        return selected, [
            parameter(float(row[0])) if table is None else table[atoms[owner]]
            for row, table, owner in zip(term.parameters, self._tables[number], term.owners)
        ]


def _energy(term: NonbondedTerm, values: list[Number], r: Number) -> Number:
    return call(term.expression, [r], values)


def _on_the_host(
    term: NonbondedTerm, i: np.ndarray, j: np.ndarray, squared: np.ndarray, included: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The force over the distance, and the energy."""
    (first, second), r = term.selections, np.sqrt(squared)
    forward, backward = first[i] & second[j], second[i] & first[j]
    i_is_first, acts = forward & (~backward | (i < j)), (forward | backward) & included & (r < term.cutoff)
    values = pair_parameters(term, np.where(i_is_first, i, j), np.where(i_is_first, j, i))
    ahead, energy, behind = (call(term.expression, [r + step], values) for step in (DISPLACEMENT, 0, -DISPLACEMENT))
    return np.where(acts, (behind - ahead) / (2 * DISPLACEMENT * r), 0.0), np.where(acts, energy, 0.0)


def _transfer_sums(own: Sums, sums: EnergySums, name: str) -> None:
    """Move one pass's sums to the run's. The pair loops leave its energy in the slot of Lennard-Jones."""
    for slot in range(len(VIRIAL_PAIRS)):
        sums.add(slot, own[slot])
    sums.add_energy(name, own[LENNARD_JONES_SLOT])
    own.clear()
