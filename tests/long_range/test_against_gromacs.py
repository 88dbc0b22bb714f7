"""Ewald sums, LJ-PME, walls and electric fields, against double-precision GROMACS."""

from dataclasses import replace

import numpy as np
import pytest

import mdlite
from mdlite.io.whole import Unwrapper

from .inputs import BOX, WALLS, gromacs, load

FIELD = "electric-field-x=1 0 0 0|electric-field-y=2 30 0 0|electric-field-z=-3 50 0.4 0.05|tinit=0.3|init-step=70"
EVERYTHING = f"{WALLS}|wall-r-linpot=0.2|ewald-geometry=3dc|vdwtype=PME|DispCorr=EnerPres|{FIELD}"
SLOW_CASES = {
    "PME-Switch": ("coulombtype=PME-Switch|rcoulomb-switch=0.5", {}),
    "Ewald with a net charge": ("coulombtype=Ewald", {"ion": 1}),
    "Ewald with too few waves": ("coulombtype=Ewald|fourier-nx=6|fourier-ny=7|fourier-nz=6|ewald-rtol=1e-9", {}),
    "a coarse triclinic grid": ("vdwtype=PME|fourier-nx=8|fourier-ny=8|fourier-nz=10", {"tilt": 0.5}),
    "3dc with a net charge": ("ewald-geometry=3dc", {"ion": 1}),
    "9-3 walls with a net charge": (f"{WALLS}|ewald-geometry=3dc", {"ion": 1}),
    "10-4 walls": (f"{WALLS}|wall-type=10-4|wall-r-linpot=0.25|coulombtype=Reaction-Field", {"lift": -0.4}),
    "12-6 walls": (f"{WALLS}|wall-type=12-6|wall-ewald-zfac=2.5|wall-r-linpot=0.2", {"lift": 0.4}),
    "LJ-PME with a listed pair": (
        "vdwtype=PME|vdw-modifier=None|DispCorr=EnerPres|ewald-rtol-lj=1e-4",
        {"rule": 3, "listed": "A I 1 0.3 1.5"},
    ),
    "LJ-PME with a reaction field": ("vdwtype=PME|coulombtype=Reaction-Field|pme-order=5", {"rule": 3}),
}


def check_point(folder, keys, backend="cpu", **options):
    found, wanted = mdlite.evaluate(*load(folder, keys, **options), backend=backend, threads=1), gromacs(folder)
    assert found.energies == pytest.approx({name: wanted.energies[name][0] for name in found.energies}, abs=0.01)
    assert found.potential == pytest.approx(wanted.energies["Potential"][0], abs=0.01)
    assert np.linalg.norm(found.forces - wanted.forces) < 2e-5 * np.linalg.norm(wanted.forces)
    np.testing.assert_allclose(found.virial, wanted.virial, atol=0.03)


def test_all_at_once_with_atoms_beyond_a_wall(tmp_path, backend):
    check_point(tmp_path, EVERYTHING, backend, lift=-0.35)


@pytest.mark.slow
@pytest.mark.parametrize("case", SLOW_CASES)
def test_each_alone(tmp_path, case):
    keys, options = SLOW_CASES[case]
    check_point(tmp_path, keys, **options)


@pytest.mark.slow
def test_a_run_follows_the_pulse_and_keeps_its_momentum_along_z(tmp_path, backend):
    system, settings = load(tmp_path, f"{EVERYTHING}|nsteps=60|nstcomm=1", lift=-0.35)
    simulation, wanted = mdlite.Simulation(system, settings, backend=backend, threads=1), gromacs(tmp_path)
    simulation.run(60)
    frame = simulation.frame()
    apart = frame.positions - wanted.positions
    apart[:, :2] -= BOX[:2] * np.rint(apart[:, :2] / BOX[:2])
    apart[:, :2] -= apart[:, :2].mean(axis=0)  # GROMACS first removes the common motion one step later
    assert abs(apart).max() < 2e-6
    for name in "Potential", "Kinetic En.", "Temperature", "Pressure":
        assert frame.energies[name] == pytest.approx(wanted.energies[name][-1], rel=2e-4)


@pytest.mark.slow
def test_threads_give_the_forces_of_one(tmp_path):
    given = load(tmp_path, EVERYTHING, lift=-0.35)
    one, three = (mdlite.evaluate(*given, backend="cpu", threads=threads) for threads in (1, 3))
    np.testing.assert_allclose(three.forces, one.forces, atol=0.01)
    assert three.energies == pytest.approx(one.energies, abs=0.01)


@pytest.mark.slow
def test_energy_is_conserved_between_walls_under_a_barostat(tmp_path):
    barostat = "pcoupl=Berendsen|pcoupltype=semiisotropic|ref-p=1 3000|compressibility=0 4.5e-5|tau-p=2"
    keys = f"{WALLS}|vdwtype=PME|dt=0.0005|{barostat}"
    system, settings = load(tmp_path, keys, listed="A H 1 0.18 0.3")  # or hydrogens would fall onto other molecules
    simulation, frames = mdlite.Simulation(system, settings, backend="cpu", threads=1), []
    simulation.add_reporter(frames.append, 100)
    simulation.run(3000)
    conserved, total = ([frame.energies[name] for frame in frames] for name in ("Conserved En.", "Total Energy"))
    assert simulation.box[2, 2] < 0.98 * BOX[2]
    assert np.ptp(conserved) < 0.05 * np.ptp(total)


@pytest.mark.slow
def test_an_atom_that_hits_a_wall_too_hard_is_named(tmp_path):
    system, settings = load(tmp_path, WALLS)
    velocities = np.zeros_like(system.positions)
    velocities[-1, 2] = 150
    with pytest.raises(mdlite.SimulationError, match=r"(?s)from a wall on atom 188.*wall-r-linpot"):
        mdlite.Simulation(replace(system, velocities=velocities), settings, backend="cpu", threads=1).run(20)


def test_files_keep_an_atom_beyond_its_wall(tmp_path):
    system, _ = load(tmp_path, WALLS, lift=-0.5)
    assert (system.positions[::3, 2] < 0).any()
    np.testing.assert_allclose(Unwrapper(system).in_box(system.positions, system.box)[:, 2], system.positions[:, 2])


def test_walls_that_cannot_be_are_refused(tmp_path):
    system, settings = load(tmp_path, WALLS, lift=-0.5)
    with pytest.raises(mdlite.InputError, match=r"atom 1 \(A of ABH 1\) is beyond a wall.*wall-r-linpot"):
        mdlite.evaluate(system, settings, backend="cpu")
    with pytest.raises(mdlite.InputError, match="no parameters for a wall of I"):
        mdlite.evaluate(system, replace(settings, wall_atom_types=("W", "I")), backend="cpu")
    with pytest.raises(mdlite.InputError, match="wall-atomtype X is not defined"):
        load(tmp_path, f"{WALLS}|wall-atomtype=W X")
