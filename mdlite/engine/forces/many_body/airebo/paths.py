"""Paths of one, two or three bonds between two atoms, which weaken or remove their Lennard-Jones term.

A path i-k-l-j is found from a bond of i and a bond of j, by the distance of k and l. If it is shorter, k is l or j.
"""

from typing import NamedTuple

from mdlite.engine.forces.many_body.airebo.bonds import Bonds
from mdlite.engine.forces.many_body.interface import Tally
from mdlite.engine.forces.many_body.neighbours import Neighbour
from mdlite.formula import Number, Value, Variable, Vector, gradient, longest, loop, maximum, when
from mdlite.physics.airebo.energies import Airebo, Pair


class Path(NamedTuple):
    weight: Number
    first: Number  # the slot of the bond ik, or -1 if the path is the bond ij
    last: Number  # that of jl


class Paths:
    def __init__(self, formulas: Airebo, bonds: Bonds) -> None:
        self._formulas, self._bonds = formulas, bonds

    def reach_squared(self, i: Value) -> Number:
        """The squared distance to the furthest atom that a path leads to."""
        bonds, furthest = self._bonds, Variable(0.0)

        def include(r: Vector) -> None:
            furthest.set(maximum(furthest.value, r.dot(r)))

        for k in bonds.list.of(i):
            include(k.r)
            for slot, km in bonds.of(k.atom):
                include(k.r + km.r)
                for _, mn in bonds.of(bonds.other_end(k.atom, slot)):
                    include(k.r + km.r + mn.r)
        return furthest.value

    def are_joined(self, i: Value, j: Neighbour) -> Value:
        """Whether a path of bonds with full weight joins the two atoms."""
        bonds, pair, joined = self._bonds, self._bonds.pair_with(i, j), Variable(False)
        own_bond, own_count = bonds.list.reader(i), bonds.list.count(i)
        most = longest(own_count)

        def is_whole(r: Vector, *hydrogens: Number) -> Number:
            return r.dot(r) <= Pair(*hydrogens).pick(self._formulas.full_length**2)

        for _, jl in bonds.of(j.atom):
            r_il, last = j.r + jl.r, is_whole(jl.r, pair.second, jl.hydrogen)
            for slot in loop(most):
                k = own_bond(slot)
                hydrogen = bonds.is_hydrogen(k.type)
                first, middle = is_whole(k.r, pair.first, hydrogen), is_whole(r_il - k.r, hydrogen, jl.hydrogen)
                joined.set(joined.value | ((slot < own_count) & first & middle & last))
        return joined.value

    def best(self, i: Value, j: Neighbour) -> Path:
        formulas, pair = self._formulas, self._bonds.pair_with(i, j)
        best = [Variable(each) for each in Path(formulas.weight(pair, j.r.length()), -1, -1)]
        for last, jl in self._bonds.of(j.atom):
            for first, ik in self._bonds.of(i):
                r_kl = j.r + jl.r - ik.r
                with when(r_kl.dot(r_kl) < Pair(ik.hydrogen, jl.hydrogen).pick(formulas.bond_cutoff**2)):
                    path = Path(formulas.path_weight(pair, j.r, ik, jl), first, last)
                    with when(path.weight > best[0].value):
                        for kept, new in zip(best, path):
                            kept.set(new)
        return Path(*(each.value for each in best))

    def add_forces(self, tally: Tally, i: Value, j: Neighbour, path: Path, scale: Number) -> None:
        """Add the forces of an energy that falls by `scale` as the path's weight grows by 1."""
        formulas, bonds, pair = self._formulas, self._bonds, self._bonds.pair_with(i, j)
        with when(path.first < 0):
            slopes = gradient(lambda *r: formulas.weight(pair, Vector(*r).length()), *j.r)[1]
            tally.add_force(j.atom, j.r, Vector(*slopes) * scale)
        with when(path.first >= 0):
            ik, jl = bonds.at(i, path.first), bonds.at(j.atom, path.last)

            def weight(*r: Number) -> Number:
                first, last = ik._replace(r=Vector(*r[3:6])), jl._replace(r=Vector(*r[6:]))
                return formulas.path_weight(pair, Vector(*r[:3]), first, last)

            slopes = gradient(weight, *j.r, *ik.r, *jl.r)[1]
            along_ij, on_k, on_l = (Vector(*slopes[start : start + 3]) * scale for start in (0, 3, 6))
            tally.add_force(j.atom, j.r, along_ij - on_l)
            tally.add_force(bonds.other_end(i, path.first), ik.r, on_k)
            tally.add_force(bonds.other_end(j.atom, path.last), j.r + jl.r, on_l)
