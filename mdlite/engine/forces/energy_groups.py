"""The short-range and 1-4 energies between pairs of groups, as GROMACS reports them for `energygrps`.

The pair loops give one Coulomb and one Lennard-Jones sum, so they go over the same list once for each pair of groups.
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from mdlite import limits
from mdlite.backends.interface import COULOMB_SLOT, LENNARD_JONES_SLOT, Executor, Loops, PairFormulas
from mdlite.engine.forces.bonded import prepared_instances
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.interface import ForceContext
from mdlite.engine.state import scaled_charges
from mdlite.formula import Number, Value, Vector, parameter, select, trace
from mdlite.physics.box import Box
from mdlite.physics.lj_pme import DispersionEwald, own_c6
from mdlite.physics.terms.pairs import pair
from mdlite.plan import Launch, once
from mdlite.settings import Settings
from mdlite.system import System

Interaction = Callable[..., list[Number]]  # as in `PairFormulas`
SLOTS = [COULOMB_SLOT, LENNARD_JONES_SLOT]


class EnergyGroups:
    def __init__(self, context: ForceContext, self_energy: float) -> None:
        """`self_energy` is that of a unit charge, which GROMACS counts within the atom's own group."""
        system, settings, self._state = context.system, context.settings, context.state
        self._names, self._group_of = _partition(system, settings)
        self.labels = self._group_of + 1  # for the pair loops, in the place of the second Lennard-Jones number
        self._pairs = list(combinations_with_replacement(range(len(self._names)), 2))
        self._self_energies = self_energy * np.bincount(self._group_of, scaled_charges(system, settings) ** 2)
        mesh_energy = DispersionEwald(settings).self_energy if settings.vdw == "pme" else 0.0
        self._mesh_energies = mesh_energy * np.bincount(self._group_of, own_c6(system))  # LJ-PME's self energies
        self._listed = prepared_instances("pair", system, settings) if system.terms.get("pair") else None
        self._largest = int(np.bincount(self._group_of).argmax())  # its own energy is what the others leave
        if settings.has_walls:  # but the total has their energy too
            self._largest = -1
        self._sums: dict[tuple[int, int], EnergySums] = {}
        self._total: EnergySums | None = None

    def launches(self, loops: Loops, interact: Interaction, total: EnergySums) -> list[Launch]:
        """They add no force. `total` has the energies of all pairs."""
        self._total, launches = total, list[Launch]()
        for groups in self._pairs:
            if groups != (self._largest, self._largest):
                self._sums[groups] = sums = EnergySums([], with_energies=True).watch()
                program = trace(partial(_energies_between, groups, interact), "float", "bool", *["float"] * 5)
                launches += [once("clear", sums.clear), *loops.forces(PairFormulas(program, program, True), None, sums)]
        return launches

    def read(self, executor: Executor) -> dict[str, float]:
        count = len(self._names)
        short_range = np.zeros((count, count, 2))
        for groups, sums in self._sums.items():
            short_range[groups] = executor.read(sums)[SLOTS]
        if self._total and self._largest >= 0:
            short_range[self._largest, self._largest] = executor.read(self._total)[SLOTS] - short_range.sum(axis=(0, 1))
        for group, energies in enumerate(zip(self._self_energies, self._mesh_energies)):
            short_range[group, group] += energies
        tables = {"Coul-SR": short_range[..., 0], "LJ-SR": short_range[..., 1], **self._listed_energies(executor)}
        return {
            f"{term}:{self._names[first]}-{self._names[second]}": float(table[first, second])
            for first, second in self._pairs
            for term, table in tables.items()
        }

    def _listed_energies(self, executor: Executor) -> dict[str, np.ndarray]:
        """Of the 1-4 pairs, which are few enough for the host. Each table is (groups, groups)."""
        if not self._listed:
            return {}
        (first, second), count = self._listed.atoms.T, len(self._names)
        positions, box = self._state.read_positions(executor), self._state.read_box(executor)
        separations = Box(*(Vector(*row) for row in box)).minimum_image(
            Vector(*(positions[second] - positions[first]).T)
        )
        lennard_jones, coulomb = pair(separations, *self._listed.parameters.T)
        groups = self._group_of[first], self._group_of[second]
        cells = np.minimum(*groups) * count + np.maximum(*groups)
        parts = {"Coul-14": coulomb, "LJ-14": lennard_jones}
        return {term: np.bincount(cells, part, count**2).reshape(count, count) for term, part in parts.items()}


def _energies_between(groups: tuple[int, int], interact: Interaction, *arguments: Value) -> list[Number]:
    *_, label_i, _, label_j = arguments
    first, second = (parameter(group + 1.0) for group in groups)
    distance = abs(label_i + label_j - (first + second)) + abs(label_i * label_j - first * second)  # 0 in either order
    _, *energies = interact(*arguments)
    return [0.0, *(select(distance < 0.5, energy, 0.0) for energy in energies)]


def _partition(system: System, settings: Settings) -> tuple[list[str], np.ndarray]:
    """The groups' names, with "rest" for any other atoms, and each atom's group."""
    names = list(settings.energy_groups)
    if len(names) > limits.ENERGY_GROUPS:
        raise settings.error("energy_groups", f"{len(names)} groups are too many. Use at most {limits.ENERGY_GROUPS}.")
    group_of = np.full(len(system), len(names))
    for number, name in enumerate(names):
        if name not in system.groups and name != "System":
            raise settings.error("energy_groups", f"there is no group '{name}'. --index or System.groups adds others.")
        atoms = system.groups.get(name, np.arange(len(system)))
        for atom in atoms[group_of[atoms] < number][:1].tolist():
            cause = f"atom {atom + 1} is in both {names[group_of[atom]]} and {name}"
            raise settings.error("energy_groups", f"{cause}. Choose groups that share no atom.")
        group_of[atoms] = number
    return [*names, "rest"] if len(names) in group_of else names, group_of
