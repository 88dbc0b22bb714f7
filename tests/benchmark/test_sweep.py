"""Sweeps, from Python and from the command line. No test depends on a speed."""

import json
import signal
import subprocess
from functools import partial
from types import SimpleNamespace

import pytest
from core.systems import WATER, command, mdlite_in, simulate
from gpu_apis.systems import water

import mdlite
from mdlite.benchmark import Report, measurement, sweep
from mdlite.benchmark.systems import built_in

BRIEF = {"backend": ["cpu"], "threads": [1], "seconds": 0.001, "repeats": 2}
BRIEF_OPTIONS = "--backend", "cpu", "--threads", 1, "--seconds", 0.001, "--repeats", 2


def test_idle_axes_are_skipped_and_a_refusal_loses_nothing():
    found = list(sweep(atoms=[601, 2], fft=["cufft", "auto"], **BRIEF))
    assert [(each.case.atoms, each.case.coulomb, each.case.fft, len(each.rounds)) for each in found] == [
        (2, "", None, 2),
        (600, "pme", "cufft", 0),
        (600, "pme", None, 2),
        (600, "reaction-field", None, 2),
    ]
    assert "does not work with the cpu" in found[1].error
    assert not found[1].failed
    assert ["pme_grid" in each.settings for each in found[2:]] == [True, False]


@pytest.mark.parametrize("atoms", [2, 148, 1500])
def test_built_in_systems_have_their_size(atoms):
    assert len(built_in(atoms)[0]) == atoms


def test_rounds_hold_whole_lists_and_batches_and_are_timed_per_step(monkeypatch):
    simulation = simulate(*built_in(2), "cpu")
    monkeypatch.setattr(measurement, "time", SimpleNamespace(perf_counter=lambda: simulation.step * 3e-6))
    found = measurement.measure(measurement.Case("nitrogen", 2, "", "cpu"), simulation, 0.0125, 3, profile=True)
    assert found.rounds == pytest.approx([3, 3, 3])
    assert found.steps == found.profile.steps == 4000
    assert simulation.step % 1000 == 0


def test_a_blow_up_is_reported_and_the_sweep_goes_on():
    system, settings = water()
    reckless = mdlite.Settings(**vars(settings) | {"time_step": 0.05})
    first, second = sweep(systems={"reckless": (system, reckless), "sound": (system, settings)}, **BRIEF)
    assert (first.failed, first.rounds, second.error, len(second.rounds)) == (True, (), "", 2)


@pytest.mark.parametrize(
    "axes",
    [
        {"atoms": [100]},
        {"atoms": [10**9]},
        {"coulomb": ["ewald"]},
        {"backend": ["abacus"]},
        {"fft": ["slow"]},
        {"threads": [0]},
        {"batch_steps": [1001]},
        {"repeats": 0},
        {"seconds": float("nan")},
    ],
    ids=str,
)
def test_bad_axes_are_refused_before_any_work(axes):
    with pytest.raises(mdlite.InputError):
        sweep(**axes)


def test_own_files_with_a_profile_and_a_comparison(tmp_path):
    (tmp_path / "bench.json").write_text(old := Report().as_json())
    done = mdlite_in(tmp_path, "bench", WATER, *BRIEF_OPTIONS, "--profile", "--json", "--compare", "bench.json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == json.loads((tmp_path / "bench.json").read_text())
    (entry,) = json.loads(done.stdout)["measurements"]
    assert (entry["case"]["system"], entry["case"]["atoms"]) == ("water.gro", 2652)
    assert entry["ns_per_day"] * entry["microseconds_per_step"] == pytest.approx(172_800)
    assert entry["profile"]["steps"] == entry["steps"]
    assert "Verdict" in done.stderr
    assert (tmp_path / "#bench.json.1#").read_text() == old
    assert (tmp_path / "bench.png").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--atoms 2k", "whole numbers"),
        ("--top topol.top", "coordinates too"),
        ("--compare absent.json", "cannot be read"),
        ("--atoms 600 --coulomb pme --fft cufft --backend cpu", "none of the combinations"),
    ],
)
def test_bad_input_leaves_earlier_results_alone(tmp_path, words, message):
    (tmp_path / "bench.json").write_text("earlier")
    done = mdlite_in(tmp_path, "bench", *words.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_ctrl_c_keeps_what_was_measured(tmp_path):
    words = command("bench", "--atoms", "2,1000000", *BRIEF_OPTIONS)
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs inherit "ignore"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, cwd=tmp_path, text=True, preexec_fn=listen, **pipes) as process:
        next(line for line in process.stderr if line.startswith("nitrogen"))
        process.send_signal(signal.SIGINT)
        table, messages = process.communicate()
    assert process.returncode == 1
    assert "nitrogen" in table
    assert "stopped on request" in messages
    assert [each.case.atoms for each in Report.read(tmp_path / "bench.json").measurements] == [2]
