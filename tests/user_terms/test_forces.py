import itertools
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

import mdlite
from mdlite import nano

from .systems import cluster

BONDS, ANGLES, REST = [[0, 1], [1, 2], [5, 11]], [[0, 1, 2], [3, 4, 8]], np.array([0.15, 0.2, 0.3])


def morse(r, depth, rest, width=5.0):
    return depth * (1 - math.exp(-width * (r - rest))) ** 2


def bend(theta, power):
    return 30 * abs(theta - 1.2) ** power + math.acos(math.tanh(theta - 2))


def contact(r):
    return 500 * (0.35 - r) ** 2.5 if r < 0.35 else 0.0  # the first branch is NaN where it is not taken


def field(x, y, z, k):
    return k * np.sqrt(x * x + y * y + 0.01) + 40 * min(z, 0) ** 2


def with_terms(system):
    system = mdlite.with_term(system, "bond", morse, BONDS, depth=40, rest=REST)
    system = mdlite.with_term(system, "angle", bend, ANGLES, power=[2, 2.3])
    system = mdlite.with_term(system, "dihedral", lambda phi: 5 * math.sin(phi), [0, 1, 3, 7])
    system = mdlite.with_term(system, "pair", contact, between=(range(8), range(4, 12)), name="Soft contact")
    return mdlite.with_term(system, "external", field, range(12), k=20)


def energies_in_python(positions):
    def angle(a, b, c):
        return math.acos((a - b) @ (c - b) / math.dist(a, b) / math.dist(c, b))

    first, axis, last = np.diff(positions[[0, 1, 3, 7]], axis=0)
    normals = np.cross(first, axis), np.cross(axis, last)
    pairs = {frozenset(pair) for pair in itertools.product(range(8), range(4, 12)) if pair[0] != pair[1]}
    return {
        "morse": sum(morse(math.dist(*positions[bond]), 40, rest) for bond, rest in zip(BONDS, REST)),
        "bend": sum(bend(angle(*positions[atoms]), power) for atoms, power in zip(ANGLES, [2, 2.3])),
        "User": 5 * np.linalg.norm(axis) * (first @ normals[1]) / np.linalg.norm(normals, axis=1).prod(),
        "Soft contact": sum(contact(math.dist(*positions[list(pair)])) for pair in pairs),
        "field": sum(field(*position, 20) for position in positions),
    }


@pytest.mark.parametrize("box", [(0, 0, 0), (2.5, 2.5, 2.5)])
def test_energies_and_forces_are_those_of_the_python_functions(box, backend):
    system, settings = cluster(box)
    result = mdlite.evaluate(with_terms(system), settings, backend=backend, threads=1)
    for name, energy in energies_in_python(system.positions).items():
        assert result.energies[name] == pytest.approx(energy, rel=1e-5)
    nudges = 1e-6 * np.eye(36).reshape(36, 12, 3)
    ahead, behind = ([sum(energies_in_python(system.positions + s * n).values()) for n in nudges] for s in (1, -1))
    np.testing.assert_allclose(result.forces.ravel(), np.subtract(behind, ahead) / 2e-6, rtol=1e-4, atol=2e-3)


def test_a_bond_has_a_virial_and_its_name_binds_no_other_system():
    system, settings = cluster()
    bond = system.positions[1] - system.positions[0]
    soft = mdlite.with_term(system, "bond", lambda r: 3 * r * r, [0, 1], name="Spring")
    stiff = mdlite.with_term(system, "bond", lambda r: 7 * r * r, [0, 1], name="Spring")
    for each, k in (soft, 3), (stiff, 7):
        result = mdlite.evaluate(each, settings, backend="cpu")
        assert result.energies["Spring"] == pytest.approx(k * bond @ bond, rel=1e-5)
        np.testing.assert_allclose(result.virial, k * np.outer(bond, bond), rtol=1e-5)


@pytest.mark.slow
def test_a_trapped_atom_oscillates_across_the_boundary(backend):
    system, settings = cluster((2.5, 2.5, 2.5))
    system = replace(system, velocities=np.zeros((12, 3)))
    trapped = mdlite.with_term(system, "external", lambda x, y, z, k: k / 2 * x * x, [8], k=1000, name="Trap")
    simulation = mdlite.Simulation(trapped, settings, backend=backend, threads=1)
    simulation.run(300)
    wanted = system.positions[8, 0] * math.cos(math.sqrt(1000 / system.masses[8]) * 0.3005)  # at rest half a step early
    assert simulation.positions[8, 0] == pytest.approx(wanted, rel=1e-4)
    assert simulation.frame().energies["Trap"] == pytest.approx(500 * wanted**2, rel=2e-4)


def test_a_saved_or_pickled_system_keeps_its_terms(tmp_path):
    system, settings = cluster()
    system = with_terms(system)
    nano.save(tmp_path / "terms.mdlite", system, settings)
    wanted = mdlite.evaluate(system, settings, backend="cpu")
    for copy in mdlite.load(tmp_path / "terms.mdlite")[0], pickle.loads(pickle.dumps(system)):
        found = mdlite.evaluate(copy, settings, backend="cpu")
        assert found.energies == wanted.energies
        assert (found.forces == wanted.forces).all()
