"""Each atom's bonds at this step, packed so that another atom gets one of them with a single load."""

from collections.abc import Iterator
from functools import partial

from mdlite.engine.forces.many_body.interface import Atoms, Tally
from mdlite.engine.forces.many_body.neighbours import Neighbour
from mdlite.formula import Number, Value, Variable, Vector, gradient, loop, parameter, select, when
from mdlite.physics.airebo.energies import Airebo, Bond, Pair
from mdlite.plan import Array, Rows

MOST_BONDS = 12  # of an atom, that there is room for at first
SAME_PLACE = 1e-3  # nm. In a small cell an atom's number does not tell which of its images is meant.


class Bonds:
    def __init__(self, formulas: Airebo, atoms: Atoms) -> None:
        self._formulas, self._atoms = formulas, atoms
        candidates = atoms.neighbour_list(float(formulas.bond_cutoff.max()))
        self.list = candidates.within(lambda *types: self.pair(*types).pick(formulas.bond_cutoff), MOST_BONDS)
        self._coordinations = Array("airebo_coordinations", atoms.count)
        # The vector, and the neighbour's coordination, or -1 if it is hydrogen.
        self._rows = Rows("airebo_bonds", atoms.count * self.list.capacity)
        self.passes = [self._coordinate, self._pack]

    def is_hydrogen(self, atom_type: Number) -> Number:
        elements = list(self._atoms.elements)
        return atom_type.equals(elements.index("H")) if len(elements) > 1 else elements == ["H"]

    def pair(self, first_type: Number, second_type: Number) -> Pair:
        return Pair(self.is_hydrogen(first_type), self.is_hydrogen(second_type))

    def pair_with(self, i: Value, j: Neighbour) -> Pair:
        return self.pair(self._atoms.type_of(i), j.type)

    def at(self, atom: Value, slot: Value) -> Bond:
        r, coordination = self._rows.load(atom * parameter(self.list.capacity) + slot)
        return Bond(r, coordination < 0 if len(self._atoms.elements) > 1 else self.is_hydrogen(0), coordination)

    def of(self, atom: Value, but: Vector | None = None) -> Iterator[tuple[Value, Bond]]:
        """A loop over an atom's bonds and their slots, without the one to the atom that lies at `but` from it."""
        for slot in loop(self.list.count(atom)):
            bond = self.at(atom, slot)
            if but is None:
                yield slot, bond
            else:
                with when(differ(bond.r, but)):
                    yield slot, bond

    def other_end(self, atom: Value, slot: Value) -> Value:
        return self.list.at(atom, slot).atom

    def add_coordination_forces(self, tally: Tally, k: Value, r_ik: Vector, slope: Number) -> None:
        """`slope` is the derivative of the energy with respect to the coordination of k, which lies at r_ik."""
        for n in self.list.of(k):
            _, (by_length,) = gradient(partial(self._formulas.weight, self.pair_with(k, n)), r := n.r.length())
            force = n.r * (slope * by_length / r)
            tally.add_force(k, r_ik, force)
            tally.add_force(n.atom, r_ik + n.r, -force)

    def _coordinate(self, i: Value, tally: Tally) -> None:
        total = Variable(0.0)
        for j in self.list.of(i):
            total.add(self._formulas.weight(self.pair_with(i, j), j.r.length()))
        self._coordinations[i] = total.value

    def _pack(self, i: Value, tally: Tally) -> None:
        for j in self.list.of(i):
            coordination = select(self.is_hydrogen(j.type), -1.0, self._coordinations[j.atom])
            self._rows.store(i * parameter(self.list.capacity) + j.slot, j.r, coordination)


def differ(first: Vector, second: Vector) -> Number:
    return (first - second).dot(first - second) > SAME_PLACE**2
