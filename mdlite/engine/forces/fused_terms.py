"""Several bonded terms that share atoms, as one item. Each item has a slot for each term that it may hold."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from mdlite.formula import Number, Vector
from mdlite.physics.terms import TERMS, Term
from mdlite.system import Interactions

WORTHWHILE = 1.0  # terms of one kind for each atom of the system; fewer would not repay the compiling

Slot = Callable[..., Number]  # the energy of the term in one slot, as a function of its separations


class FusedTerms(NamedTuple):
    name: str
    term: Term
    listed: Interactions
    links: list[tuple[int, int]]  # the separations, by places among an item's atoms


def fuse(
    instances: dict[str, Interactions],
    atoms: np.ndarray,
    slots: dict[str, np.ndarray],
    links: list[tuple[int, int]],
    energies: Callable[..., tuple[Number, ...]],
) -> FusedTerms:
    """Take terms out of `instances`, into the items that have these `atoms`.

    `slots` has, for each name, the (items, slots) numbers of its instances. An empty slot has -1, and gets parameters
    of zero. `energies` takes the separations along `links`, and then a list of `Slot` for each name.
    """
    terms, parameters = [TERMS[name] for name in slots], [_take(instances, *each) for each in slots.items()]

    def formula(*given: Number) -> tuple[Number, ...]:
        numbers = iter(given[len(links) :])
        filled = [
            [partial(_energy, term, [next(numbers) for _ in slot]) for slot in own[0]]
            for term, own in zip(terms, parameters)
        ]
        return energies(given[: len(links)], *filled)

    names = tuple(name for term in terms for name in term.energy_names)
    whole = Term(formula, names, stiff=any(term.stiff for term in terms), torsion=terms[0].torsion)
    listed = Interactions(atoms, np.hstack([own.reshape(len(atoms), -1) for own in parameters]))
    return FusedTerms(f"fused_{next(iter(slots))}", whole, listed, links)


def _energy(term: Term, parameters: list[Number], *separations: Vector) -> Number:
    return term.formula(*separations, *parameters)


def _take(instances: dict[str, Interactions], name: str, slots: np.ndarray) -> np.ndarray:
    """Remove these instances, and return their (items, slots, parameters) parameters."""
    listed, taken = instances[name], slots[slots >= 0]
    instances[name] = Interactions(np.delete(listed.atoms, taken, 0), np.delete(listed.parameters, taken, 0))
    return np.pad(listed.parameters, ((0, 1), (0, 0)))[slots]
