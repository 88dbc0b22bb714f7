"""Frozen axes, rigid waters and fixed distances, and the degrees of freedom that remain."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mdlite.engine.diagnostics.diagnosis import describe_atom
from mdlite.errors import InputError
from mdlite.jigs import Anchor
from mdlite.physics.centers import members
from mdlite.physics.end_states import in_state_b, mass_changes, state_b_of
from mdlite.settings import Settings
from mdlite.system import Interactions, System


@dataclass(frozen=True)
class Constraints:
    free: np.ndarray  # (N, 3) whether an atom moves along an axis; a virtual site has no motion of its own
    waters: Interactions  # for SETTLE
    bonds: Interactions  # for LINCS; if any are perturbed, a second parameter is how much longer each is in state B
    sets: np.ndarray  # (N,) a number that the atoms share which `bonds` tie together
    holds_atoms: bool  # whether any are frozen or anchored
    pulled: tuple[tuple[int, ...], ...] = ()  # for each constraint of the pull code, an atom of each group

    def degrees_of_freedom(self) -> np.ndarray:
        """(N,) for each atom. A constraint is shared between those of its ends that can move."""
        freedom, moves = self.free.sum(axis=1, dtype=float), self.free[self.bonds.atoms].any(axis=2)
        freedom[self.waters.atoms] -= 1
        np.subtract.at(freedom, self.bonds.atoms, moves / moves.sum(axis=1, keepdims=True))
        # Frozen axes can make constraints redundant, but a set always keeps its translations along the others.
        translations = sum(np.bincount(self.sets, ~axis) == 0 for axis in self.free.T)
        missing = np.maximum(translations - np.bincount(self.sets, freedom), 0) / np.bincount(self.sets)
        freedom += missing[self.sets] * np.isin(np.arange(len(freedom)), self.bonds.atoms)
        for atoms in self.pulled:
            np.subtract.at(freedom, [*atoms], 1 / len(atoms))
        return freedom


def free_axes(system: System, settings: Settings) -> np.ndarray:
    free = np.repeat(system.masses[:, None] > 0, 3, axis=1)
    for group, held in settings.frozen:
        free[group_atoms(system, settings, "frozen", group)] &= ~np.array(held, bool)
    for jig in system.jigs:
        free[jig.atoms] &= not isinstance(jig, Anchor)
    return free


def group_atoms(system: System, settings: Settings, field: str, group: str | tuple[int, ...]) -> np.ndarray:
    """The atoms of a group that is given by name or by indices. An error points at the setting `field`."""
    if not isinstance(group, str):
        if max(group) >= len(system):
            raise settings.error(field, f"there is no atom {max(group)}. Use indices from 0 to {len(system) - 1}.")
        return np.array(group)
    if group not in system.groups and group != "System":
        raise settings.error(field, f"there is no group '{group}'. Add its atoms to System.groups.")
    return system.groups.get(group, np.arange(len(system)))


def water_triangles(waters: Interactions) -> Interactions:
    """Rigid waters as three distances each."""
    return Interactions(
        waters.atoms[:, [0, 1, 0, 2, 1, 2]].reshape(-1, 2), waters.parameters[:, [0, 0, 1]].reshape(-1, 1)
    )


def fixed_distances(system: System) -> tuple[np.ndarray, np.ndarray]:
    """The (count, 2) pairs and the lengths (nm) of all constraints, followed by those of the rigid waters."""
    both = system.constraints, water_triangles(system.settles)
    return np.concatenate([each.atoms for each in both]), np.concatenate([each.parameters[:, 0] for each in both])


def adjacency(pairs: np.ndarray, atoms: int) -> Any:
    """The symmetric, sparse adjacency matrix of the graph that has these edges."""
    from scipy import sparse  # slow to import, and water needs none

    one_way = sparse.csr_matrix((np.ones(len(pairs)), tuple(pairs.T)), (atoms, atoms))
    return one_way + one_way.T


def find_constraints(system: System, settings: Settings) -> Constraints:
    """LINCS takes over the waters that SETTLE cannot serve. A constraint between two frozen atoms is dropped."""
    free, waters = free_axes(system, settings), system.settles
    for atom in system.constraints.atoms[system.masses[system.constraints.atoms] == 0]:
        raise InputError(
            f"atom {atom + 1} ({describe_atom(system, atom)}) has no mass, so it cannot be constrained. "
            "Give the atom a mass, or constrain the atoms that it is built on."
        )
    plain = free[waters.atoms].all(axis=(1, 2)) & np.isclose(*system.masses[waters.atoms[:, 1:].T])
    plain &= ~mass_changes(system, settings)[waters.atoms].any(axis=1)
    plain &= ~np.isin(waters.atoms, system.constraints.atoms).any(axis=1)
    triangles = water_triangles(Interactions(waters.atoms[~plain], waters.parameters[~plain]))

    pairs = np.sort(np.concatenate([system.constraints.atoms, triangles.atoms]), axis=1)
    lengths = np.concatenate([system.constraints.parameters, triangles.parameters])
    if (b := state_b_of(system, settings)) and b.constraints:
        in_b = np.concatenate([in_state_b(system).constraints.parameters, triangles.parameters])
        lengths = np.hstack([lengths, in_b - lengths])
    kept = np.unique(pairs.astype(np.int64) @ [len(system), 1], return_index=True)[1]
    kept = kept[free[pairs[kept]].any(axis=(1, 2))]
    sets = np.arange(len(system), dtype=np.int32)
    if len(kept):
        from scipy.sparse.csgraph import connected_components

        sets = connected_components(adjacency(pairs[kept], len(system)), directed=False)[1]
    return Constraints(
        free,
        waters if plain.all() else Interactions(waters.atoms[plain], waters.parameters[plain]),
        Interactions(pairs[kept], lengths[kept]),
        sets,
        holds_atoms=not free[system.masses > 0].all(),
        pulled=tuple(
            tuple(members(system, group).atoms[0] for group in coordinate.measures[0].groups if group)
            for coordinate in settings.pull
            if coordinate.kind == "constraint"
        ),
    )
