"""The pressure tensor and the groups' temperatures from the velocities, and the columns of the files."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pyedr
import pytest

from mdlite import Bath
from mdlite.io.edr import EdrWriter
from mdlite.io.table import TableWriter
from mdlite.units import unit_of

from . import toys
from .toys import BAR, BOLTZMANN, lattice, simulate

GAS = lattice([toys.ATOM], side=4)


def test_an_ideal_gas_has_the_pressure_tensor_and_temperatures_of_its_velocities(backend):
    system = replace(GAS, box=np.diag([2.8, 3.0, 4.0]))
    simulation = simulate(system, backend, baths=(Bath("Even"), Bath("Odd")))
    velocities = simulation.velocities = simulation.velocities @ [[1, 0.5, 0], [0, 1, -0.3], [0, 0, 2]]
    energies, pressure = simulation.frame().energies, 40 * velocities.T @ velocities / 33.6 * BAR
    assert [energies[f"Pres-{a}{b}"] for a in "XYZ" for b in "XYZ"] == pytest.approx(pressure.ravel(), abs=1e-3)
    assert energies["Surf*SurfTen"] == pytest.approx(4 * (pressure[2, 2] - pressure.diagonal()[:2].mean()), rel=1e-5)
    assert [energies[f"Box-{axis}"] for axis in "XYZ"] == pytest.approx([2.8, 3.0, 4.0])
    for group in "Even", "Odd":
        kinetic = toys.kinetic_energy(system, velocities, group)
        assert energies[f"T-{group}"] == pytest.approx(2 * kinetic / (96 * BOLTZMANN), rel=1e-5)


def test_the_temperature_of_an_internal_bath_leaves_out_its_drift():
    simulation = simulate(GAS, baths=(Bath("Even", internal=True), Bath("Odd")))
    before = simulation.frame().energies
    simulation.velocities += [1.0, 0.0, 0.0]
    after = simulation.frame().energies
    assert after["T-Even"] == pytest.approx(before["T-Even"], rel=1e-3) and after["T-Odd"] > 3 * before["T-Odd"]


def test_numpy_reads_the_table_by_its_names(tmp_path):
    simulate(GAS, steps=2, energy_interval=1).run_to_files(tmp_path / "md")
    table, expected = (
        np.genfromtxt(tmp_path / "md.csv", delimiter=",", names=True),
        pyedr.edr_to_dict(tmp_path / "md.edr"),
    )
    assert table["Potential"].shape == (3,)
    assert table["SurfSurfTen"] == pytest.approx(expected["#Surf*SurfTen"])


def test_files_with_fewer_columns_go_on_with_those(tmp_path):
    old = {"step": 0, "time": 0.0, "Potential": 1.5, "Böden, hart": 2.0}
    for writer, path in (TableWriter, tmp_path / "md.csv"), (EdrWriter, tmp_path / "md.edr"):
        for row in old, old | {"step": 1, "Potential": 2.5, "Box-X": 3.0}:
            with closing(writer(path, append=True)) as file:
                file.write(row)
    lines = (tmp_path / "md.csv").read_text(encoding="utf-8").splitlines()
    assert lines == ['step,time,Potential,"Böden, hart"', "0,0,1.5,2", "1,0,2.5,2"]
    energies = pyedr.edr_to_dict(tmp_path / "md.edr")
    assert len(energies) == 3 and energies["Potential"].tolist() == [1.5, 2.5]


def test_a_term_named_like_a_temperature_is_an_energy():
    columns = ["Potential", "T-shape", "Box-X", "T-Protein", "T-rest"]
    assert [unit_of(name, columns) for name in columns] == ["kJ/mol", "kJ/mol", "nm", "K", "K"]
