import json
import os
import re
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import mdlite

from .systems import ROOT, command, mdlite_in, relative_error

CPU = "--backend", "cpu", "--threads", "1"


@pytest.fixture
def run(tmp_path, small_water_file):
    return partial(mdlite_in, tmp_path, "run", small_water_file, *CPU)


def test_help_imports_neither_numpy_nor_numba():
    for words in ["--help"], ["run", "--help"], ["energy", "--help"]:
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "mdlite", *words], capture_output=True, text=True
        )
        assert done.returncode == 0 and "Usage" in done.stdout
        assert not re.search(r"\| +(numpy|numba|llvmlite|scipy)$", done.stderr, re.MULTILINE)


def test_a_small_box_runs_with_no_options_and_the_log_states_the_choices(run, tmp_path):
    done = run("--steps", 100)
    assert done.returncode == 0, done.stderr
    assert re.fullmatch(r"100 steps in .* ns/day, .* µs/step\n", done.stdout)
    assert {".gro", ".xtc", ".csv", ".log"} <= {path.suffix for path in tmp_path.glob("md.*")}
    log = (tmp_path / "md.log").read_text(encoding="utf-8")
    for choice in "SPC/E", "PME of order 4", "0.85 nm", "v-rescale", "300 K", "2 fs", "Seed", "Step 0,":
        assert choice in log
    header = "step,time,Potential,Kinetic En.,Total Energy,Conserved En.,Temperature,Pressure,Volume,Density,"
    assert (tmp_path / "md.csv").read_text().startswith(header)


def test_the_reported_seed_repeats_a_run_and_earlier_files_are_kept(run, tmp_path):
    first = json.loads(run("--steps", 50, "--json").stdout)
    assert first["steps"] == 50
    assert first["ns_per_day"] * first["microseconds_per_step"] == pytest.approx(2e-6 * 86400e6)
    assert "Kept the earlier md.gro as #md.gro.1#" in run("--steps", 50, "--seed", first["seed"]).stderr
    for name in "md.gro", "md.csv", "md.xtc":
        assert (tmp_path / name).read_bytes() == (tmp_path / f"#{name}.1#").read_bytes()


def test_energy_prints_json_alone_and_saves_forces(tmp_path):
    folder = ROOT / "tests/data/cases/spce_pme"
    inputs = folder / "conf.gro", "--top", folder / "topol.top", "--mdp", folder / "grompp.mdp"
    found = json.loads(mdlite_in(tmp_path, "energy", *inputs, *CPU, "--json", "--forces", "forces").stdout)
    expected = json.loads((folder / "expected.json").read_text())
    assert list(found) == ["potential", "energies", "virial"]
    assert found["energies"] == pytest.approx(expected["energies"], rel=2e-5)
    assert relative_error(np.array(found["virial"]), np.array(expected["virial"])) < 2e-5
    assert relative_error(np.load(tmp_path / "forces"), np.load(folder / "forces.npy")) < 1e-5


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run missing.gro", "missing.gro"),
        ("run small.gro --mdp typo.mdp", "typo.mdp, line 2"),
        ("run small.gro --mdp long.mdp", "too long for this box"),
        ("run small.gro --backend abacus", "abacus is unknown"),
        ("run small.gro --backend cpu --fft abacus", "abacus is unknown"),
        ("run small.gro --threads 0", "--threads"),
        ("run small.gro --output small", "is an input"),
        ("run small.gro --output nowhere/md", "not a folder"),
        ("run small.gro --output ./", "names no file"),
        ("energy small.gro --forces .", "is a folder"),
    ],
)
def test_bad_input_exits_2_with_a_message_and_writes_nothing(tmp_path, small_water_file, words, message):
    files = {
        "small.gro": small_water_file.read_text(),
        "typo.mdp": "dt = 0.002\nnstepz = 1\n",
        "long.mdp": "dt = 0.002",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    done = mdlite_in(tmp_path, *words.split(), "--json")
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr and "Traceback" not in done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_a_blow_up_exits_1(run, tmp_path):
    (tmp_path / "fast.mdp").write_text("dt = 0.02\nnsteps = 500\ncoulombtype = PME\nrcoulomb = 0.85\nrvdw = 0.85\n")
    done = run("--mdp", "fast.mdp", "--json")
    assert (done.returncode, done.stdout) == (1, "")
    assert "blew up" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_terminal_shows_progress_and_a_signal_ends_the_run_in_good_order(tmp_path, small_water_file, number):
    screen, terminal = os.openpty()
    words, environment = (
        command("run", small_water_file, *CPU, "--steps", 10**7, "--json"),
        os.environ | {"TERM": "xterm"},
    )
    with subprocess.Popen(words, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while not re.search(rb"step [\d,]+, [\d.]+ ns/day, .*\d+:\d\d:\d\d left", shown):
            shown += os.read(screen, 4096)
        process.send_signal(number)
        steps = json.load(process.stdout)["steps"]
    os.close(screen)
    assert process.returncode == 0 and 0 < steps < 10**7
    assert (tmp_path / "md.csv").read_text().splitlines()[-1].startswith(f"{steps},")
    assert f"Stopped on request at step {steps}" in (tmp_path / "md.log").read_text(encoding="utf-8")
    assert len(mdlite.load(tmp_path / "md.gro")[0]) == len(mdlite.load(small_water_file)[0])
