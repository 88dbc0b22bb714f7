"""The command line, killed and stopped from outside."""

import json
import resource
import signal
import subprocess
import time

import numpy as np
import pytest

from tests.core.systems import command, mdlite_in

from .runs import NPT, outputs, steps_in

SLOW = pytest.mark.slow


@pytest.fixture
def words(tmp_path, small_water_file):
    (tmp_path / "npt.mdp").write_text(NPT)
    return "run", small_water_file, "--mdp", "npt.mdp", "--seed", 1, "--backend", "cpu", "--threads", 1


def size_of(path):
    return path.stat().st_size if path.exists() else 0


@pytest.mark.parametrize(
    ("backend", "steps", "kills"),
    [("cpu", 600, 2), pytest.param("cpu", 3000, 12, marks=SLOW), pytest.param("opencl", 500, 4, marks=SLOW)],
)
def test_sigkill_at_random_moments_changes_no_byte(tmp_path, words, backend, steps, kills):
    words = *words, "--backend", backend, "--threads", 2, "--steps", steps
    assert mdlite_in(tmp_path, *words, "--output", "alone").returncode == 0
    words, random, ends = (*words, "--resume", "--checkpoint-every", 17), np.random.default_rng(7), []
    for share in np.sort(random.uniform(0, 0.8, kills)):
        heading = size_of(tmp_path / "md.log")
        with subprocess.Popen(command(*words), cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and (
                size_of(tmp_path / "md.log") == heading
                or size_of(tmp_path / "md.csv") < share * size_of(tmp_path / "alone.csv")
            ):
                time.sleep(0.001)
            time.sleep(random.uniform(0, 0.01))
            process.kill()
        ends.append(process.returncode)
    assert -signal.SIGKILL in ends and set(ends) <= {-signal.SIGKILL, 0}
    assert mdlite_in(tmp_path, *words).returncode == 0
    assert outputs(tmp_path / "md") == outputs(tmp_path / "alone")


def test_sigterm_and_a_time_limit_stop_a_run_that_its_checkpoint_alone_resumes(tmp_path, words):
    limited = mdlite_in(tmp_path, *words, "--steps", -1, "--max-hours", 0, "--json")
    assert limited.returncode == 0 and "Stopped at the time limit" in limited.stderr
    assert not json.loads(limited.stdout)["finished"]
    endless = command(*words, "--steps", -1, "--resume", "--json")
    with subprocess.Popen(endless, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        while process.poll() is None and size_of(tmp_path / "md.csv") < 2000:
            time.sleep(0.001)
        process.terminate()
        steps = json.load(process.stdout)["step"] + 55
    assert process.returncode == 0
    done = mdlite_in(tmp_path, "run", "md.checkpoint", *words[6:], "--resume", "--steps", steps, "--profile", "--json")
    result = json.loads(done.stdout)
    assert (result["finished"], result["step"], result["steps"], result["profile"]["steps"]) == (True, steps, 55, 55)
    assert "Waiting for the host" in done.stderr and "Waiting for the host" in (tmp_path / "md.log").read_text()
    mdlite_in(tmp_path, *words, "--steps", steps, "--output", "alone")
    assert outputs(tmp_path / "md") == outputs(tmp_path / "alone")


def test_a_limit_on_file_size_exits_1_and_the_run_resumes(tmp_path, words):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    words = *words, "--steps", 600, "--checkpoint-every", 100
    failed = mdlite_in(tmp_path, *words, preexec_fn=limit)
    assert failed.returncode == 1 and "Traceback" not in failed.stderr
    assert "cannot write md.trr: File too large" in failed.stderr and "--resume goes on from" in failed.stderr
    assert mdlite_in(tmp_path, *words, "--resume").returncode == 0
    assert steps_in(tmp_path / "md.csv") == list(range(0, 601, 10))
