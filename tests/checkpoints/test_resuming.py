"""A run that was stopped at any step and resumed must write the bytes of one that was left alone."""

import logging
import math
from dataclasses import replace

import numpy as np
import pyedr
import pytest
from MDAnalysis.lib.formats.libmdaxdr import TRRFile, XTCFile
from stand_ins import installed

import mdlite
from mdlite import nano
from mdlite.io.checkpoint import read_checkpoint
from mdlite.run import production
from tests.core.systems import PLAIN, case, jittered_lattice, particles, simulate, start_with_room_for
from tests.jigs.parts import FIRST, SECOND, VACUUM, cages
from tests.reactive.test_dynamics import collision

from .runs import everything, outputs, run, steps_in


def npt(water):
    return water[0], replace(water[1], barostat="c-rescale")


def heating(water):
    """Its list goes stale again and again."""
    return replace(water[0], velocities=None), replace(water[1], thermostat="no", draw_velocities=False)


def with_memory(water):
    return water[0], replace(water[1], thermostat="nose-hoover", barostat="parrinello-rahman", barostat_interval=7)


def with_jigs(_):
    motor, spring = nano.RotaryMotor(FIRST, "z", speed=3.0), nano.Spring(SECOND, 500.0)
    return cages(motor, spring, nano.LinearMotor(SECOND, "x", force=40.0)), replace(VACUUM, integrator="sd")


def with_user_term(_):
    def well(x, y, z):
        return 30 * math.cos(4 * x) + y * z

    return mdlite.with_term(cages(), "external", well, FIRST), VACUUM


def reactive(_):
    return collision()[1:]


def listed_vacuum(_):
    random = np.random.default_rng(0)
    positions = jittered_lattice(random, 7, 3 * np.eye(3))
    return particles(positions, [0, 0, 0], random.normal(0, 0.05, 343), velocities=(positions - 1.5) * 3), PLAIN


def peptide(_):
    return case("peptide_amber19sb")


@pytest.mark.parametrize(
    "make",
    [npt, heating, with_jigs, with_user_term]
    + [pytest.param(make, marks=pytest.mark.slow) for make in (with_memory, reactive, listed_vacuum, peptide)],
)
def test_a_run_in_pieces_leaves_no_seam(make, small_water, tmp_path):
    assert_no_seam(tmp_path, make(small_water), "cpu")


@pytest.mark.slow
@pytest.mark.parametrize("make", [npt, with_jigs, reactive])
def test_a_run_in_pieces_leaves_no_seam_on_opencl(make, small_water, tmp_path):
    assert_no_seam(tmp_path, make(small_water), "opencl")


@pytest.mark.slow
@pytest.mark.parametrize("machine", ["nvidia", "m1"])
def test_a_run_in_pieces_leaves_no_seam_on_the_stand_ins(machine, tmp_path):
    with installed(machine) as driver:
        assert_no_seam(tmp_path, with_jigs(None), driver.backend)


def assert_no_seam(folder, inputs, backend):
    alone = run(folder / "alone", *inputs, 150, backend)
    run(folder / "md", *inputs, 37, backend)
    run(folder / "md", *inputs, 60, backend, seed=None, resume=True)
    run(folder / "md", *inputs, 150, backend, resume=True, checkpoint_every=83, progress=lambda step: step > 80)
    resumed = run(folder / "md", *inputs, 150, backend, seed=None, resume=True)
    assert outputs(folder / "md") == outputs(folder / "alone")
    assert "Stopped on request at step 83" in (folder / "md.log").read_text()
    assert (resumed.seed, resumed.jigs, resumed.positions.tobytes()) == (1, alone.jigs, alone.positions.tobytes())


def test_a_checkpoint_keeps_what_was_set_between_runs(tmp_path):
    first, second = (simulate(*with_jigs(None), "cpu", seed=seed) for seed in (1, None))
    first.run(20)
    first.jigs = (replace(first.jigs[0], speed=-5.0), *first.jigs[1:])
    first.velocities = first.velocities / 2
    first.save_checkpoint(tmp_path / "a.checkpoint")
    second.run(7)
    second.load_checkpoint(tmp_path / "a.checkpoint")
    for simulation in first, second:
        simulation.run(30)
    assert second.jigs == first.jigs and second.jigs[0].speed == -5 and second.step == 50
    assert second.frame().energies == first.frame().energies


def test_a_restored_list_grows_if_it_must(small_water, tmp_path, monkeypatch):
    run(tmp_path / "alone", *small_water, 60)
    run(tmp_path / "md", *small_water, 33)
    start_with_room_for(monkeypatch, 0.0)
    run(tmp_path / "md", *small_water, 60, resume=True)
    assert outputs(tmp_path / "md") == outputs(tmp_path / "alone")


