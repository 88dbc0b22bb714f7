"""The form that Tersoff's potential shares with Stillinger and Weber's, and the chain rule that gives its forces.

    E = sum over i and j != i of V(r_ij, f(r_ij), zeta_ij)
    zeta_ij = sum over k != i, j of f(r_ik) g(r_ij, r_ik, cos theta_ijk)

A module of `physics/` gives V as `bond_energy`, f as `cutoff_function` and g as `angular_term`. V is 0 where f is.
"""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from mdlite.engine.forces.many_body.interface import Atoms, Potential, Tally
from mdlite.engine.forces.many_body.parameter_table import ParameterTable
from mdlite.formula import Local, Number, Value, Variable, Vector, gradient, longest, loop, select, when
from mdlite.physics import stillinger_weber, tersoff

FAR = 1.0  # nm beyond the cut-off, where the bonds that only fill a vector lie


class Bond(NamedTuple):
    direction: Vector
    r: Number
    inverse: Number  # 1 / r
    f: Number
    df_dr: Number

    def f_at(self, r: Number) -> Number:
        """The cut-off function to first order about this bond's length, which is enough for a derivative."""
        return self.f + self.df_dr * (r - self.r)


class _Records:
    """A private array of a few floats each."""

    def __init__(self, size: int, width: int) -> None:
        self._numbers, self._width = Local(size * width), width

    def __getitem__(self, index: Number) -> list[Value]:
        return [self._numbers[index * self._width + column] for column in range(self._width)]

    def __setitem__(self, index: Number, numbers: Any) -> None:
        for column, number in enumerate(numbers):
            self._numbers[index * self._width + column] = number


class ThreeBody(Potential):
    form: ModuleType
    cutoff_by_triplet = False  # whether f(r_ik) in zeta_ij depends on j's type

    def __init__(self, parameters: dict[str, np.ndarray], atoms: Atoms) -> None:
        entries, types = self.form.entries(parameters), np.arange(len(atoms.elements))
        pairs = type(entries)(*(column[:, types, types] for column in entries))
        self._atoms, self._triplets, self._pairs = atoms, ParameterTable(entries), ParameterTable(pairs)
        cutoffs = entries.cutoff.max(axis=1) if self.cutoff_by_triplet else pairs.cutoff
        self._reach, table = float(cutoffs.max()), ParameterTable(pairs._replace(cutoff=cutoffs))
        self._bonds = atoms.neighbour_list(self._reach).within(lambda i, j: table[i, j].cutoff, expected=24)
        self.passes = [self._forces]

    def dimer_energy(self, type_i: int, types_j: np.ndarray, r: np.ndarray) -> np.ndarray:
        entry = self._pairs[type_i, types_j]
        return 2 * self.form.bond_energy(entry, r, self.form.cutoff_function(entry, r), 0.0)

    def _forces(self, i: Value, tally: Tally) -> None:
        form, capacity, count = self.form, self._bonds.capacity, self._bonds.count(i)
        neighbour, type_i, length = self._bonds.reader(i), self._atoms.type_of(i), longest(count)
        kept, slopes, gradients = _Records(capacity, 7), _Records(capacity, 2), _Records(capacity, 3)

        def bond(slot: Value) -> Bond:
            x, y, z, *rest = kept[slot]
            return Bond(Vector(x, y, z), *rest)

        for j in loop(length):
            r_ij = Vector(*(select(j < count, *both) for both in zip(neighbour(j).r, Vector(self._reach + FAR))))
            entry, r = self._pairs[type_i, neighbour(j).type], r_ij.length()
            f, (df_dr,) = gradient(lambda r, entry=entry: form.cutoff_function(entry, r), r)
            kept[j], gradients[j] = (*(r_ij * (1 / r)), r, 1 / r, f, df_dr), Vector()

        for j in loop(length):
            ij, type_j, zeta, by_r_ij = bond(j), neighbour(j).type, Variable(0.0), Variable(Vector())
            for k in loop(length):
                with when(~k.equals(j)):
                    ik, entry = bond(k), self._triplets[type_i, type_j, neighbour(k).type]
                    term, of_ij, slopes[k] = self._term_of_zeta(entry, ij, ik)
                    zeta.add(term)
                    by_r_ij.add(of_ij)
            energy, dv_dr, dv_dzeta = self._bond_energy(self._pairs[type_i, type_j], ij, zeta.value)
            tally.add_energy(energy)
            gradients[j] = Vector(*gradients[j]) + ij.direction * dv_dr + by_r_ij.value * dv_dzeta
            for k in loop(length):
                with when(~k.equals(j)):
                    along_ik, along_ij = (slope * dv_dzeta for slope in slopes[k])
                    gradients[k] = Vector(*gradients[k]) + bond(k).direction * along_ik + ij.direction * along_ij

        for each in self._bonds.of(i):
            tally.add_force(each.atom, each.r, -Vector(*gradients[each.slot]))

    def _term_of_zeta(self, entry: Any, ij: Bond, ik: Bond) -> tuple[Number, Vector, tuple[Number, Number]]:
        """Its value, its gradient by r_ij, and that by r_ik as multiples of the directions of ik and ij."""

        def term(r_ij: Number, r_ik: Number, cosine: Number) -> Number:
            f = self.form.cutoff_function(entry, r_ik) if self.cutoff_by_triplet else ik.f_at(r_ik)
            return f * self.form.angular_term(entry, r_ij, r_ik, cosine)

        cos_theta = ij.direction.dot(ik.direction)
        value, (by_ij, by_ik, by_cosine) = gradient(term, ij.r, ik.r, cos_theta)
        across_ij, across_ik = by_cosine * ij.inverse, by_cosine * ik.inverse
        of_ij = ij.direction * (by_ij - across_ij * cos_theta) + ik.direction * across_ij
        return value, of_ij, (by_ik - across_ik * cos_theta, across_ik)

    def _bond_energy(self, entry: Any, ij: Bond, zeta: Number) -> tuple[Number, ...]:
        """V, and its derivatives by r and by zeta."""
        energy, slopes = gradient(lambda r, zeta: self.form.bond_energy(entry, r, ij.f_at(r), zeta), ij.r, zeta)
        return energy, *slopes


class Tersoff(ThreeBody):
    form = tersoff

    def __init__(self, parameters: dict[str, np.ndarray], atoms: Atoms) -> None:
        """Without parameters, it takes Tersoff's of 1989."""
        parameters = parameters or tersoff.parameters_of_1989(atoms.elements)
        self.cutoff_by_triplet = any(np.ptp(parameters[name], axis=1).any() for name in "RD")
        super().__init__(parameters, atoms)


class StillingerWeber(ThreeBody):
    form = stillinger_weber
