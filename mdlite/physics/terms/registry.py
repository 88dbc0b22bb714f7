"""The table of terms, and the decorator that fills it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from mdlite.formula import Number
from mdlite.system import Interactions, System

Formula = TypeVar("Formula", bound=Callable[..., Number])


@dataclass(frozen=True)
class Term:
    formula: Callable[..., Number]
    energy_names: tuple[str, ...]
    stiff: bool
    prepare: Callable[[Interactions], Interactions] = lambda listed: listed
    lookup: Callable[[System], np.ndarray] | None = None
    torsion: bool = False


TERMS: dict[str, Term] = {}


def term(
    *energy_names: str,
    stiff: bool = False,
    prepare: Callable[[Interactions], Interactions] = lambda listed: listed,
    lookup: Callable[[System], np.ndarray] | None = None,
    torsion: bool = False,
) -> Callable[[Formula], Formula]:
    """Register `formula(*separations, *parameters)`, which returns kJ/mol: a tuple, if there are several names.

    The separations are minimum images, from each atom to the next. The energy must not change when they all rotate.
    A term of one atom is a restraint instead: see `restraints`.

    stiff: take the separations from both halves of the positions, at twice the loads.
    prepare: rewrites the instances once, on the host, into what the formula takes.
    lookup: makes an array that all instances share. The formula gets it flattened, as `table`, and its `shape`.
    torsion: its four atoms may be read from either end, and it vanishes when its prepared parameters are all 0.
    """

    def register(formula: Formula) -> Formula:
        TERMS[formula.__name__] = Term(formula, energy_names, stiff, prepare, lookup, torsion)
        return formula

    return register
