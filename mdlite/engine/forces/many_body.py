"""The forces of the bond-order potentials, from their formulas and the backend's loop over each atom's neighbours."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from mdlite.backends.interface import VIRIAL_PAIRS
from mdlite.backends.neighbour_list import NeighbourVisit
from mdlite.engine.diagnostics.diagnosis import DISPLACEMENT, LargestForce, largest_pair_forces
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.interface import Force, ForceContext
from mdlite.engine.pair_list.neighbour_list import NeighbourList
from mdlite.formula import Number, Program, Value, Vector, parameter, to_int, trace
from mdlite.physics import bond_order
from mdlite.physics.bond_order import Bond
from mdlite.physics.many_body import potential_of
from mdlite.physics.strain import changes_box
from mdlite.plan import Array, Launch, for_each
from mdlite.settings import Settings
from mdlite.system import System

VIRIAL, ENERGY = 3, 9  # among an atom's totals, which begin with the force on its neighbours


class BondOrderForce(Force):
    allows_any_origin = True

    @staticmethod
    def acts_on(system: System, settings: Settings) -> bool:
        return system.many_body is not None

    def __init__(self, context: ForceContext) -> None:
        system, settings, device = context.system, context.settings, context.device
        self._potential = potential = potential_of(system)
        self.energy_names = [potential.name]
        if changes_box(settings) and settings.coulomb_cutoff < potential.reach:  # it keeps the box to twice that
            remedy = f"with {potential.name} and a changing box, use {potential.reach:g} nm or more."
            raise settings.error("coulomb_cutoff", remedy)
        types = Array.of("many_body_types", potential.types)

        def type_of(atom: Value) -> Number:
            return types[atom] if np.ptp(potential.types) else parameter(potential.types[0])

        def cutoff(i: Value, j: Value) -> Number:
            return potential.cutoff(type_of(i), type_of(j))

        def first_row(*atoms: Value) -> Bond:
            i, j = map(to_int, atoms)
            return bond_order.new_bond(potential, type_of(i), type_of(j), neighbours.separation(i, j))

        neighbours = NeighbourList(context.state, bool(system.box.any()), cutoff, potential.reach, context.overflows)
        self._lists = lists = neighbours.search
        self._totals = Array("many_body_totals", (ENERGY + 1) * lists.pitch)
        visit = NeighbourVisit(
            first_row=trace(first_row, "float", "float"),
            forward_triplet=_of_two_bonds(partial(bond_order.forward_triplet, potential)),
            forward_pair=_of_two_bonds(lambda ij, sums: bond_order.forward_pair(potential, ij, sums[0])),
            backward_triplet=_of_two_bonds(partial(bond_order.backward_triplet, potential)),
            backward_pair=_of_two_bonds(_force_virial_and_energy),
            totals=self._totals,
            forces=context.forces,
            flags=context.flags if neighbours.can_grow else Array("ignored_flags", context.flags.shape[0], np.int32),
        )
        self._launches = [neighbours.check, *device.neighbour_loops(lists, visit)]

    def launches(self, sums: EnergySums | None) -> list[Launch]:
        if sums is None:
            return self._launches

        def add(atom: Value) -> None:
            totals = [self._totals[atom + row * parameter(self._lists.pitch)] for row in range(ENERGY + 1)]
            sums.add_energy(self._potential.name, totals[ENERGY])
            for slot, total in enumerate(totals[VIRIAL:ENERGY]):
                sums.add(slot, total)

        return [*self._launches, for_each("many_body_energy", self._lists.atoms, add)]

    def largest_forces(self, system: System, suspects: np.ndarray) -> Iterable[LargestForce]:
        potential = self._potential

        def forces(atom: int, others: np.ndarray, distances: np.ndarray) -> dict[str, np.ndarray]:
            types = potential.types[atom], potential.types[others]
            r = np.add.outer([DISPLACEMENT, -DISPLACEMENT], distances)
            ahead, behind = 2 * potential.bond_energy(Bond(*types, r, potential.cutoff_function(*types, r)), 0.0)
            return {potential.name: (ahead - behind) / (2 * DISPLACEMENT)}

        return largest_pair_forces(system, suspects, forces)


def _of_two_bonds(function: Callable[[Bond, Bond], Iterable[Number]]) -> Program:
    width = len(Bond._fields)
    return trace(lambda *both: [*function(Bond(*both[:width]), Bond(*both[width:]))], *["float"] * (2 * width))


def _force_virial_and_energy(ij: Bond, sums: Bond) -> list[Number]:
    r_ij, force = [*(ij.direction() * ij.r)], [*bond_order.force_on_j(ij, Vector(*sums[:3]))]
    return [*force, *(r_ij[a] * force[b] for a, b in VIRIAL_PAIRS), ij.energy]
