"""Plain sums over all pairs in FP64, which share no code with mdlite."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.special import erfc

from .systems import COULOMB


class Result(NamedTuple):
    energy: float
    forces: np.ndarray
    virial: np.ndarray


def pairs_within(positions, box, cutoff):
    """i < j, and the vector from each image of j that is within the cut-off to i."""
    first, second = np.triu_indices(len(positions), 1)
    fractions = (positions[first] - positions[second]) @ np.linalg.inv(box)
    nearest, found = (fractions - np.rint(fractions)) @ box, []
    for shift in itertools.product((-1, 0, 1), repeat=3):
        vectors = nearest + shift @ box
        close = np.einsum("ij,ij->i", vectors, vectors) < cutoff**2
        found.append((first[close], second[close], vectors[close]))
    return [np.concatenate(column) for column in zip(*found)]


def pair_sum(system, cutoff, potential):
    """`potential(r, i, j, excluded)` must be smooth in r: forces come from central differences."""
    i, j, vectors = pairs_within(system.positions, system.box, cutoff)
    r, excluded = np.linalg.norm(vectors, axis=1), np.isin(i * len(system) + j, system.exclusions @ [len(system), 1])
    slope = (potential(r + 1e-6, i, j, excluded) - potential(r - 1e-6, i, j, excluded)) / 2e-6
    on_first, forces = -vectors * (slope / r)[:, None], np.zeros((len(system), 3))
    np.add.at(forces, i, on_first)
    np.add.at(forces, j, -on_first)
    return Result(potential(r, i, j, excluded).sum(), forces, -vectors.T @ on_first / 2)


def ewald(system):
    """Converged, for a box of about 2 nm. The splitting differs from any that mdlite uses."""
    beta, charges, volume = 4.5, system.charges * COULOMB**0.5, np.linalg.det(system.box)
    real = pair_sum(system, 1.0, lambda r, i, j, excluded: charges[i] * charges[j] * (erfc(beta * r) - excluded) / r)
    counts = np.indices((33, 33, 33)).reshape(3, -1).T - 16
    waves = 2 * np.pi * counts[counts.any(axis=1)] @ np.linalg.inv(system.box).T
    squared, phases = (waves**2).sum(axis=1), np.exp(1j * waves @ system.positions.T)
    weights, structure = 2 * np.pi / volume * np.exp(-squared / (4 * beta**2)) / squared, phases @ charges
    energies = weights * abs(structure) ** 2
    forces = 2 * charges[:, None] * (phases.T * (weights * structure.conj())).imag @ waves
    stress = np.eye(3) * energies.sum() - 2 * (waves.T * energies * (1 / squared + 1 / (4 * beta**2))) @ waves
    background = -np.pi * charges.sum() ** 2 / (2 * volume * beta**2)
    energy = real.energy + energies.sum() - beta / np.pi**0.5 * charges @ charges + background
    return Result(energy, real.forces + forces, real.virial - (stress + np.eye(3) * background) / 2)


def shake(before, after, masses, bond, span):
    """Move (molecules, 3 atoms, 3) positions along the old bonds until the waters are rigid."""
    after = after.copy()
    for _ in range(200):
        for a, b, length in (0, 1, bond), (0, 2, bond), (1, 2, span):
            old, new = before[:, a] - before[:, b], after[:, a] - after[:, b]
            pull = (length**2 - (new**2).sum(axis=1)) / (2 * (old * new).sum(axis=1) * (1 / masses[a] + 1 / masses[b]))
            after[:, a] += pull[:, None] * old / masses[a]
            after[:, b] -= pull[:, None] * old / masses[b]
    return after
