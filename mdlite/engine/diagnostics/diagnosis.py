"""Find the term that pushed some atoms hardest. It works on the host in FP64, where a device's forces may overflow."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mdlite.engine.forces.bonded import prepared_instances
from mdlite.formula import Vector
from mdlite.physics import tersoff
from mdlite.physics.box import Box
from mdlite.physics.constants import COULOMB
from mdlite.physics.terms import TERMS
from mdlite.physics.terms.user import user_energy
from mdlite.settings import Settings
from mdlite.system import Interactions, System

NUDGE = 1e-7  # nm, for finite differences
PAIR_TERMS = "LJ (SR)", "Coulomb (SR)", "Tersoff"


class Push(NamedTuple):
    force: float  # kJ/mol/nm; infinite if it has no value
    term: str  # the name of its energy
    atoms: tuple[int, ...]
    distance: float | None = None  # nm, if there are two atoms


def hardest_push(system: System, settings: Settings, suspects: np.ndarray) -> Push | None:
    """On the `suspects`, or on the virtual sites that they carry."""
    for sites in system.virtual_sites.values():
        suspects = np.union1d(suspects, sites.atoms[np.isin(sites.atoms, suspects).any(axis=1), 0])
    box = Box.from_rows(*(Vector(*row) for row in system.box))
    pushes = [push for atom in suspects.tolist() for push in _of_pairs(system, settings, box, atom)]
    for name, energy, listed in _listed_terms(system, settings, box):
        if (near := np.isin(listed.atoms, suspects).any(axis=1)).any():
            pushes.append(_of_listed(system, box, name, energy, listed.atoms[near], listed.parameters[near]))
    return max((push for push in pushes if push.force > 0), default=None, key=lambda push: push.force)


def _of_pairs(system: System, settings: Settings, box: Box, atom: int) -> Iterator[Push]:
    """Screening and shifts make no difference to a clash."""
    others = np.flatnonzero(np.arange(len(system)) != atom)
    distances = box.minimum_image(Vector(*(system.positions[others] - system.positions[atom]).T)).length()
    included = ~np.isin(others, system.exclusions[(system.exclusions == atom).any(axis=1)])
    types = system.atom_types[atom], system.atom_types[others]
    lennard_jones = (12 * system.c12[types] / distances**6 - 6 * system.c6[types]) / distances**7
    coulomb = COULOMB / settings.epsilon_r * system.charges[atom] * system.charges[others] / distances**2
    forces = [np.where(included & (distances < settings.coulomb_cutoff), each, 0) for each in (lennard_jones, coulomb)]
    if len(system.tersoff):
        elements = (system.tersoff == tersoff.ELEMENTS[1]).astype(float)
        ahead, behind = (
            2 * tersoff.bond_energy(Vector(distances + nudge), 0.0, elements[atom], elements[others])
            for nudge in (NUDGE, -NUDGE)
        )
        forces.append((ahead - behind) / (2 * NUDGE))
    for name, force in zip(PAIR_TERMS, forces) if len(others) else ():
        worst = int(np.argmax(sizes := np.nan_to_num(np.abs(force))))
        yield Push(float(sizes[worst]), name, tuple(sorted((atom, int(others[worst])))), float(distances[worst]))


def _listed_terms(system: System, settings: Settings, box: Box) -> Iterator[tuple[str, Callable, Interactions]]:
    for name in filter(system.terms.get, system.terms):
        term, listed = TERMS[name], prepared_instances(name, system, settings)
        table = term.lookup(system) if term.lookup else None
        energy = term.formula if table is None else partial(term.formula, table=table.ravel(), shape=table.shape)
        if listed.atoms.shape[1] == 1:
            energy = partial(_restrained, energy, box)
        yield " and ".join(term.energy_names), energy, listed
    for user in system.user_terms:
        yield user.name, partial(user_energy, user), user.listed


def _restrained(formula: Callable, box: Box, position: Vector, *line: Any) -> Any:
    reference = Vector(*line[:3]) + box.a * line[3] + box.b * line[4] + box.c * line[5]
    return formula(box.minimum_image(position - reference), *line[6:])


def _of_listed(system: System, box: Box, name: str, energy: Callable, atoms: np.ndarray, values: np.ndarray) -> Push:
    points = system.positions[atoms].transpose(1, 2, 0)  # (atoms of each, 3, instances)
    vectors = np.array([[*box.minimum_image(Vector(*bond))] for bond in np.diff(points, axis=0)] or points)

    def total(nudged: np.ndarray) -> Any:
        parts = energy(*(Vector(*vector) for vector in nudged), *values.T)
        return np.zeros(len(atoms)) + (sum(parts) if isinstance(parts, tuple) else parts)

    nudges = np.eye(3 * len(vectors)).reshape(-1, len(vectors), 3, 1) * NUDGE
    slopes = np.array([total(vectors + nudge) - total(vectors - nudge) for nudge in nudges]) / (2 * NUDGE)
    sizes = np.linalg.norm(slopes.reshape(len(vectors), 3, -1), axis=1).max(axis=0)
    worst = int(np.argmax(sizes := np.where(np.isnan(sizes), np.inf, sizes)))
    distance = float(np.linalg.norm(vectors[0, :, worst])) if atoms.shape[1] == 2 else None
    return Push(float(sizes[worst]), name, tuple(atoms[worst].tolist()), distance)
