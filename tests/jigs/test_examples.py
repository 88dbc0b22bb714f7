import runpy
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import mdlite
from bench.bearing import bearing

EXAMPLES = Path(__file__).parents[2] / "inputs" / "examples"


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    for name in "minimize", "Simulation":
        monkeypatch.setattr(mdlite, name, partial(getattr(mdlite, name), backend="cpu", threads=1))

    def run(name, argument):
        monkeypatch.setattr(sys, "argv", [name, argument])
        names = runpy.run_path(str(EXAMPLES / f"{name}.py"))
        names["plt"].close()
        assert Path(f"{name}.png").read_bytes().startswith(b"\x89PNG")
        return names

    return run


@pytest.mark.slow
def test_the_bearing_spins_at_its_bath_temperature(run_example):
    names = run_example("bearing", "4000")
    energies = names["simulation"].frame().energies
    assert energies["Motor 1 angle"] == pytest.approx(6.0 * 4000 * names["settings"].time_step, abs=0.01)
    assert energies["Temperature"] == pytest.approx(300, rel=0.12)
    rotor = names["design"][names["rotor"]]
    spin_energy = rotor.masses @ (rotor.positions[:, :2] ** 2).sum(axis=1) * 6.0**2 / 2
    assert energies["Motor 1 work"] == pytest.approx(spin_energy, rel=0.15)


@pytest.mark.slow
def test_wide_diamond_rods_approach_the_measured_modulus(run_example):
    narrow, wide = (run_example("diamond_rod", width)["modulus"] for width in ("1.5", "3"))
    assert 2 * wide - narrow == pytest.approx(1050, rel=0.03)  # the surface's share falls as 1 / width


@pytest.mark.slow
def test_the_benchmark_bearing_has_the_energies_of_gromacs(tmp_path):
    bearing(tmp_path, 0)
    system, settings = mdlite.load(tmp_path / "conf.gro", top=tmp_path / "topol.top", mdp=tmp_path / "grompp.mdp")
    energies = mdlite.evaluate(system, settings, backend="cpu", threads=1).energies
    rerun = {"Morse": 32.7716, "G96Angle": 76.4179, "Proper Dih.": 1449.39, "LJ-14": 26482.9, "LJ (SR)": -3456.71}
    assert len(system) == 600
    assert np.array([energies[name] for name in rerun]) == pytest.approx(list(rerun.values()), rel=1e-5, abs=0.005)
