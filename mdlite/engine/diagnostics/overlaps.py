"""Bin the atoms into cells on the host, to find their local density and any that share a position."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from mdlite import limits
from mdlite.engine.diagnostics.diagnosis import describe_atom
from mdlite.errors import InputError
from mdlite.system import System

SAME_PLACE = 1e-4  # nm
# With a rest length of 0, these terms are smooth where their atoms meet.
SMOOTH_AT_ZERO = ("harmonic_bond", "harmonic_potential", "quartic_bond", "restraint_potential")


def local_density(system: System) -> float:
    """Atoms per nm^3 around a typical atom: more than the mean if part of the box is empty."""
    system = _boxed(system)
    counts = np.clip(system.box.diagonal(), 1, 10**6).astype(np.int64)
    filled, volume = np.unique(_cells(system, counts), return_counts=True)[1], system.box.diagonal().prod()
    return float(max(len(system), filled @ (filled - 1) / len(system) * counts.prod()) / volume)


def overlaps(system: System) -> Iterator[tuple[int, str]]:
    """Each atom that is in the place of an earlier one, and the refusal."""
    first, second = _in_one_place(system, np.flatnonzero(system.masses > 0))  # virtual sites are yet to be placed
    if len(first):
        interacting = ~_excluded(system, first, second) | _share_a_term(system, first, second)
        for one, other in zip(first[interacting], second[interacting]):
            names = f"{one + 1} and {other + 1} ({describe_atom(system, one)} and {describe_atom(system, other)})"
            yield int(other), f"atoms {names} overlap: they are at the same position. Move or remove one of them."


def has_site_on_particle(system: System) -> bool:
    """Whether a virtual site is in the very place of another particle, as in Go-Martini. The sites must be placed."""
    return bool(system.virtual_sites) and len(_in_one_place(system, np.arange(len(system)))[0]) > 0


def check_sites_apart(system: System) -> None:
    if not system.virtual_sites:
        return
    first, second = _in_one_place(system, np.arange(len(system)))
    types, charges = (system.atom_types[first], system.atom_types[second]), system.charges
    interacting = (system.c6[types] != 0) | (system.c12[types] != 0) | (charges[first] * charges[second] != 0)
    interacting[interacting] = ~_excluded(system, first[interacting], second[interacting])
    for one, other in zip(first[interacting].tolist(), second[interacting].tolist()):
        raise InputError(
            f"{describe_atom(system, one)} and {describe_atom(system, other)} (atoms {one + 1} and {other + 1}) are at "
            "the same position once virtual sites are placed, and interact, so their energy is infinite. "
            "List them under [ exclusions ]."
        )


def _boxed(system: System) -> System:
    """In vacuum, the system in a box just around it. Atoms that have flown very far fold back into that."""
    if system.box.any():
        return system
    return replace(system, box=np.diag(np.ptp(system.positions, axis=0).clip(max=limits.BOX_LENGTH) + 0.3))


def _cells(system: System, counts: np.ndarray, offset: float = 0.0) -> np.ndarray:
    """Each atom's cell when the box is cut into `counts` parts along its vectors."""
    cells = (system.positions @ np.linalg.inv(system.box) % 1 * counts + offset).astype(np.int64) % counts
    return np.ravel_multi_index(tuple(cells.T), tuple(counts))


def _in_one_place(system: System, atoms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of these atoms that have the same position. Each atom is paired only with the next such one."""
    system = _boxed(system)
    cells = _cells(system, np.clip(system.box.diagonal() / SAME_PLACE, 1, 2 * 10**6).astype(np.int64), 0.5)[atoms]
    order = np.argsort(cells, kind="stable")
    shared = np.flatnonzero(np.diff(cells[order]) == 0)
    return atoms[order[shared]], atoms[order[shared + 1]]


def _excluded(system: System, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.isin(first * len(system) + second, system.exclusions @ np.array([len(system), 1]))


def _share_a_term(system: System, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Which of these pairs, each with the lower atom first, leave a term or a constraint without a direction."""
    shared = np.zeros(len(first), bool)
    for name, listed in ("", system.settles), ("", system.constraints), *system.terms.items():
        directed = listed.atoms[listed.parameters[:, 0] != 0] if name in SMOOTH_AT_ZERO else listed.atoms
        rows = np.sort(directed, axis=1).astype(np.int64)
        for lower, higher in combinations(rows.T, 2):
            shared |= np.isin(first * len(system) + second, lower * len(system) + higher)
    return shared
