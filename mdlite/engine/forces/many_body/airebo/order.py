"""The bond order of a pair, and the forces of an energy that depends on it."""

from collections.abc import Callable, Iterator
from functools import partial

from mdlite.engine.forces.many_body.airebo.bonds import Bonds, differ
from mdlite.engine.forces.many_body.interface import Tally
from mdlite.engine.forces.many_body.neighbours import Neighbour
from mdlite.formula import Number, Value, Variable, Vector, gradient, when
from mdlite.physics.airebo.energies import Airebo, Bond, Pair, Side

SMALLEST_T = 1e-9  # below it the dihedrals are not worth summing

DihedralTerm = Callable[[Vector, Bond, Bond], Number]  # of r_ij and the bonds ik and jl


class Environment:
    """The bonds around i and its neighbour j. `_force_on_j` sums the part that this end of the pair accounts for."""

    def __init__(self, formulas: Airebo, bonds: Bonds, tally: Tally, i: Value, j: Neighbour) -> None:
        self._formulas, self._bonds, self._tally, self._i, self._j = formulas, bonds, tally, i, j
        self.pair, self._force_on_j = bonds.pair_with(i, j), Variable(Vector())

    def energy(self, of_order: Callable[[Number, Number], Number], length: Number | None = None) -> Number:
        """`of_order(r_ij, b_ij)`, whose forces are added. With a `length` to stand for r_ij, the order is b*."""
        formulas, pair, j = self._formulas, self.pair, self._j
        own, other = self._side(self._i, pair, j.r, length), self._side(j.atom, pair.turned(), -j.r, length)
        order, order_slopes = gradient(lambda *side: formulas.order_without_dihedrals(pair, Side(*side), other), *own)
        t, t_slopes = gradient(lambda *side: formulas.dihedral_coefficient(pair, Side(*side), other), *own)
        twist = Variable(0.0)
        with when(abs(t) > SMALLEST_T):
            for _, ik in self._bonds.of(self._i, but=j.r):
                for jl in self._opposite(ik):
                    twist.add(formulas.twist(j.r, ik, jl))

        r = j.r.length()
        energy, (by_length, by_order) = gradient(of_order, r, order + t * twist.value)
        self._tally.add_own_force(j.r, j.r * (by_length / r))
        with when(abs(by_order) > 0):
            self._add_side_forces([by_order * (a + twist.value * b) for a, b in zip(order_slopes, t_slopes)], length)
            with when(abs(t) > SMALLEST_T):
                self.dihedral_sum(lambda *bonds: by_order * t * formulas.twist(*bonds))
        return energy

    def dihedral_sum(self, term: DihedralTerm) -> Number:
        """The sum of `term` over all dihedrals about the pair. Its forces are added."""
        total = Variable(0.0)

        def of_components(ik: Bond, jl: Bond, *both: Number) -> Number:
            return term(Vector(*both[:3]), ik._replace(r=Vector(*both[3:])), jl)

        for slot, ik in self._bonds.of(self._i, but=self._j.r):
            on_k = Variable(Vector())
            for jl in self._opposite(ik):
                value, slopes = gradient(partial(of_components, ik, jl), *self._j.r, *ik.r)
                total.add(value)
                self._force_on_j.add(Vector(*slopes[:3]) * -0.5)
                on_k.add(-Vector(*slopes[3:]))
            self._tally.add_force(self._bonds.other_end(self._i, slot), ik.r, on_k.value)
        return total.value

    def finish(self, energy: Number) -> None:
        """Add half of the pair's `energy`, and the force on j."""
        self._tally.add_energy(0.5 * energy)
        self._tally.add_force(self._j.atom, self._j.r, self._force_on_j.value)

    def _opposite(self, ik: Bond) -> Iterator[Bond]:
        """A loop over the bonds of j that make a dihedral with ik."""
        for _, jl in self._bonds.of(self._j.atom):
            with when(differ(jl.r, -self._j.r) & differ(jl.r, ik.r - self._j.r)):
                yield jl

    def _side(self, atom: Value, pair: Pair, r: Vector, length: Number | None) -> Side:
        sums = [Variable(0.0) for _ in Side._fields]
        for _, ik in self._bonds.of(atom, but=r):
            for total, term in zip(sums, self._terms(pair, r, length, ik)):
                total.add(term)
        return Side(*(total.value for total in sums))

    def _terms(self, pair: Pair, r: Vector, length: Number | None, ik: Bond) -> Side:
        return self._formulas.side(pair, r, r.length() if length is None else length, ik)

    def _add_side_forces(self, slopes: list[Number], length: Number | None) -> None:
        """`slopes` are the energy's derivatives with respect to the sums of this end's Side."""

        def share(hydrogen: Number, coordination: Number, *both: Number) -> Number:
            terms = self._terms(self.pair, Vector(*both[:3]), length, Bond(Vector(*both[3:]), hydrogen, coordination))
            return sum(slope * term for slope, term in zip(slopes, terms))

        for slot, ik in self._bonds.of(self._i, but=self._j.r):
            k = self._bonds.other_end(self._i, slot)
            by_coordination, *both = gradient(partial(share, ik.hydrogen), ik.coordination, *self._j.r, *ik.r)[1]
            self._force_on_j.add(-Vector(*both[:3]))
            self._tally.add_force(k, ik.r, -Vector(*both[3:]))
            with when(abs(by_coordination) > 0):
                self._bonds.add_coordination_forces(self._tally, k, ik.r, by_coordination)
