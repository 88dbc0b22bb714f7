import csv
import shutil
import subprocess
from dataclasses import replace

import MDAnalysis
import numpy as np
import pytest

import mdlite

from .systems import simulate

pytestmark = pytest.mark.filterwarnings("ignore:::MDAnalysis")


def rows_of(path):
    with path.open() as file:
        return [{name: float(cell) for name, cell in row.items()} for row in csv.DictReader(file)]


@pytest.fixture
def written(backend, small_water, tmp_path):
    """The frames of a run that wrote md.* in tmp_path."""
    intervals = {"energy_interval": 10, "frame_interval": 20, "position_interval": 20, "force_interval": 40}
    simulation, frames = simulate(small_water[0], replace(small_water[1], steps=45, **intervals), backend), {}
    simulation.add_reporter(lambda frame: frames.update({frame.step: frame}), 5, atoms=True)
    simulation.run_to_files(tmp_path / "md")
    return frames


@pytest.mark.parametrize(("suffix", "precision"), [("xtc", 5.1e-4), ("trr", 1e-6)])
def test_mdanalysis_reads_whole_molecules_where_they_were(written, tmp_path, suffix, precision):
    trajectory = MDAnalysis.Universe(tmp_path / "md.gro", tmp_path / f"md.{suffix}").trajectory
    assert [frame.data["step"] for frame in trajectory] == [0, 20, 40]
    for frame in trajectory:
        expected = written[frame.data["step"]]
        shifts = (frame.positions / 10 - expected.positions).reshape(-1, 3, 3)
        assert abs(shifts - 1.86 * np.rint(shifts[:, :1] / 1.86)).max() < precision
        assert [frame.time, *frame.dimensions] == pytest.approx([expected.time, 18.6, 18.6, 18.6, 90, 90, 90])
        assert frame.has_forces == (suffix == "trr" and expected.step % 40 == 0)
        if frame.has_forces:
            np.testing.assert_allclose(frame.forces * 10, expected.forces, 1e-6)


@pytest.mark.skipif(not shutil.which("gmx"), reason="needs GROMACS")
@pytest.mark.parametrize("suffix", ["xtc", "trr"])
def test_gmx_check_reads_the_trajectory(written, tmp_path, suffix):
    done = subprocess.run(["gmx", "check", "-f", tmp_path / f"md.{suffix}"], capture_output=True, text=True, check=True)
    assert ["Coords", "3", "0.04"] in [line.split() for line in done.stderr.splitlines()]


def test_the_table_and_the_structure_end_at_the_last_step(written, tmp_path):
    rows = rows_of(tmp_path / "md.csv")
    assert [row["step"] for row in rows] == [0, 10, 20, 30, 40, 45]
    for row in rows:
        frame = written[row["step"]]
        assert row == pytest.approx({"step": frame.step, "time": frame.time, **frame.energies}, rel=1e-11)
    np.testing.assert_allclose(mdlite.load(tmp_path / "md.gro")[0].velocities, written[45].velocities, 0, 5.1e-5)


def test_a_blow_up_keeps_what_was_written(backend, small_water, tmp_path):
    settings = replace(small_water[1], time_step=0.01, thermostat="no", steps=300, energy_interval=1, frame_interval=1)
    simulation = simulate(small_water[0], settings, backend)
    with pytest.raises(mdlite.SimulationError, match="blew up"):
        simulation.run_to_files(tmp_path / "md")
    rows, universe = rows_of(tmp_path / "md.csv"), MDAnalysis.Universe(tmp_path / "md.gro", tmp_path / "md.xtc")
    assert len(rows) == len(universe.trajectory) - 1 == simulation.step > 0  # the last good frame has no energies
    assert np.isfinite([list(row.values()) for row in rows]).all()
    assert f"blew up at step {simulation.step}" in (tmp_path / "md.log").read_text()
    np.testing.assert_allclose(mdlite.load(tmp_path / "md.gro")[0].velocities, simulation.velocities, 0, 5.1e-5)


def test_without_an_interval_the_table_has_the_last_step_alone_as_in_gromacs(small_water, tmp_path):
    system, settings = small_water[0], replace(small_water[1], steps=5, energy_interval=0)
    simulate(system, settings, "cpu").run_to_files(tmp_path / "md")
    mdlite.Ensemble(system, settings, replicas=2, backend="cpu", threads=1).run_to_files(tmp_path)
    for name in "md", "replica001":
        assert [row["step"] for row in rows_of(tmp_path / f"{name}.csv")] == [5]
