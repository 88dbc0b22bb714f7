"""Structure and the builders."""

from dataclasses import replace

import ase.build
import numpy as np
import pytest
from ase.neighborlist import neighbor_list
from scipy.spatial.distance import pdist

import mdlite
from mdlite import nano
from mdlite.nano.cell import close_pairs, shortest


def bond_lengths(structure):
    return np.linalg.norm(shortest(np.diff(structure.positions[structure.bonds], axis=1)[:, 0], structure.cell), axis=1)


def degrees(structure, element):
    return set(np.bincount(structure.bonds.ravel())[structure.select(element=element)].tolist())


def closest(structure, element):
    points = structure.positions[structure.select(element=element)]
    first, second, distances = close_pairs(points, points, structure.cell, 0.3)
    return distances[first != second].min(initial=0.3)


def test_parts_are_moved_turned_merged_and_selected():
    monoxide = nano.Structure([6, "o"], [[0, 0, 0], [0.113, 0, 0]])
    both = monoxide + monoxide.turned("z", 90, about=(0, 0, 0)).moved([0, 0, 1])
    assert both.positions[3] == pytest.approx([0, 0.113, 1])
    assert both.bonds.tolist() == [[0, 1], [2, 3]]
    assert both.select(lambda x, y, z: z > 0.5, element="O").tolist() == [3]
    assert (both + both).select(part=2).tolist() == [4, 5]
    assert both[[3, 2, 0]].bonds.tolist() == [[0, 1]]
    assert monoxide.turned((1, 1, 0), 50).center == pytest.approx(monoxide.center)
    with pytest.raises(ValueError, match="read-only"):
        both.positions[0] = 1


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: nano.Structure(["C", "Q"], np.eye(2, 3)), "'Q' is not an element"),
        (lambda: nano.Structure(["C", "C"], np.eye(3)), "positions must be 2 x 3"),
        (lambda: nano.Structure(["C", "C"], np.eye(2, 3), [[0, 2]]), "from 0 to 1"),
        (lambda: nano.water(1) + nano.water(1.2), "different cells"),
        (lambda: nano.nanotube(1, 1, 2), r"no \(1, 1\) nanotube"),
        (lambda: nano.diamond(0.1), "too small"),
        (lambda: nano.diamond(300), "lengths are in nm"),
        (lambda: nano.parameterize(nano.diamond(0.7, periodic="xyz"), "uff"), "Repeat it"),
        (lambda: nano.parameterize(nano.graphene(1), "uf"), "Did you mean 'uff'"),
    ],
)
def test_refusals(build, message):
    with pytest.raises(mdlite.InputError, match=message):
        build()


@pytest.mark.parametrize(("n", "m"), [(5, 5), (9, 0), (6, 3), (2, 7)])
def test_nanotubes(n, m):
    expected = ase.build.nanotube(n, m, length=2, bond=1.42)
    tube = nano.nanotube(n, m, expected.cell[2, 2] / 10, periodic=True)
    assert len(tube) == len(expected)
    assert tube.cell[2, 2] == pytest.approx(expected.cell[2, 2] / 10)
    radius = np.hypot(*(expected.positions - expected.positions.mean(axis=0))[0, :2]) / 10
    assert np.hypot(*tube.positions.T[:2]) == pytest.approx(np.full(len(tube), radius))
    assert degrees(tube, "C") == {3}
    assert np.sort(bond_lengths(tube).repeat(2)) == pytest.approx(np.sort(neighbor_list("d", expected, 1.6)) / 10)

    finite = nano.nanotube(n, m, 2)
    assert degrees(finite, "C") == {3}
    assert len(finite.select(element="H")) == 2 * (n + m)
    assert closest(finite, "H") > 0.17


@pytest.mark.parametrize("periodic", ["", "x", "y", "xy"])
def test_graphene(periodic):
    sheet = nano.graphene((2, 1.7), periodic=periodic)
    assert degrees(sheet, "C") == {3}
    assert set(bond_lengths(sheet).round(6)) == ({0.142} if periodic == "xy" else {0.108, 0.142})
    assert sheet.cell.any(axis=1).tolist() == [axis in periodic for axis in "xyz"]


@pytest.mark.parametrize(("build", "element", "length"), [(nano.diamond, "C", 0.1545), (nano.silicon, "Si", 0.2352)])
@pytest.mark.parametrize("shape", ["box", "sphere", "cylinder", lambda x, y, z: np.hypot(x, y) > 0.4])
def test_crystals_are_saturated_without_clashes(build, element, length, shape):
    crystal = build((2, 2, 1.5), shape)
    assert (degrees(crystal, element), degrees(crystal, "H")) == ({4}, {1})
    assert closest(crystal, "H") > 0.16
    core = crystal[crystal.select(element=element)]
    assert bond_lengths(core) == pytest.approx(length, rel=0.09)
    assert (np.abs(core.positions) < np.array([1, 1, 0.75]) + length).all()
    assert len(nano.Structure(crystal.elements, crystal.positions).bonds) == len(crystal.bonds)


def test_bulk_diamond_has_its_density():
    bulk = nano.diamond(1, periodic="xyz")
    assert bulk.masses.sum() * 1.66054 / np.linalg.det(bulk.cell) == pytest.approx(3515, abs=2)
    assert degrees(bulk, "C") == {4}


@pytest.mark.parametrize("size", [1.5, (2, 2.5, 3.6)])
def test_water_has_its_density_and_no_overlap(size):
    box = nano.water(size)
    assert box.masses.sum() * 1.66054 / np.linalg.det(box.cell) == pytest.approx(997, abs=5)
    assert closest(box, "O") > 0.24
    assert pdist(box.positions[:3]) == pytest.approx([0.1, 0.1, 0.1633], abs=0.002)


def test_cut_water_is_nearly_as_well_bound_as_the_liquid():
    """SPC/E has -46.7 kJ/mol at 300 K."""
    system, settings = nano.parameterize(nano.water(2.2), "uff")
    assert settings.coulomb == "pme"
    settings = replace(settings, coulomb="reaction-field")  # it compiles sooner
    assert -48 < mdlite.evaluate(system, settings, backend="cpu", threads=1).potential / len(system.settles) < -42


def test_a_solvated_tube_runs():
    tube = nano.nanotube(5, 5, 1.7, periodic=True)
    wet = nano.solvate(tube, margin=0.6)
    assert np.array_equal(wet.positions[wet.select(part=0)], tube.positions)
    assert wet.cell[2, 2] == tube.cell[2, 2]
    assert len(close_pairs(tube.positions, wet.positions[wet.select(element="O")], wet.cell, 0.3)[0]) == 0

    system, settings = nano.parameterize(wet, "uff")
    assert len(system.settles) == len(wet.select(element="O"))
    assert len(system.terms["harmonic_bond"]) == len(tube.bonds)
    settings = replace(settings, coulomb="reaction-field", thermostat="no")
    simulation = mdlite.Simulation(system, settings, backend="cpu", threads=1, seed=1)
    simulation.run(50)
    before = simulation.frame().energies
    simulation.run(200)
    assert abs(simulation.frame().energies["Total Energy"] - before["Total Energy"]) < 0.01 * before["Kinetic En."]
