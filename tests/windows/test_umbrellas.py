"""Umbrella windows: on an atom in a harmonic well, and round butane's dihedral."""

import subprocess
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
from core.systems import mdlite_in
from ensemble.helpers import bits, ensemble, outputs
from pull.systems import LANGEVIN, PHI, THERMAL, butane, torsion
from stand_ins import installed

import mdlite
from mdlite import InputError, SimulationError, bias
from mdlite.analysis.estimator import Estimator
from mdlite.analysis.windows import read_windows
from mdlite.cli.ensemble import _positions
from mdlite.io.xvg import read_xvg
from mdlite.pulling import Measure, PullCoordinate, PullGroup

BUTANE = Path(__file__).parents[2] / "inputs" / "butane"
POSITIONS = np.linspace(0.25, 0.75, 9).tolist()  # nm; the well of 500 kJ/mol/nm^2 is at 0.5


@pytest.fixture(scope="module")
def held(crystal):
    settings = replace(crystal[1], free_energy=None, pull_position_interval=10)
    return replace(crystal[0], state_b=None), bias.with_restraint(settings, bias.center(0, "x"), None, 2000)


@pytest.mark.parametrize("every", [0, pytest.param(20, marks=pytest.mark.slow)])
def test_the_profile_is_the_well(held, every, tmp_path):
    ensemble(*held, umbrellas=POSITIONS, exchange_every=every).run_to_files(tmp_path)
    _, _, positions, values, errors = mdlite.estimate_free_energy(tmp_path, bins=15).profile
    exact = 250 * (positions - 0.5) ** 2
    assert (abs(values - exact + exact[values.argmin()]) <= 3.5 * errors + 0.1).all()  # 0.1 for the bins' width
    assert errors.max() < 0.7 and values.max() > 10


def test_each_window_starts_from_a_steered_run_that_nobody_sees(held):
    run, frames = ensemble(*held, umbrellas=[-2, 0.5, 3]), []
    run.add_reporter(lambda replica, frame: frames.append(frame), 10)
    assert [each.positions[0, 0] for each in run.systems] == pytest.approx([-1.5, 0.5, 2.5], abs=0.12)
    run.run(0)
    assert [(frame.step, frame.series["pull_reference"][0]) for frame in frames] == [(0, -2), (0, 0.5), (0, 3)]
    assert [each.positions[0, 0] for each in ensemble(*held, umbrellas=[-2, 3], steer_steps=0).systems] == [0.5, 0.5]


def test_a_resumed_ensemble_is_not_steered_again_and_needs_no_seed(held, tmp_path, caplog):
    def run(name, steps, resume=False, **options):
        windows = ensemble(held[0], replace(held[1], steps=steps), umbrellas=POSITIONS, exchange_every=20, **options)
        windows.run_to_files(tmp_path / name, resume=resume)

    run("whole", 200)
    run("parts", 90, threads=2)
    caplog.set_level("INFO", "mdlite")
    run("parts", 200, resume=True, seed=None)
    assert outputs(tmp_path / "parts") == outputs(tmp_path / "whole") and "Steering" not in caplog.text


def test_a_steered_run_that_is_stopped_starts_again(held, tmp_path):
    run = ensemble(*held, umbrellas=POSITIONS)
    with pytest.raises(SimulationError, match="stopped in the steered run"):
        run.run_to_files(tmp_path, progress=lambda step: True)
    assert not [*tmp_path.iterdir()] and bits(run, 10) == bits(ensemble(*held, umbrellas=POSITIONS), 10)


