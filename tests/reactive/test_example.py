import runpy
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_flow

import mdlite
from mdlite.ase import Calculator

from .hydrocarbons import needs_files

SCRIPT = Path(__file__).parents[2] / "inputs" / "examples" / "break_nanotube.py"


@pytest.mark.slow
def test_the_nanotube_breaks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), "0.1"])
    for name in "minimize", "Simulation":
        monkeypatch.setattr(mdlite, name, partial(getattr(mdlite, name), backend="cpu", threads=1))
    names = runpy.run_path(str(SCRIPT))
    force, distance, positions = names["force"], names["distance"], names["frames"][-1].positions
    # LAMMPS finds 74.4 GPa, or nN/nm^2, in the 0.34 nm wall of a periodic tube at a strain of 0.0975.
    heights, area = names["frames"][0].positions[:, 2], np.pi * 0.69 * 0.34
    length = heights[names["pulled"]].mean() - heights[names["held"]].max()  # the motor moves a centre of mass
    assert np.interp(0.0975 * length, (distance[1:] + distance[:-1]) / 2, force) / area == pytest.approx(74.4, rel=0.1)
    bonds = csr_array(np.linalg.norm(positions[:, None] - positions, axis=2) < 0.21, dtype=np.int32).tolil()
    for grip in names["held"], names["pulled"]:
        bonds[grip[0], grip] = bonds[grip, grip[0]] = 100
    chains = maximum_flow(bonds.tocsr(), names["held"][0], names["pulled"][0]).flow_value
    assert chains <= 4  # of atoms, drawn out between the ends; a whole tube has 10
    assert abs(force[-10:]).mean() < max(chains, 1) / 10 * force.max()  # a chain bears no more than its part of that
    assert (tmp_path / "break_nanotube.png").exists()


@needs_files
@pytest.mark.slow
def test_the_abstraction_has_the_barrier_that_lammps_gives_for_its_saddle(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr(sys, "argv", ["abstraction.py"])
    monkeypatch.setattr("mdlite.ase.Calculator", partial(Calculator, backend="cpu", threads=1))
    energies = runpy.run_path(str(SCRIPT.with_name("abstraction.py")))["energies"]
    assert (energies.max(), energies[-1]) == pytest.approx((63.3, -82.7), abs=0.2)
    assert (tmp_path / "abstraction.png").exists()
