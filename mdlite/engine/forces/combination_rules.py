"""The two Lennard-Jones numbers that each atom brings to the pair loops, and the rule that combines two atoms'."""

from collections.abc import Callable

import numpy as np

from mdlite import limits
from mdlite.errors import InputError
from mdlite.formula import Number, Value, parameter, to_int
from mdlite.plan import Array
from mdlite.system import System

Rule = Callable[[Value, Value, Value, Value], tuple[Number, Number]]  # (a_i, b_i, a_j, b_j) -> 6 C6, 12 C12


def _geometric(a_i: Number, b_i: Number, a_j: Number, b_j: Number) -> tuple[Number, Number]:
    """a = sqrt(6 C6), b = sqrt(12 C12)"""
    return a_i * a_j, b_i * b_j


def _lorentz_berthelot(a_i: Number, b_i: Number, a_j: Number, b_j: Number) -> tuple[Number, Number]:
    """a = half the distance of the minimum, b = sqrt(12 epsilon)"""
    sixth = (a_i + a_j) ** 6
    six_c6 = b_i * b_j * sixth
    return six_c6, six_c6 * sixth


def combination_rule(system: System) -> tuple[np.ndarray, Rule]:
    """(types, 2) numbers and the cheapest rule that reproduces the system's C6 and C12 from them."""
    six_c6, twelve_c12 = wanted = 6 * system.c6, 12 * system.c12
    own_6, own_12, interacts = six_c6.diagonal(), twelve_c12.diagonal(), (six_c6 != 0).any(1) | (twelve_c12 != 0).any(1)
    if len(interacts) == 1 and interacts.all():
        return np.ones((1, 2)), lambda *_: (parameter(six_c6.item()), parameter(twelve_c12.item()))
    with np.errstate(all="ignore"):
        rules: dict[Rule, tuple[np.ndarray, np.ndarray]] = {
            _geometric: (np.sqrt(own_6), np.sqrt(own_12)),
            _lorentz_berthelot: ((own_12 / own_6) ** (1 / 6) / 2, own_6 / np.sqrt(own_12)),
        }
        for rule, numbers in rules.items():
            a, b = np.where(interacts, numbers, 0)
            if np.allclose(rule(a[:, None], b[:, None], a, b), wanted, rtol=1e-7, atol=0) and b[interacts].all():
                return np.stack([a, b], axis=1), rule
    if len(interacts) > limits.ATOM_TYPES:
        raise InputError(f"{len(interacts):,} atom types follow no mixing rule. The limit is {limits.ATOM_TYPES:,}.")
    table, types = Array.of("lennard_jones_table", np.stack(wanted, axis=-1)), len(interacts)

    def look_up(a_i: Value, b_i: Value, a_j: Value, b_j: Value) -> tuple[Number, Number]:
        """a = twice the type"""
        index = to_int(a_i * parameter(float(types)) + a_j)
        return table[index], table[index + 1]

    return np.stack([2.0 * np.arange(types), interacts], axis=1), look_up