@pytest.mark.parametrize(("backend", "threads"), [("cpu", 2), pytest.param("opencl", 1, marks=pytest.mark.slow)])
def test_the_device_may_change_and_change_back(backend, threads, small_water, tmp_path):
    inputs = npt(small_water)
    alone = run(tmp_path / "alone", *inputs, 70)
    run(tmp_path / "md", *inputs, 33)
    run(tmp_path / "md", *inputs, 52, backend, threads, resume=True)
    resumed = run(tmp_path / "md", *inputs, 70, resume=True)
    assert steps_in(tmp_path / "md.csv") == list(range(0, 71, 10))
    assert abs(resumed.positions - alone.positions).max() < 1e-3
    assert (tmp_path / "md.log").read_text().count("the rounding differs") == 2


def test_steps_past_2_to_the_32_are_exact(small_water, tmp_path):
    first = 2**32 - 16
    inputs = small_water[0], replace(small_water[1], first_step=first, log_interval=20)
    run(tmp_path / "alone", *inputs, 45)
    run(tmp_path / "md", *inputs, 19)
    assert read_checkpoint(tmp_path / "md.checkpoint").step == 2**32 + 3
    run(tmp_path / "md", *inputs, 45, resume=True)
    assert outputs(tmp_path / "md") == outputs(tmp_path / "alone")
    assert steps_in(tmp_path / "md.csv") == [first + steps for steps in (0, 10, 20, 30, 40, 45)]
    assert "Step 4294967300, 8589934.6 ps" in (tmp_path / "md.log").read_text()
    with XTCFile(str(tmp_path / "md.xtc")) as file:
        assert [frame.step for frame in file] == [-16, 4, 24]


def test_checkpoints_come_by_the_clock_and_the_time_limit_stops_a_run(small_water, tmp_path, monkeypatch):
    assert run(tmp_path / "md", *small_water, -1, max_hours=0).step == 10
    assert "Stopped at the time limit at step 10" in (tmp_path / "md.log").read_text()
    monkeypatch.setattr(production, "CHECKPOINT_SECONDS", 0)
    run(tmp_path / "md", *small_water, 50, resume=True)
    assert [read_checkpoint(tmp_path / f"md.{name}checkpoint").step for name in ("previous.", "")] == [40, 50]


def test_a_finished_run_is_left_as_it_is(small_water, tmp_path, caplog):
    caplog.set_level(logging.INFO, "mdlite")
    run(tmp_path / "md", *small_water, 25)
    before = everything(tmp_path)
    for steps in 25, 5:
        assert run(tmp_path / "md", *small_water, steps, resume=True).step == 25
        assert everything(tmp_path) | {"md.log": b""} == before | {"md.log": b""}
    assert "Its 5 steps are done" in caplog.text


def test_the_outputs_may_change_their_intervals(small_water, tmp_path):
    system, settings = small_water[0], replace(small_water[1], steps=25, energy_interval=10)
    simulate(system, settings, "cpu").run_to_files(tmp_path / "md")
    (tmp_path / "md.trr").write_text("another run's")
    settings = replace(settings, steps=45, energy_interval=15, velocity_interval=20)
    simulate(system, settings, "cpu").run_to_files(tmp_path / "md", resume=True)
    assert steps_in(tmp_path / "md.csv") == [0, 10, 20, 30, 45]
    assert pyedr.edr_to_dict(tmp_path / "md.edr")["Time"] == pytest.approx([0, 0.02, 0.04, 0.06, 0.09])
    assert (tmp_path / "#md.trr.1#").read_text() == "another run's"
    with TRRFile(str(tmp_path / "md.trr")) as file:
        assert [frame.step for frame in file] == [40]


def test_changed_physics_is_refused_by_name_and_nothing_is_touched(tmp_path):
    system, settings = with_jigs(None)
    run(tmp_path / "md", system, settings, 30)
    before, bonds = everything(tmp_path), system.terms["harmonic_bond"]
    softer = {"harmonic_bond": replace(bonds, parameters=bonds.parameters * [1, 0.5])}
    faster = replace(system.jigs[0], speed=4.0), *system.jigs[1:]
    for of_system, of_settings, message in [
        ({}, {"time_step": 0.002, "origins": {"time_step": "a.mdp"}}, "time_step was 0.001, and is now 0.002; a.mdp"),
        ({}, {"baths": (mdlite.Bath(temperature=310),)}, "baths[0].temperature was 300.0, and is now 310"),
        ({}, {"seed": 2}, "seed was 1, and is now 2"),
        ({"terms": softer}, {}, "terms: harmonic_bond.parameters: 56 differ; [0, 1] was 50000.0, and is now 25000.0"),
        ({"jigs": faster}, {}, "jigs[0].speed was 3.0, and is now 4.0"),
        ({"jigs": system.jigs[:1]}, {}, "jigs: there were 3, and are now 1"),
        ({"positions": system.positions + 0.001}, {}, "starting positions: 48 differ"),
    ]:
        with pytest.raises(mdlite.InputError) as error:
            changed = replace(system, **of_system), replace(settings, **of_settings)
            run(tmp_path / "md", *changed, 60, seed=None, resume=True)
        assert message in str(error.value)
    assert everything(tmp_path) == before
