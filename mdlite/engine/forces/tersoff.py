"""The launches of the Tersoff potential: a check of the neighbour lists, and the backend's bond-order loops."""

from collections.abc import Iterable
from functools import reduce

import numpy as np

from mdlite.backends.bond_order import SLOTS_PER_ATOM, BondOrderProblem
from mdlite.engine.diagnostics.diagnosis import DISPLACEMENT, LargestForce, largest_pair_forces
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.interface import Force, ForceContext
from mdlite.engine.state import load_box
from mdlite.errors import InputError
from mdlite.formula import (
    Number,
    Value,
    Vector,
    floor,
    gradient,
    maximum,
    minimum,
    parameter,
    select,
    to_float,
    to_int,
    trace,
)
from mdlite.formula.functions import multiply_high
from mdlite.physics import tersoff
from mdlite.plan import Array, Launch, Rows, for_each
from mdlite.settings import Settings
from mdlite.system import System

SKIN = 0.07  # nm; it leaves out graphene's third neighbours
_SCATTER = 0x9E3779B1  # 2^32 over the golden ratio, for multiplicative hashing


class Tersoff(Force):
    """Its lists check themselves against the positions, so they need no place in the State."""

    energy_names = ("Tersoff",)

    @staticmethod
    def acts_on(system: System, settings: Settings) -> bool:
        return bool(len(system.tersoff))

    def __init__(self, context: ForceContext) -> None:
        system, settings, state, forces = context[:4]
        device = context.device
        if np.shape(system.tersoff) != (len(system),) or not np.isin(system.tersoff, tersoff.ELEMENTS).all():
            raise InputError(f"Tersoff needs an element for each atom: {' or '.join(tersoff.ELEMENTS)}.")
        elements = (system.tersoff == tersoff.ELEMENTS[1]).astype(float)
        self._state, self._elements = state, Array.of("tersoff_elements", elements)
        self._cutoff, self._periodic = tersoff.longest_bond(system), bool(system.box.any())
        tersoff.check_cell(system)
        if settings.barostat != "no" and settings.coulomb_cutoff < self._cutoff:  # it keeps the box to twice that
            raise settings.error("coulomb_cutoff", f"with Tersoff and a barostat, use {self._cutoff:g} nm or more.")
        stale = Array("stale_candidates", 2, np.int32)
        stale.initial = np.ones(2, np.int32)
        self._problem = BondOrderProblem(
            first_slot=trace(self._first_slot, "float", "float"),
            gap=trace(self._gap, "float", "float"),
            arm=trace(self._arm, "float", "float"),
            crowding=trace(_crowding, *["float"] * 10),
            bond=trace(_bond, *["float"] * 6),
            skin=SKIN,
            atoms=state.atoms,
            positions=state.current.positions,
            box=state.current.box,
            listed_positions=Rows("listed_positions", state.atoms),
            listed_box=Rows("listed_box", 3),
            stale=stale,
            claims=Array("slot_claims", SLOTS_PER_ATOM * state.atoms, np.int32),
            forces=forces,
        )
        self._loops = device.bond_order_loops(self._problem)
        self._check = for_each("check_candidates", state.atoms, self._check_atom)

    def launches(self, sums: EnergySums | None) -> list[Launch]:
        return [self._check, *self._loops(sums, sums.slots[self.energy_names[0]] if sums else -1)]

    def largest_forces(self, system: System, suspects: np.ndarray) -> Iterable[LargestForce]:
        elements = (system.tersoff == tersoff.ELEMENTS[1]).astype(float)

        def forces(atom: int, others: np.ndarray, distances: np.ndarray) -> dict[str, np.ndarray]:
            ahead, behind = (
                2 * tersoff.bond_energy(Vector(distances + shift), 0.0, elements[atom], elements[others])
                for shift in (DISPLACEMENT, -DISPLACEMENT)
            )
            return {self.energy_names[0]: (ahead - behind) / (2 * DISPLACEMENT)}

        return largest_pair_forces(system, suspects, forces)

    def _check_atom(self, atom: Value) -> None:
        """No separation has changed by more than two atoms' moves and the change of three of each box vector."""
        problem, position, box = self._problem, self._state.current.positions[atom], self._state.box()
        move, allowed = position - problem.listed_positions[atom], SKIN
        if self._periodic:
            listed = load_box(problem.listed_box)
            exact = reduce(minimum, (listed.a.x, listed.b.y, listed.c.z)) / 2  # the range of a minimum image
            strain = sum((now - then).length() for now, then in zip(box, listed))
            move, allowed = box.minimum_image(move), minimum(SKIN, exact - parameter(self._cutoff)) - 3 * strain
        finite = position.dot(position) < 1e30  # a run that has blown up is not worth a search
        problem.stale.raise_flag(0, finite & ~(2.01 * move.length() < allowed))
        for slot in range(SLOTS_PER_ATOM):
            problem.claims[atom * SLOTS_PER_ATOM + slot] = 0

    def _first_slot(self, atom: Value, nearby: Value) -> list[Number]:
        position, width = self._state.current.positions[to_int(atom)], parameter(1.001 * (self._cutoff + SKIN))
        thirds = [floor((nearby + 0.5) / 3**axis) for axis in range(4)]
        key: Number = 0
        for axis, (coordinate, across) in enumerate(zip(position, self._state.box().reciprocal())):
            step = thirds[axis] - 3 * thirds[axis + 1] - 1
            if self._periodic:
                count = maximum(floor(1 / (across.length() * width)), 1.0)
                cell = floor(position.dot(across) * count) + step
                cell = cell - count * floor((cell + 0.5) / count)
            else:
                cell = floor(coordinate / width) + step
            key = (key + to_int(minimum(maximum(cell, -1e9), 1e9))) * _SCATTER
            key = key ^ key >> 15
        return [to_float(multiply_high(key * _SCATTER, parameter(SLOTS_PER_ATOM * self._state.atoms)))]

    def _gap(self, *atoms: Value) -> list[Number]:
        (own, other), positions = map(to_int, atoms), self._state.current.positions
        separation = positions[other] - positions[own]
        if self._periodic:
            separation = self._state.box().minimum_image(separation)
        distance = separation.length() - tersoff.cutoff(self._elements[own], self._elements[other])
        return [select(own.equals(other), 1.0, distance)]

    def _arm(self, *atoms: Value) -> list[Number]:
        (own, other), state = map(to_int, atoms), self._state
        x, y, z = state.box().separation(state.position(own), state.position(other))
        return [select(own.equals(other), 1.0, x), y, z, self._elements[own], self._elements[other]]


def _crowding(*arms: Value) -> list[Number]:
    def share(*both: Value) -> Number:
        return tersoff.crowding(Vector(*both[:3]), Vector(*both[3:]), *arms[8:])

    value, slopes = gradient(share, *arms[:3], *arms[5:8])
    return [value, *slopes]


def _bond(x: Value, y: Value, z: Value, center: Value, end: Value, zeta: Value) -> list[Number]:
    energy, slopes = gradient(lambda *at: tersoff.bond_energy(Vector(*at[:3]), at[3], center, end), x, y, z, zeta)
    return [energy, *slopes]
