"""AIREBO's Lennard-Jones term, in three passes: the many distant pairs, the joined ones, and the few that remain.

In diamond an atom has 780 pairs. All but 46 are too far apart for b* or a path of bonds to matter, 40 of those are
joined by whole bonds and have no energy, and 6 need a bond order.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from mdlite.engine.forces.many_body.airebo.bonds import Bonds
from mdlite.engine.forces.many_body.airebo.order import Environment
from mdlite.engine.forces.many_body.airebo.paths import Paths
from mdlite.engine.forces.many_body.interface import Atoms, Tally
from mdlite.engine.forces.many_body.neighbours import Neighbour
from mdlite.formula import Value, Variable, gradient, longest, loop, maximum, minimum, parameter, select, when
from mdlite.physics.airebo.energies import Airebo
from mdlite.plan import Slots

MOST_CLOSE = 160  # pairs of an atom that there is room for at first


class UnbondedPairs:
    def __init__(self, formulas: Airebo, bonds: Bonds, atoms: Atoms) -> None:
        self._formulas, self._bonds, self._atoms, self._paths = formulas, bonds, atoms, Paths(formulas, bonds)
        self._pairs = atoms.neighbour_list(float(formulas.pair_cutoff.max()))
        self._capacity = min(MOST_CLOSE * atoms.growth, self._pairs.capacity)
        self._close = Slots("airebo_close", self._capacity + 1, atoms.count, np.int32)  # rows of the supercell
        self._close_counts = Slots("airebo_close_counts", 1, atoms.count, np.int32)
        self.passes = [self._add_distant, self._drop_joined, self._add_close]

    def _close_to(self, i: Value) -> Iterator[Neighbour]:
        """A loop over neighbours whose `slot` is their row."""
        of_row = self._pairs.row_reader(i)
        for place in loop(self._close_counts[0, i]):
            yield of_row(self._close[place, i])

    def _add_distant(self, i: Value, tally: Tally) -> None:
        """Add the distant pairs and list the close ones. If only one end lists a pair, the result is the same."""
        reach, kept, capacity = 1.001 * self._paths.reach_squared(i), Variable(0), parameter(self._capacity)
        of_row, count = self._pairs.row_reader(i), self._pairs.count(i)
        for slot in loop(longest(count)):
            j = of_row(row := self._pairs.row(i, slot))
            pair, squared, r = self._bonds.pair_with(i, j), j.r.dot(j.r), j.r.length()
            is_close = squared < maximum(reach, pair.pick(self._formulas.shielding_cutoff**2))
            energy, (slope,) = gradient(partial(self._formulas.pair_energy, pair), r)
            tally.add_energy(select((slot < count) & ~is_close, 0.5 * energy, 0.0))
            tally.add_own_force(j.r, j.r * select((slot < count) & ~is_close, slope * (1 / r), 0.0))
            self._close[minimum(kept.value, capacity), i] = row  # stored in any case, which is faster than a branch
            kept.add(select((slot < count) & is_close, 1, 0))
        self._atoms.overflow_if(kept.value > capacity, i)
        self._close_counts[0, i] = minimum(kept.value, capacity)

    def _drop_joined(self, i: Value, tally: Tally) -> None:
        kept = Variable(0)
        for j in self._close_to(i):
            with when(~self._paths.are_joined(i, j)):
                self._close[kept.value, i] = j.slot
                kept.add(1)
        self._close_counts[0, i] = kept.value

    def _add_close(self, i: Value, tally: Tally) -> None:
        formulas = self._formulas
        for j in self._close_to(i):
            around, path = Environment(formulas, self._bonds, tally, i, j), self._paths.best(i, j)
            of_order = partial(formulas.shielded_pair_energy, around.pair, path.weight)
            energy = around.energy(of_order, around.pair.pick(formulas.full_length))
            with when((path.weight > 0) & (path.weight < 1)):
                self._paths.add_forces(tally, i, j, path, 0.5 * energy / (1 - path.weight))
            around.finish(energy)
