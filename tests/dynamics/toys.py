"""Small systems of rigid-bonded molecules, and a way to run them."""

import itertools
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

import mdlite
from mdlite.system import Interactions

CASES = Path(__file__).parents[1] / "data" / "cases"
BOLTZMANN, BAR = 0.0083144626, 16.6053907
SIGMA = 0.34  # nm

NVE = mdlite.Settings(
    coulomb="reaction-field",
    coulomb_cutoff=0.8,
    vdw_cutoff=0.8,
    vdw_modifier="force-switch",
    vdw_switch=0.6,
    dispersion_correction="no",
    thermostat="no",
    drift_removal_interval=0,
    buffer_tolerance=1e-5,
)


class Shape(NamedTuple):
    positions: list
    masses: list
    constraints: tuple = ()
    is_water: bool = False


_CORNERS = (0.063 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])).tolist()
_TURNS = np.arange(6) * np.pi / 3
ATOM = Shape([[0, 0, 0]], [40])
HYDROXYL = Shape([[0, 0, 0], [0.1, 0, 0]], [16, 1], ((1, 0),))
METHYL = Shape([*_CORNERS[:3], [0, 0, 0]], [1, 1, 1, 12], ((0, 3), (3, 1), (2, 3)))
METHANE = Shape([[0, 0, 0], *_CORNERS], [12, 1, 2, 1, 3], ((0, 1), (0, 2), (0, 3), (0, 4)))
CHAIN = Shape([[0, 0, 0], [0.1, 0, 0], [0.15, 0.11, 0], [0.15, 0.11, 0.13]], [14, 12, 16, 2], ((2, 3), (0, 1), (1, 2)))
TRIANGLE = Shape([[0, 0, 0], [0.15, 0, 0], [0.06, 0.12, 0]], [20, 30, 25], ((0, 1), (1, 2), (2, 0)))
WATER = Shape([[0, 0, 0], [0.0816, 0.0577, 0], [-0.0816, 0.0577, 0]], [16, 1, 1], ((0, 1), (0, 2), (1, 2)), True)
RING = Shape(
    (0.14 * np.stack([np.cos(_TURNS), np.sin(_TURNS), 0.2 * np.cos(3 * _TURNS)], axis=1)).tolist(),
    [13, 14, 13, 16, 13, 13],
    tuple((atom, (atom + 1) % 6) for atom in range(6)),
)
HINGE = Shape(
    [[0, 0, 0], [0.15, 0, 0], [0.07, 0.13, 0], [0.08, -0.1, 0.08]],
    [30, 30, 20, 25],
    ((0, 1), (0, 2), (1, 2), (0, 3), (1, 3)),
)
EVERY_SHAPE = [ATOM, HYDROXYL, METHYL, METHANE, CHAIN, TRIANGLE, WATER, RING, HINGE]
MIXTURE = [ATOM, HYDROXYL, WATER, RING]  # one for each way of solving constraints


def lattice(shapes, side=3, spacing=0.7, epsilon=0.0):
    """side^3 molecules, of which the first atoms attract with `epsilon`. The groups Even and Odd take turns."""
    random, cells = np.random.default_rng(1), list(itertools.product(range(side), repeat=3))
    positions, masses, types, owners, pairs, waters = [], [], [], [], [], []
    for number, (cell, shape) in enumerate(zip(cells, itertools.cycle(shapes))):
        first, size = len(masses), len(shape.masses)
        turned = Rotation.from_quat(random.normal(size=4)).apply(np.subtract(shape.positions, shape.positions[0]))
        positions += list(turned + spacing * np.array(cell))
        masses, types, owners = masses + shape.masses, [*types, 0, *[1] * (size - 1)], owners + [number] * size
        if shape.is_water:
            waters.append(first + np.arange(3))
        else:
            pairs += [(first + one, first + other) for one, other in shape.constraints]
    positions, owners, count = np.array(positions), np.array(owners), len(masses)
    pairs, waters = np.array(pairs, np.int32).reshape(-1, 2), np.array(waters, np.int32).reshape(-1, 3)
    spans = np.stack([distances(positions, waters[:, :2]), distances(positions, waters[:, 1:])], axis=1)
    return mdlite.System(
        positions=positions,
        box=np.eye(3) * side * spacing,
        masses=np.array(masses, float),
        charges=np.zeros(count),
        atom_types=np.array(types, np.int32),
        c6=np.diag([4 * epsilon * SIGMA**6, 0]),
        c12=np.diag([4 * epsilon * SIGMA**12, 0]),
        atom_names=np.full(count, "X"),
        residue_names=np.full(count, "TOY"),
        residue_numbers=owners + 1,
        exclusions=np.argwhere(np.triu(owners[:, None] == owners, 1)).astype(np.int32),
        links=np.concatenate([pairs, waters[:, :2], waters[:, ::2]]),
        settles=Interactions(waters, spans),
        constraints=Interactions(pairs, distances(positions, pairs)[:, None]),
        groups={"Even": np.flatnonzero(owners % 2 == 0), "Odd": np.flatnonzero(owners % 2)},
    )


def liquid(shapes=(ATOM,), side=5):
    """A dense Lennard-Jones fluid."""
    return lattice(shapes, side, spacing=0.385, epsilon=2.0)


def distances(positions, pairs):
    return np.linalg.norm(positions[pairs[:, 1]] - positions[pairs[:, 0]], axis=1)


def all_constraints(system):
    """Pairs and lengths, with those of the waters."""
    pairs = np.concatenate([system.constraints.atoms, system.settles.atoms[:, [0, 1, 0, 2, 1, 2]].reshape(-1, 2)])
    return pairs, np.concatenate([system.constraints.parameters[:, 0], system.settles.parameters[:, [0, 0, 1]].ravel()])


def constraint_error(system, positions):
    pairs, lengths = all_constraints(system)
    return abs(distances(positions, pairs) / lengths - 1).max()


def kinetic_energy(system, velocities, group=None):
    return (system.masses * (velocities**2).sum(axis=1))[system.groups.get(group, slice(None))].sum() / 2


def simulate(system, backend="cpu", settings=NVE, seed=1, batch_steps=50, **changes):
    settings = replace(settings, **changes)
    return mdlite.Simulation(system, settings, backend=backend, threads=1, seed=seed, batch_steps=batch_steps)


def record(simulation, steps, every):
    """Run, and return each energy as an array over time."""
    frames = []
    simulation.add_reporter(frames.append, every)
    simulation.run(steps)
    series = {name: np.array([frame.energies[name] for frame in frames]) for name in frames[0].energies}
    return series | {"time": np.array([frame.time for frame in frames])}


def load_case(name):
    folder = CASES / name
    return mdlite.load(folder / "conf.gro", top=folder / "topol.top", mdp=folder / "grompp.mdp")
