"""`mdlite devices`, `mdlite check`, the check on first use, and `--backend auto`."""

import logging
import subprocess
import sys

import pytest
import typer

import mdlite
from mdlite import devices
from mdlite.backends.gpu import printer
from mdlite.cli.check import check
from mdlite.validation import first_use
from mdlite.validation.references import FOLDER, load_case


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "mdlite", *arguments], capture_output=True, text=True)


@pytest.fixture
def forgetful(monkeypatch):
    """An empty cache for checks and choices, with the compiled kernels kept."""
    entries = {}
    for module in first_use, devices:
        monkeypatch.setattr(module, "recall", entries.get)
        monkeypatch.setattr(module, "remember", entries.__setitem__)
    return entries


@pytest.fixture
def wrong_compiler(monkeypatch):
    monkeypatch.setitem(printer._TEMPLATES, "exp", "exp({0}) * 1.01f")


@pytest.fixture
def molecule():
    return load_case(FOLDER / "diamondoid_vacuum")


def test_devices_lists_what_there_is_and_how_to_get_the_rest():
    done = command("devices")
    lines = {line.split()[0]: line for line in done.stdout.splitlines()}
    assert done.returncode == 0
    assert lines["cpu"].endswith("GiB") and lines["opencl"].endswith("GiB")
    assert "pip install" in lines["cuda"] or lines["cuda"].endswith("GiB")
    assert "needs a Mac" in lines["metal"] or lines["metal"].endswith("GiB")


def test_the_packaged_results_are_the_cpus():
    findings = first_use.against_cpu(first_use.reference_cpu(), "builtin")
    assert len(findings) == 10
    assert not [str(finding) for finding in findings if not finding.error <= finding.limit / 3]


@pytest.mark.slow
def test_a_device_is_checked_once(forgetful, molecule, caplog):
    with caplog.at_level(logging.INFO, "mdlite"):
        for _ in range(2):
            mdlite.evaluate(*molecule, backend="opencl")
    assert sum("against the CPU" in message for message in caplog.messages) == 1


@pytest.mark.slow
def test_a_wrong_device_stops_the_run_every_time(forgetful, wrong_compiler, molecule):
    with pytest.raises(mdlite.SimulationError, match=r"does not agree with the CPU.*forces off by"):
        mdlite.Simulation(*molecule, backend="opencl")
    assert not forgetful


@pytest.mark.slow
def test_check_passes_a_right_device():
    done = command("check", "--backend", "opencl")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("\nok ") == 8 and "µs/step" in done.stdout


@pytest.mark.slow
def test_check_fails_a_wrong_device(wrong_compiler, monkeypatch, capsys):
    monkeypatch.setattr("mdlite.validation.suite.DRIFT_STEPS", 100)
    with pytest.raises(typer.Exit) as failure:
        check("opencl")
    assert failure.value.exit_code == 1
    assert "FAILED  GROMACS: spce_pme" in capsys.readouterr().out


@pytest.mark.parametrize(("times", "picked"), [({1: 5.0, 2: 9.0}, "1 thread"), ({1: 9.0, 2: 5.0}, "2 threads")])
def test_auto_picks_the_fastest_says_why_and_remembers(forgetful, monkeypatch, times, picked):
    timed, water = [], load_case(FOLDER / "spc_reaction_field")
    monkeypatch.setattr(devices, "SURELY_PARALLEL", 10**6)
    monkeypatch.setattr(devices, "time_on", lambda *given: timed.append(given[2].threads) or times[given[2].threads])
    for _ in range(2):
        summary = str(mdlite.Simulation(*water, threads=2))
        assert f"lanes, {picked}; the fastest in a short timing" in summary
    assert timed == [2, 1]  # the first trial compiles, on all cores


@pytest.mark.slow
def test_auto_skips_a_device_that_fails_its_check(forgetful, wrong_compiler, molecule, monkeypatch, caplog):
    monkeypatch.setattr(devices, "gpus", lambda: [("opencl", 0)])
    assert "cpu: " in str(mdlite.Simulation(*molecule, threads=1))
    assert "Skipping opencl device 0" in caplog.text


@pytest.mark.slow
def test_auto_times_a_device_that_passes(forgetful, molecule, monkeypatch):
    monkeypatch.setattr(devices, "gpus", lambda: [("opencl", 0)])
    summary = str(mdlite.Simulation(*molecule, threads=1))
    assert " on cpu (" in summary and " on opencl (" in summary
