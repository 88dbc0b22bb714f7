"""Small parts to put jigs on."""

from dataclasses import replace

import numpy as np

import mdlite
from mdlite.system import Interactions

VACUUM = mdlite.Settings(
    time_step=0.001,
    coulomb="reaction-field",
    coulomb_cutoff=np.inf,
    vdw_cutoff=np.inf,
    dispersion_correction="no",
    thermostat="no",
    draw_temperature=0,
)
PERIODIC = replace(VACUUM, coulomb_cutoff=0.5, vdw_cutoff=0.5)
ALL, FIRST, SECOND = np.arange(16), np.arange(8), np.arange(8, 16)


def cages(*jigs, box=0.0):
    """Two crooked cubes of unequal masses. Springs join all pairs within each, and nothing joins the two."""
    random = np.random.default_rng(2)
    corners = np.indices((2, 2, 2)).reshape(3, -1).T * 0.3 - 0.15
    positions = np.concatenate([corners, np.add(corners, [0.1, 0, 0.8])]) + random.normal(0, 0.02, (16, 3))
    masses = random.uniform(10, 20, 16)
    for cage in FIRST, SECOND:  # turn the largest moment of inertia onto z, about which it then spins steadily
        middle = np.average(positions[cage], axis=0, weights=masses[cage])
        axes = np.linalg.eigh(np.cov(positions[cage].T, aweights=masses[cage]))[1][:, ::-1]
        positions[cage] = middle + (positions[cage] - middle) @ axes
    pairs = np.array([(a, b) for cage in (FIRST, SECOND) for a in cage for b in cage if a < b], np.int32)
    lengths = np.linalg.norm(positions[pairs[:, 0]] - positions[pairs[:, 1]], axis=1)
    return mdlite.System(
        positions=positions,
        box=np.eye(3) * box,
        masses=masses,
        charges=np.zeros(16),
        atom_types=np.zeros(16, np.int32),
        c6=np.zeros((1, 1)),
        c12=np.zeros((1, 1)),
        atom_names=np.full(16, "X"),
        residue_names=np.full(16, "TOY"),
        residue_numbers=ALL // 8 + 1,
        terms={"harmonic_bond": Interactions(pairs, np.column_stack([lengths, np.full(len(pairs), 5e4)]))},
        jigs=jigs,
    )


def simulate(system, backend="cpu", batch_steps=50, **changes):
    settings = replace(PERIODIC if system.box.any() else VACUUM, **changes)
    return mdlite.Simulation(system, settings, backend=backend, threads=1, seed=1, batch_steps=batch_steps)


def center(system, atoms, vectors=None):
    vectors = system.positions if vectors is None else vectors
    return np.average(vectors[atoms], axis=0, weights=system.masses[atoms])


def inertia(system, atoms, point=None):
    """About z."""
    arms = system.positions[atoms] - (center(system, atoms) if point is None else point)
    return system.masses[atoms] @ (arms[:, :2] ** 2).sum(axis=1)


def angular_momentum(system, atoms):
    arms = system.positions[atoms] - center(system, atoms)
    return system.masses[atoms] @ np.cross(arms, system.velocities[atoms])
