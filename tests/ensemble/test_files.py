"""An ensemble's files are the same however it was spread over ranks, killed or resumed."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from core.systems import command, mdlite_in

import mdlite
from mdlite.run.files import RunFiles

from .helpers import NPT, ensemble, fluid, outputs

SETTINGS = replace(NPT, steps=130, energy_interval=10, frame_interval=20)
LADDER = dict(temperatures=[300, 304, 308], exchange_every=20)
MDP = """dt = 0.002
coulombtype = pme
rcoulomb = 0.8
rvdw = 0.8
tcoupl = v-rescale
tc-grps = System
tau-t = 0.1
ref-t = 300
nstenergy = 10
nstxout-compressed = 30
"""


class Kill(BaseException):
    pass


def kill_at_checkpoint(monkeypatch, count):
    """Before that many have been written, of any replica."""
    write, written = RunFiles.write_checkpoint, []

    def counted(self, checkpoint):
        written.append(checkpoint.step)
        if len(written) == count:
            raise Kill
        write(self, checkpoint)

    monkeypatch.setattr(RunFiles, "write_checkpoint", counted)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder, run = tmp_path_factory.mktemp("undisturbed"), ensemble(fluid(7), SETTINGS, **LADDER)
    run.run_to_files(folder)
    return folder, run


def test_the_walk_and_the_rates_are_stored(undisturbed):
    folder, run = undisturbed
    walk = np.loadtxt(folder / "walk.tsv", int, skiprows=1)
    assert walk[:, 0].tolist() == list(range(0, 130, 20)) and np.array_equal(walk[:, 1:], run.walk)
    assert (folder / "walk.tsv").read_text().startswith("step\t300 K\t304 K\t308 K\n0\t0\t1\t2\n")
    assert f"304 K and 308 K: {run.acceptance[1]:.1%} of 3" in (folder / "ensemble.log").read_text()
    assert "System at 308 K" in (folder / "replica002.log").read_text()


@pytest.mark.parametrize("count", [2, 5, 9], ids=["in the first round", "in the second", "in the third"])
def test_a_kill_between_two_replicas_checkpoints_changes_no_byte(undisturbed, tmp_path, monkeypatch, count):
    with monkeypatch.context() as patch, pytest.raises(Kill):
        kill_at_checkpoint(patch, count)
        ensemble(fluid(7), SETTINGS, **LADDER).run_to_files(tmp_path, checkpoint_every=30)
    with monkeypatch.context() as patch, pytest.raises(Kill):
        kill_at_checkpoint(patch, 5)
        ensemble(fluid(7), SETTINGS, **LADDER).run_to_files(tmp_path, checkpoint_every=40, resume=True)
    resumed = ensemble(fluid(7), SETTINGS, threads=2, seed=None, **LADDER)
    resumed.run_to_files(tmp_path, resume=True)
    assert outputs(tmp_path) == outputs(undisturbed[0])
    assert resumed.seed == 1 and np.array_equal(resumed.acceptance, undisturbed[1].acceptance)


def test_an_ensemble_that_was_stopped_or_has_ended_can_go_on(undisturbed, tmp_path):
    stopped = ensemble(fluid(7), SETTINGS, **LADDER)
    stopped.run_to_files(tmp_path, max_hours=0)
    assert 0 < stopped.step < 40
    for steps in 40, 75, 130, 130:
        ensemble(fluid(7), replace(SETTINGS, steps=steps), **LADDER).run_to_files(tmp_path, resume=True)
    assert outputs(tmp_path) == outputs(undisturbed[0])


@pytest.mark.parametrize(
    ("changes", "lost", "message"),
    [
        ({"seed": 2}, "", "has seed 1, not 2"),
        ({"exchange_every": 10}, "", "has exchange interval 20, not 10"),
        ({"temperatures": [300, 304]}, "", "has replicas 3, not 2"),
        ({"temperatures": [300, 304, 309]}, "", "was 308.0, and is now 309.0"),
        ({}, "walk.tsv", "walk.tsv lacks some of its rows"),
        ({}, "replica001.*checkpoint", "replica001 has no checkpoint"),
    ],
)
def test_what_cannot_be_resumed_is_refused_and_left_alone(undisturbed, tmp_path, changes, lost, message):
    folder = shutil.copytree(undisturbed[0], tmp_path / "copy")
    for path in folder.glob(lost) if lost else ():
        path.unlink()
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(mdlite.InputError, match=message):
        ensemble(fluid(7), SETTINGS, **LADDER | changes).run_to_files(folder, resume=True)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("name", ["walk.tsv", "replica001.xtc"])
def test_a_file_that_was_cut_short_sends_all_to_their_previous_checkpoints(undisturbed, tmp_path, name):
    folder = shutil.copytree(undisturbed[0], tmp_path / "copy")
    (folder / name).write_bytes((folder / name).read_bytes()[:-2])
    with (folder / "replica002.csv").open("a") as file:
        file.write("checked")
    ensemble(fluid(7), SETTINGS, **LADDER).run_to_files(folder, resume=True)
    assert outputs(folder) == outputs(undisturbed[0])
    assert (folder / "#replica002.csv.1#").read_text().endswith("checked")


def test_a_smaller_ensemble_keeps_the_earlier_files_out_of_its_way(undisturbed, tmp_path):
    folder = shutil.copytree(undisturbed[0], tmp_path / "copy")
    ensemble(fluid(7), replace(SETTINGS, steps=0), replicas=2).run_to_files(folder)
    assert sorted(path.name for path in folder.glob("*.?sv")) == ["replica000.csv", "replica001.csv"]
    assert all((folder / f"#{name}.1#").read_bytes() == kept for name, kept in outputs(undisturbed[0]).items())


def mpirun(folder, ranks, words):
    """Over shared memory alone."""
    allowed = dict.fromkeys(("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"), "1")
    launcher = ["mpirun", "--oversubscribe", "--bind-to", "none", "--mca", "btl", "self,vader", "-n", str(ranks)]
    environment = os.environ | allowed
    return subprocess.run(launcher + words, cwd=folder, capture_output=True, text=True, env=environment, timeout=300)


@pytest.fixture
def water_ladder(small_water_file, tmp_path):
    (tmp_path / "md.mdp").write_text(MDP)
    ladder = "--temperatures 300,304,308,312 --exchange-every 20 --backend cpu --threads 1 --json"
    return ["ensemble", small_water_file, "--mdp", "md.mdp", *ladder.split()]


def test_two_ranks_write_what_one_process_does_and_either_resumes_the_other(water_ladder, tmp_path):
    alone = mdlite_in(tmp_path, *water_ladder, "--seed", 7, "--steps", 200, "--output", "one")
    first = mpirun(tmp_path, 2, command(*water_ladder, "--seed", 7, "--steps", 90, "--output", "two"))
    assert first.returncode == 0, first.stderr
    assert "Rank 1:        2 on cpu" in first.stderr and json.loads(first.stdout)["replicas"] == 4
    mdlite_in(tmp_path, *water_ladder, "--steps", 120, "--output", "two", "--resume")
    last = mpirun(tmp_path, 3, command(*water_ladder, "--steps", 200, "--output", "two", "--resume"))
    assert "Resuming from step 120" in last.stderr
    assert outputs(tmp_path / "one") == outputs(tmp_path / "two") and len(outputs(tmp_path / "one")) == 17
    assert json.loads(last.stdout)["acceptance"] == json.loads(alone.stdout)["acceptance"]
    assert min(json.loads(alone.stdout)["acceptance"]) > 0


def test_a_rank_that_fails_ends_the_job_with_its_message(water_ladder, tmp_path):
    result = mpirun(tmp_path, 2, command(*water_ladder, "--temperatures", "300,1e7", "--steps", -1))
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert result.stderr.count("mdlite: replica 1: ") == 1 and "replica001.gro holds the last good" in result.stderr


@pytest.mark.slow
def test_bad_input_on_one_rank_and_a_fault_in_another_end_the_job(water_ladder, tmp_path):
    (tmp_path / "ensemble/replica003.csv").mkdir(parents=True)
    result = mpirun(tmp_path, 2, command(*water_ladder))
    assert result.returncode == 2 and result.stderr.count("mdlite: rank 1: cannot write") == 1
    assert "too many for 4 replicas" in mpirun(tmp_path, 5, command(*water_ladder)).stderr

    faulty = "from mpi4py import MPI\nimport mdlite.cli, mdlite.ensemble.driver as driver\n"
    faulty += "if MPI.COMM_WORLD.rank: driver.Driver.run = lambda *_: 1 / 0\nmdlite.cli.main()"
    result = mpirun(tmp_path, 2, [sys.executable, "-c", faulty, *map(str, water_ladder), "--output", "other"])
    assert result.returncode == 1 and "ZeroDivisionError" in result.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "give either"),
        (["--replicas", 2, "--temperatures", "300,310"], "give either"),
        (["--temperatures", "300;310"], "numbers between commas"),
    ],
)
def test_bad_options_are_refused(small_water_file, tmp_path, words, message):
    result = mdlite_in(tmp_path, "ensemble", small_water_file, *words)
    assert result.returncode == 2 and message in result.stderr and not any(tmp_path.iterdir())
