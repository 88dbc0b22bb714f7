"""The short-range and 1-4 energies between pairs of groups, as GROMACS reports them for `energygrps`."""

from itertools import combinations_with_replacement

import numpy as np

from mdlite import limits
from mdlite.backends.cpu.group_pairs import GroupPairs
from mdlite.engine.forces.bonded import prepared_instances
from mdlite.engine.forces.nonbonded import Nonbonded
from mdlite.engine.pair_list.vacuum import with_finite_cutoffs
from mdlite.engine.state import scaled_charges
from mdlite.physics.box import pair_separations, wrapped
from mdlite.physics.terms.pairs import pair
from mdlite.settings import Settings
from mdlite.system import System


class EnergyGroups:
    """The largest group, which is mostly the solvent, costs nothing: its own energy is what the others leave."""

    def __init__(self, system: System, settings: Settings, nonbonded: Nonbonded) -> None:
        if settings.free_energy:
            raise settings.error("energy_groups", "a perturbed energy cannot be split. Leave it or free-energy out.")
        self._names, self._group_of = _partition(system, settings)
        # Walls add to the total, from which nothing then follows.
        self._largest = None if settings.has_walls else int(np.bincount(self._group_of).argmax())
        self._slab_gap = 2 * settings.coulomb_cutoff if settings.has_walls else 0.0
        self._listed = prepared_instances("pair", system, settings) if system.terms.get("pair") else None
        self._short_range = GroupPairs(
            nonbonded.pair_formula(with_lennard_jones=True, with_energies=True),
            np.column_stack([scaled_charges(system, settings), nonbonded.lennard_jones_numbers]),
            system.exclusions,
            float(with_finite_cutoffs(settings).coulomb_cutoff),
            bool(system.box.any()),
            self._group_of,
            len(self._names),
            skipped=self._largest,
        )

    def split(self, energies: dict[str, float], positions: np.ndarray, box: np.ndarray) -> dict[str, float]:
        """`energies` are the whole system's. The virtual sites must be placed."""
        if self._slab_gap:  # z has no period, so its images are put out of reach
            positions = positions - [0, 0, positions[:, 2].min()]
            box = np.vstack([box[:2], [0, 0, positions[:, 2].max() + self._slab_gap]])
        # Each pair is met from both sides. Half an atom's energy with itself, as an excluded pair, is its self energy.
        halves, largest = self._short_range(wrapped(positions, box)[0], box) / 2, self._largest
        if largest is not None:
            total = np.array([energies["Coulomb (SR)"], energies["LJ (SR)"]])
            halves[largest] = halves[:, largest]
            halves[largest, largest] = total - halves.sum(axis=(0, 1))
        tables = {"Coul-SR": halves[..., 0], "LJ-SR": halves[..., 1], **self._listed_energies(positions, box)}
        return {
            f"{term}:{self._names[i]}-{self._names[j]}": float(table[i, j] + table[j, i] if i < j else table[i, i])
            for i, j in combinations_with_replacement(range(len(self._names)), 2)
            for term, table in tables.items()
        }

    def _listed_energies(self, positions: np.ndarray, box: np.ndarray) -> dict[str, np.ndarray]:
        """(groups, groups) for each term of the 1-4 pairs, by the groups of the first and the second atom."""
        if not self._listed:
            return {}
        (first, second), count = self._listed.atoms.T, len(self._names)
        separations = pair_separations(positions, self._listed.atoms, box)
        lennard_jones, coulomb = pair(separations, *self._listed.parameters.T)
        cells = self._group_of[first] * count + self._group_of[second]
        parts = {"Coul-14": coulomb, "LJ-14": lennard_jones}
        return {term: np.bincount(cells, part, count**2).reshape(count, count) for term, part in parts.items()}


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
