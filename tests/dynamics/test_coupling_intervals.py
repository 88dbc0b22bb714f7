"""The thermostats that draw no random numbers, and the removal of centre-of-mass motion, step by step against gmx_d."""

from dataclasses import replace

import numpy as np
import pyedr
import pytest
from core.systems import ROOT, simulate
from MDAnalysis.lib.formats.libmdaxdr import TRRFile

import mdlite
from mdlite.io.gro import write_gro
from tests.gmx import gmx

CASE = ROOT / "tests/data/cases/argon_dispcorr"
MDP = """
dt = 0.005
nsteps = 45
continuation = yes
rvdw = 1.0
vdw-modifier = force-switch
rvdw-switch = 0.8
rcoulomb = 1.0
verlet-buffer-tolerance = 1e-5
tcoupl = {}
tc-grps = System
tau-t = {}
ref-t = 150
nsttcouple = 10
nstcomm = 15
nstcalcenergy = 5
nstenergy = 5
nstvout = 5
"""


@pytest.mark.parametrize(
    ("thermostat", "tau", "speed"), [("berendsen", 0.3, 0), ("nose-hoover", 1.0, 0.15), ("no", 1.0, 0.15)]
)
def test_a_run_follows_gromacs(thermostat, tau, speed, tmp_path):
    start = mdlite.load(CASE / "conf.gro", top=CASE / "topol.top", mdp=CASE / "grompp.mdp")[0]
    velocities = np.random.default_rng(0).normal(0, speed, start.positions.shape)
    if thermostat != "no":  # GROMACS's thermostat still sees the motion that is being removed, and ours does not
        velocities -= velocities.mean(axis=0)
    write_gro(tmp_path / "conf.gro", replace(start, velocities=velocities))
    (tmp_path / "grompp.mdp").write_text(MDP.format(thermostat, tau))
    gmx(tmp_path, ["grompp", "-p", CASE / "topol.top", "-maxwarn", "2"], "mdrun -nt 1")

    inputs = mdlite.load(tmp_path / "conf.gro", top=CASE / "topol.top", mdp=tmp_path / "grompp.mdp")
    simulation, frames = simulate(*inputs, "cpu"), []
    simulation.add_reporter(frames.append, 5, atoms=True)
    simulation.run(45)
    expected = pyedr.edr_to_dict(tmp_path / "ener.edr")["Temperature"]
    assert [frame.energies["Temperature"] for frame in frames[1:]] == pytest.approx(expected[1:], rel=1e-4)
    with TRRFile(str(tmp_path / "traj.trr")) as file:
        for frame, theirs in zip(frames, file, strict=True):
            np.testing.assert_allclose(frame.velocities, theirs.v, rtol=0, atol=2e-5)
