"""The formulas that the pair loops inline, and the two Lennard-Jones numbers that each atom brings to them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from mdlite import limits
from mdlite.backends.interface import PairFormulas
from mdlite.errors import InputError
from mdlite.formula import Number, Value, parameter, select, to_int, trace
from mdlite.physics import soft_core
from mdlite.physics.coulomb import Ewald, Pair, ReactionField, Separation
from mdlite.physics.lennard_jones import LennardJones
from mdlite.plan import Array
from mdlite.settings import Settings
from mdlite.system import System

Mixing = Callable[[Value, Value, Value, Value], tuple[Number, Number]]  # (a_i, b_i, a_j, b_j) -> 6 C6, 12 C12


def _geometric(a_i: Number, b_i: Number, a_j: Number, b_j: Number) -> tuple[Number, Number]:
    """a = sqrt(6 C6), b = sqrt(12 C12)"""
    return a_i * a_j, b_i * b_j


def _lorentz_berthelot(a_i: Number, b_i: Number, a_j: Number, b_j: Number) -> tuple[Number, Number]:
    """a = half the distance of the minimum, b = sqrt(12 epsilon)"""
    sixth = (a_i + a_j) ** 6
    six_c6 = b_i * b_j * sixth
    return six_c6, six_c6 * sixth


def _mixing(system: System) -> tuple[np.ndarray, Mixing]:
    """(types, 2) numbers and the cheapest rule that reproduces the system's C6 and C12 from them."""
    six_c6, twelve_c12 = wanted = 6 * system.c6, 12 * system.c12
    own_6, own_12, interacts = six_c6.diagonal(), twelve_c12.diagonal(), (six_c6 != 0).any(1) | (twelve_c12 != 0).any(1)
    if len(interacts) == 1 and interacts.all():
        return np.ones((1, 2)), lambda *_: (parameter(six_c6.item()), parameter(twelve_c12.item()))
    with np.errstate(all="ignore"):
        rules: dict[Mixing, tuple[np.ndarray, np.ndarray]] = {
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


def close_share(positions: np.ndarray, cutoff: float) -> float:
    """Of the pairs in a sample of the atoms, those that a list of clusters would hold."""
    sample = positions[:: len(positions) // 200 + 1]
    return float((np.linalg.norm(sample[:, None] - sample, axis=2) < cutoff + 0.2).mean())


class PairPlan:
    def __init__(self, system: System, settings: Settings, coulomb: Ewald | ReactionField, softened: bool) -> None:
        self._settings, self._coulomb, self._softened = settings, coulomb, softened
        self._charged = system.charges.any()
        by_type, self._mix = _mixing(system)
        self.lennard_jones = by_type.astype(np.float32)[system.atom_types]

    def formulas(self, with_energies: bool) -> PairFormulas:
        full, coulomb_only = (
            trace(partial(self._interact, with_lennard_jones, with_energies), "float", "bool", *["float"] * 5)
            for with_lennard_jones in (True, False)
        )
        return PairFormulas(full, coulomb_only, with_energies)

    def _interact(
        self,
        with_lennard_jones: bool,
        with_energies: bool,
        squared: Value,
        included: Value,
        charges: Value,
        *own: Value,
    ) -> list[Number]:
        if self._softened:
            wider, slope = soft_core.widened(squared)
            squared, widening = select(included, wider, squared), select(included, slope, 1.0)
        settings = self._settings
        pair = self._coulomb(squared, included) if self._charged else Pair(0.0, 0.0, Separation.of(squared, included))
        within = squared < parameter(float(settings.coulomb_cutoff) ** 2)
        force, coulomb_energy, lennard_jones_energy = charges * pair.force, charges * pair.energy, 0.0
        if with_lennard_jones:
            more, lennard_jones_energy = LennardJones(settings)(pair.separation, *self._mix(*own))
            if self._softened:
                lennard_jones_energy, flattening = soft_core.flattened(lennard_jones_energy)
                more = more * flattening
            shorter = settings.vdw_cutoff < settings.coulomb_cutoff
            reached = included & (squared < parameter(float(settings.vdw_cutoff) ** 2) if shorter else within)
            force = force + (select(reached, more, 0.0) if shorter or "switch" in settings.vdw_modifier else more)
            lennard_jones_energy = select(reached, lennard_jones_energy, 0.0)
        energies = [select(within, coulomb_energy, 0.0), lennard_jones_energy] if with_energies else [0.0, 0.0]
        return [select(within, force * widening if self._softened else force, 0.0), *energies]
