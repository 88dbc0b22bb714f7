"""A checkpoint as the start of another run, and the stored format."""

import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import mdlite
from mdlite import nano
from mdlite.io import checkpoint as checkpoints
from mdlite.io.checkpoint import read_checkpoint, write_checkpoint
from tests.core.systems import ROOT, mdlite_in, simulate
from tests.jigs.parts import FIRST, PERIODIC, SECOND, cages

from .runs import NPT, run

FORMAT_1 = Path(__file__).parent / "stored/jigs.format1.checkpoint"  # sample() after 37 steps
PEPTIDE = ROOT / "inputs/peptide"


def sample():
    system = cages(nano.RotaryMotor(FIRST, "z", speed=3.0), nano.Spring(SECOND, 500.0), box=3.0)
    coupling = {"thermostat": "nose-hoover", "barostat": "parrinello-rahman", "draw_temperature": 300}
    coupling |= {"thermostat_interval": 1}  # as that release had it
    return simulate(system, replace(PERIODIC, **coupling), "cpu")


def test_format_1_still_resumes():
    alone, stored = sample(), read_checkpoint(FORMAT_1)
    resumed = simulate(stored.system, stored.settings, "cpu")
    resumed.load_checkpoint(FORMAT_1)
    alone.run(37)
    assert mdlite.load(FORMAT_1)[0].jigs[0].angle == pytest.approx(alone.jigs[0].angle, rel=1e-4)
    alone.run(23)
    resumed.run(23)
    assert resumed.step == 60 and abs(resumed.positions - alone.positions).max() < 1e-5
    assert resumed.frame().energies == pytest.approx(alone.frame().energies, rel=1e-3, abs=1e-2)


def test_any_damage_is_found(tmp_path):
    content, random, path = FORMAT_1.read_bytes(), np.random.default_rng(0), tmp_path / "a.checkpoint"
    for place in [*range(60), *random.integers(len(content), size=60)]:
        for damaged in content[:place], content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]:
            path.write_bytes(damaged)
            with pytest.raises(mdlite.InputError, match="is damaged"):
                mdlite.load(path)


def test_a_later_format_asks_for_an_upgrade(tmp_path, monkeypatch):
    stored, path = read_checkpoint(FORMAT_1), tmp_path / "a.checkpoint"
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "VERSION", checkpoints.VERSION + 1)
        write_checkpoint(path, stored)
    assert struct.unpack_from("<18sI", path.read_bytes()) == (b"mdlite checkpoint\n", checkpoints.VERSION + 1)
    with pytest.raises(mdlite.InputError, match="later version"):
        mdlite.load(path)


def test_the_next_stage_starts_at_full_precision(small_water, tmp_path):
    first = run(tmp_path / "nvt", *small_water, 100, progress=lambda step: step == 30)
    system, settings = mdlite.load(tmp_path / "nvt.checkpoint")
    second = simulate(system, settings, "cpu")
    assert second.step == 0 and settings.seed is None and "due to go on to step 100" in str(second)
    assert abs(second.positions - first.positions).max() < 1e-12
    assert np.array_equal(second.velocities, first.velocities)

    (tmp_path / "npt.mdp").write_text(NPT + "constraints = h-bonds\n")
    system, settings = mdlite.load(tmp_path / "nvt.checkpoint", mdp=tmp_path / "npt.mdp")
    assert settings.barostat == "c-rescale" and np.array_equal(system.positions, first.positions)
    refused = mdlite_in(tmp_path, "run", "nvt.checkpoint", "--output", "nvt")
    assert refused.returncode == 2 and "nvt.checkpoint is an input" in refused.stderr


def test_a_stage_that_may_change_the_topology_needs_it(tmp_path):
    top, path = PEPTIDE / "topol.top", tmp_path / "nvt.checkpoint"
    system, settings = mdlite.load(PEPTIDE / "conf.gro", top=top, mdp=PEPTIDE / "nvt.mdp")
    moved = replace(system, positions=system.positions + 1e-7, velocities=system.positions / 7)
    portable = {name: getattr(moved, name) for name in ("positions", "velocities", "box", "jigs")}
    write_checkpoint(path, checkpoints.Checkpoint(system, settings, "", portable | {"step": 5}, {}))
    with pytest.raises(mdlite.InputError, match=r"position restraints.*Give --top"):
        mdlite.load(path, mdp=PEPTIDE / "md.mdp")
    free = mdlite.load(path, top=top, mdp=PEPTIDE / "md.mdp")[0]
    assert "position_restraint" in system.terms and "position_restraint" not in free.terms
    assert np.array_equal([free.positions, free.velocities], [moved.positions, moved.velocities])


def test_a_stage_in_vacuum_takes_another_topology(tmp_path):
    case, mdp, path = ROOT / "tests/data/cases/diamondoid_vacuum", tmp_path / "vacuum.mdp", tmp_path / "one.checkpoint"
    mdp.write_text("pbc = no\ncontinuation = yes\ndt = 0.0005\n")
    first = simulate(*mdlite.load(case / "conf.gro", top=case / "topol.top", mdp=mdp), "cpu")
    first.run(10)
    first.save_checkpoint(path)
    system = mdlite.load(path, top=case / "topol.top", mdp=mdp)[0]
    assert not system.box.any() and np.array_equal(system.positions, first.positions)
    with pytest.raises(mdlite.InputError, match="the box has no volume"):
        mdlite.load(path, top=case / "topol.top", mdp=case / "grompp.mdp")