@pytest.mark.slow
def test_umbrellas_round_the_circle_find_the_torsion_potential(tmp_path):
    settings = replace(LANGEVIN, steps=400_000, frame_interval=0, energy_interval=0, pull_force_interval=0)
    settings = bias.with_restraint(settings, PHI, None, 100)
    ensemble(butane(), settings, umbrellas=np.radians(range(0, 360, 20)).tolist()).run_to_files(tmp_path)
    values = mdlite.estimate_free_energy(tmp_path, bins=36).profile.values
    weights = np.exp(-torsion(np.radians(np.arange(-179.5, 180))) / THERMAL).reshape(36, -1)
    errors = values + THERMAL * np.log(weights.sum(axis=1))
    assert abs(errors - errors.mean()).max() < 0.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "positions", "changes"),
    [
        ("x", [90, 105, 120, 135, 150], {}),
        ("f", [0.3, 0.32, 0.34, 0.36, 0.38], {"= dihedral": "= distance", "1 2 2 3 3 4": "1 4", "= 150": "= 15000"}),
    ],
)
def test_gmx_wham_reads_the_files_and_finds_the_same_profile(kind, positions, changes, tmp_path):
    """From forces it gets an angle's profile wrong, with GROMACS's own files too."""

    def gmx(*words):
        subprocess.run(["gmx", *map(str, words)], cwd=tmp_path, check=True, capture_output=True)

    conf, top, index, mdp = (BUTANE / name for name in ("conf.gro", "topol.top", "index.ndx", "umbrella.mdp"))
    example = reduce(lambda text, change: text.replace(*change), changes.items(), mdp.read_text())
    for number, position in enumerate(positions):
        (tmp_path / "a.mdp").write_text(example.replace("= 180", f"= {position}") + "pull-print-ref-value = yes\n")
        gmx("grompp", "-f", "a.mdp", "-c", conf, "-p", top, "-n", index, "-o", f"{number}.tpr", "-maxwarn", 1)
    options = (
        f"--mdp a.mdp --umbrellas {','.join(map(str, positions))} --steps 30000 --seed 1 --backend cpu --threads 1"
    )
    assert mdlite_in(tmp_path, "ensemble", conf, "--top", top, "--index", index, *options.split()).returncode == 0
    # Both get all the samples. gmx's range is twice as wide, in bins that are 10 times finer.
    edges, margin = np.linspace(positions[0], positions[-1], 11), (positions[-1] - positions[0]) / 2
    ours = THERMAL * Estimator(read_windows(tmp_path / "ensemble").runs, False).profile(edges).values
    for name, pattern in ("tpr", "{}.tpr\n"), ("xvg", f"ensemble/replica00{{}}_pull{kind}.xvg\n"):
        (tmp_path / f"{name}.dat").write_text("".join(map(pattern.format, range(5))))
    options = f"-it tpr.dat -i{kind} xvg.dat -nolog -temp 300 -b 0 -bins 200 -nice 0"
    gmx("wham", "-min", edges[0] - margin, "-max", edges[-1] + margin, *options.split())
    theirs = -THERMAL * np.log(read_xvg(tmp_path / "profile.xvg")[1][50:150, 1].reshape(10, 10).sum(axis=1))
    assert np.ptp(theirs - ours) < 0.05 and ours.max() > 5


@pytest.mark.slow
@pytest.mark.parametrize("machine", ["nvidia", "m1"])
def test_a_gpu_steers_and_exchanges_as_the_cpu_does(held, machine):
    """Under CUDA, the windows are on two devices."""

    def outcome(backend):
        run = ensemble(*held, umbrellas=POSITIONS[2:7], steer_steps=10, exchange_every=3, backend=backend)
        run.run(12)
        return run.walk, np.array([each.positions for each in run.systems])

    with installed(machine) as driver:
        walk, positions = outcome(driver.backend)
    wanted_walk, wanted = outcome("cpu")
    assert np.array_equal(walk, wanted_walk) and np.ptp(walk, axis=0).any()
    assert positions == pytest.approx(wanted, abs=1e-5)


def test_an_umbrella_beyond_half_the_box_is_refused_at_once(held):
    gap = PullCoordinate(Measure("distance", (PullGroup((0,)), PullGroup((1,)))), force_constant=100)
    with pytest.raises(InputError, match=r"at the umbrella of 2\.5 nm, .* over 0\.49 of the box"):
        ensemble(held[0], replace(held[1], pull=(gap,)), umbrellas=[2, 2.4, 2.5])


@pytest.mark.parametrize(
    ("change", "positions", "message"),
    [
        (lambda pull: (), [0, 1], "need a pull coordinate"),
        (lambda pull: (replace(pull[0], kind="constant-force"),), [0, 1], "type = umbrella"),
        (lambda pull: pull, [0, 2, 1], "rising or falling"),
        (lambda pull: pull, [0, np.nan], "cannot be at nan"),
        (lambda pull: (*pull, replace(pull[0], rate=0.1)), [0, 1], "moving reference"),
    ],
)
def test_refusals(held, change, positions, message):
    with pytest.raises(InputError, match=message):
        ensemble(held[0], replace(held[1], pull=change(held[1].pull)), umbrellas=positions, exchange_every=10)


def test_a_range_of_positions_includes_its_end():
    assert _positions("0.4:0.7:0.1") == [0.4, 0.5, 0.6, 0.7] and _positions("10:-10:-10") == [10, 0, -10]
    for faulty in "0:1", "0:1:0", "1:0:1", "0:inf:1", "0:1:1e-9", "0;1":
        with pytest.raises(InputError, match="--umbrellas"):
            _positions(faulty)
