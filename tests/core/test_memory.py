"""What a large system takes on the CPU, and the compact forms that only such a system uses."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import mdlite
from mdlite.io.gro import write_gro

from .systems import PLAIN, WATER, evaluate, particles, relative_error, simulate

PEAK = """
import atexit, re, runpy
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
runpy.run_module("mdlite", run_name="__main__")
"""


def peak_bytes(conf, folder):
    command = [sys.executable, "-c", PEAK, "run", conf, "--backend", "cpu", "--threads", "2", "--steps", "1"]
    return 1024 * int(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout.split()[-1])


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_run_of_water_takes_under_780_bytes_an_atom_besides_python(tmp_path):
    system = mdlite.load(WATER)[0]
    shifts = np.indices((4, 4, 6)).reshape(3, -1).T @ system.box
    molecules = system.positions.reshape(-1, 3, 3)
    whole = molecules - np.rint((molecules - molecules[:, :1]) / system.box.diagonal()) @ system.box
    names = "masses", "atom_names", "residue_names"
    tiled = {name: np.tile(getattr(system, name), len(shifts)) for name in names}
    positions = (shifts[:, None] + whole.reshape(-1, 3)).reshape(-1, 3)
    tiled |= {"positions": positions, "velocities": None, "residue_numbers": np.arange(len(positions)) // 3}
    write_gro(tmp_path / "large.gro", replace(system, box=system.box * [4, 4, 6], **tiled))
    assert len(positions) > 200_000

    for conf in tmp_path / "large.gro", WATER:  # compiling takes memory too
        peak_bytes(conf, tmp_path)
    assert (peak_bytes(tmp_path / "large.gro", tmp_path) - peak_bytes(WATER, tmp_path)) / len(positions) < 780


def test_shared_rows_of_waves_and_released_pages_change_no_bit(small_water, monkeypatch):
    def frames():
        simulation, found = simulate(*small_water, "cpu", threads=2), []
        simulation.add_reporter(lambda frame: found.append((frame.forces.tobytes(), frame.energies)), 4, atoms=True)
        simulation.run(12)
        return found

    expected = frames()
    monkeypatch.setattr("mdlite.engine.forces.waves.FEWEST_SHARED", 0)
    monkeypatch.setattr("mdlite.backends.cpu.layout.LEAST_RELEASED", 2**14)
    assert frames() == expected


@pytest.mark.parametrize("filled", [1.0, 0.3])
def test_shares_spread_on_the_whole_grid_in_thick_slabs(filled):
    """In a box that is partly empty, most shares' atoms lie in another's slab."""
    random = np.random.default_rng(0)
    system = particles(random.uniform(size=(400, 3)) * [3, 3, 6 * filled], [3, 3, 6], np.resize([0.5, -0.5], 400))
    settings = replace(PLAIN, coulomb="pme", pme_grid=(20, 20, 64))
    thin, *thick = (evaluate(system, settings, "cpu", threads=threads) for threads in (5, 4, 2, 1))
    for each in thick:
        assert each.energies["Coul. recip."] == pytest.approx(thin.energies["Coul. recip."], rel=1e-6)
        assert relative_error(each.forces, thin.forces) < 1e-6


def test_neighbours_may_be_more_clusters_apart_than_a_run_can_jump():
    def energy_of_an_atom(side):
        positions = (np.indices((side, side, 4)).reshape(3, -1).T + 0.5) * 0.4
        system = particles(positions, np.array([side, side, 4]) * 0.4, c6=np.ones((1, 1)), c12=np.full((1, 1), 1e-3))
        return evaluate(system, replace(PLAIN, coulomb_cutoff=0.6, vdw_cutoff=0.6), "cpu").potential / len(system)

    assert energy_of_an_atom(460) == pytest.approx(energy_of_an_atom(10), rel=1e-4)
