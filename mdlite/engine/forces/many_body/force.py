"""The force of whichever many-body potential a system has."""

from collections.abc import Iterable
from importlib import import_module

import numpy as np

from mdlite.backends.interface import VIRIAL_PAIRS, Executor
from mdlite.engine.diagnostics.diagnosis import DISPLACEMENT, LargestForce, largest_pair_forces
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.interface import Force, ForceContext
from mdlite.engine.forces.many_body.interface import Atoms, Pass, Potential, Tally
from mdlite.engine.forces.per_atom import PerAtom
from mdlite.errors import InputError
from mdlite.formula import Value, Vector
from mdlite.plan import Launch, Rows, for_each
from mdlite.settings import Settings
from mdlite.system import System

# By `ManyBody.name`, which is also the energy's: a module of this folder and its class, imported when it is used.
POTENTIALS = {
    "Tersoff": "three_body.Tersoff",
    "Stillinger-Weber": "three_body.StillingerWeber",
    "EAM": "eam.EmbeddedAtom",
    **dict.fromkeys(("REBO2", "AIREBO", "AIREBO-M"), "airebo.potential.AireboPotential"),
    "NEP": "nep.Nep",
}


def _potential_class(name: str) -> type[Potential]:
    module, _, kind = POTENTIALS[name].rpartition(".")
    return getattr(import_module(f"{__package__}.{module}"), kind)


class ManyBodyForce(Force):
    allows_any_origin = True

    @staticmethod
    def acts_on(system: System, settings: Settings) -> bool:
        return system.many_body is not None

    def __init__(self, context: ForceContext) -> None:
        given = context.system.many_body
        if not given or given.name not in POTENTIALS or np.shape(given.elements) != (len(context.system),):
            known = " or ".join(POTENTIALS)
            raise InputError(f"a many-body potential must be {known}, with an element for each atom.")
        self._name, self.energy_names = given.name, [given.name]
        self._atoms = Atoms(context, np.asarray(given.elements))
        self._potential = _potential_class(given.name)(given.parameters, self._atoms)
        self._untallied: dict[Pass, Launch] = {}  # the passes that are the same on every step
        self._shares: dict[Pass, Rows] = {}  # two rows for each atom: the virial's six numbers, and the energy

    def launches(self, sums: EnergySums | None) -> list[Launch]:
        passes = [self._launch(each, sums) if callable(each) else each for each in self._potential.passes]
        return [*(launch for each in self._atoms.lists for launch in each.launches), *passes]

    def _launch(self, function: Pass, sums: EnergySums | None) -> Launch:
        atoms, tallies = self._atoms, list[Tally]()

        def run(atom: Value) -> None:
            tallies.append(tally := Tally(atoms, sums is not None, bool(sums and sums.with_energies)))
            function(atom, tally)
            if tally.has_force:
                atoms.add_force(atom, tally.force.value)
            if sums and tally.is_used:
                self._add_to(sums, tally, atom, function)

        if function in self._untallied:
            return self._untallied[function]
        launch = for_each(f"{self._name.lower()}_{function.__name__.strip('_')}", atoms.count, run)
        return launch if tallies[0].is_used else self._untallied.setdefault(function, launch)

    def _add_to(self, sums: EnergySums, tally: Tally, atom: Value, function: Pass) -> None:
        virial = [each.value for each in tally.virial]
        for slot, total in enumerate(virial if tally.has_force else ()):
            sums.add(slot, total)
        if tally.energy:
            sums.add_energy(self._name, tally.energy.value)
            shares = self._shares.setdefault(function, Rows("many_body_shares", 2 * self._atoms.count))
            shares.store(2 * atom, Vector(*virial[:3]), tally.energy.value)
            shares.store(2 * atom + 1, Vector(*virial[3:]))

    def per_atom(self, executor: Executor, system: System) -> PerAtom:
        """The energies and virials of the last step that had energies. An atom has those of the terms centred on it."""
        shares = np.zeros((len(system), 8))
        for rows in self._shares.values():
            shares[self._atoms.members] += executor.read(rows).reshape(-1, 8)
        virials = np.zeros((len(system), 3, 3))
        for column, (a, b) in zip((0, 1, 2, 4, 5, 6), VIRIAL_PAIRS):
            virials[:, a, b] = virials[:, b, a] = -shares[:, column] / 2
        return PerAtom(shares[:, 3], virials)

    def largest_forces(self, system: System, suspects: np.ndarray) -> Iterable[LargestForce]:
        types = np.full(len(system), -1)
        types[self._atoms.members] = self._atoms.types

        def forces(atom: int, others: np.ndarray, distances: np.ndarray) -> dict[str, np.ndarray]:
            r = np.add.outer([DISPLACEMENT, -DISPLACEMENT], distances)
            energies = self._potential.dimer_energy(types[atom], types[others].clip(min=0), r)
            if energies is None:
                return {}
            return {self._name: np.where(types[others] < 0, 0, (energies[0] - energies[1]) / (2 * DISPLACEMENT))}

        return largest_pair_forces(system, suspects[types[suspects] >= 0], forces)
