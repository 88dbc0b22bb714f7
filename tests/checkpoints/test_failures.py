"""What a run says, and leaves, when its physics fails."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest
from MDAnalysis.lib.formats.libmdaxdr import XTCFile

import mdlite
from mdlite import nano
from mdlite.engine.diagnostics.failures import largest_force
from mdlite.engine.diagnostics.input_checks import prepared
from mdlite.system import Interactions
from tests.core.systems import PLAIN, case, evaluate, particles, simulate
from tests.jigs.parts import FIRST, VACUUM, cages

from .runs import run, steps_in

STILL = replace(PLAIN, draw_temperature=0, drift_removal_interval=0)


def message_of(system, settings, backend="cpu"):
    with pytest.raises(mdlite.SimulationError) as error:
        simulate(system, settings, backend).run(500)
    return str(error.value)


def test_a_clash_at_step_0_is_named_and_leaves_a_frame(backend, small_water, tmp_path):
    system, settings = small_water
    positions = system.positions.copy()
    positions[30:33] = positions[:3] + np.array([0.05, 0, 0])
    with pytest.raises(mdlite.SimulationError) as error:
        run(tmp_path / "md", replace(system, positions=positions), settings, 100, backend)
    message = str(error.value)
    assert "blew up at step 0" in message and "mdlite minimize" in message and "md.gro holds the last good" in message
    found = re.search(r"LJ \(SR\) on atoms 1 and 31 \(OW .* and OW .*\), 0.05 nm apart: (\S+) kJ", message)
    assert float(found[1]) == pytest.approx(12 * 2.634e-6 / 0.05**13, rel=0.01)  # SPC/E's C12
    assert message in (tmp_path / "md.log").read_text()
    with XTCFile(str(tmp_path / "md.xtc")) as file:
        assert [frame.step for frame in file] == [0]
    assert all(path.stat().st_size for path in tmp_path.iterdir())


def test_the_frame_at_the_start_of_a_batch_that_fails_is_kept(small_water, tmp_path):
    with pytest.raises(mdlite.SimulationError, match=r"blew up at step [1-9],(.|\n)*shorten dt from 0.01 ps"):
        run(tmp_path / "md", small_water[0], replace(small_water[1], time_step=0.01, thermostat="no"), 100)
    assert steps_in(tmp_path / "md.csv") == [0]


def test_a_stiff_bond_is_named():
    system = cages()
    bonds = system.terms["harmonic_bond"]
    parameters = bonds.parameters.copy()
    parameters[9] = 0.25, 5e8
    message = message_of(replace(system, terms={"harmonic_bond": Interactions(bonds.atoms, parameters)}), VACUUM)
    assert f"from Bond on atoms {bonds.atoms[9, 0] + 1} and {bonds.atoms[9, 1] + 1} " in message
    assert "shorten dt" in message


def test_a_user_term_without_a_value_is_named():
    def shell(r):
        return math.sqrt(0.6 - r)

    system = mdlite.with_term(particles([[0, 0, 0], [0.599, 0, 0]], [0, 0, 0]), "bond", shell, [0, 1])
    assert re.search("from shell on atoms 1 and 2 .*: not a finite number", message_of(system, VACUUM))


def test_bare_charges_a_jig_and_a_wild_velocity_are_named():
    pair = particles([[1, 1, 1], [1.002, 1, 1]], [3, 3, 3], [1, -1])
    assert re.search(r"Coulomb \(SR\) on atoms 1 and 2.*\nNo Lennard-Jones repulsion", message_of(pair, STILL))
    assert "Jig 1, a ConstantForce" in message_of(cages(nano.ConstantForce(FIRST, (1e9, 0, 0))), VACUUM)
    wild = replace(pair, positions=np.eye(3)[:2], velocities=np.array([[0, 0, 0], [0, 900.0, 0]]))
    assert re.search("first at atom 2 .*\nIt starts at 900 nm/ps", message_of(wild, STILL))


@pytest.mark.slow
def test_a_tersoff_clash_is_named():
    system, settings = nano.parameterize(nano.Structure(["C"] * 3, [[0, 0, 0], [0.15, 0, 0], [0.16, 0, 0]]), "tersoff")
    assert "Tersoff on atoms 2 and 3" in message_of(system, replace(settings, time_step=0.003))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["peptide_charmm", "villin_amber_posres", "tip4p_pme"])
def test_the_hosts_forces_agree_with_the_devices(name):
    """These have CMAP, restraints and virtual sites. One atom is put almost on another, so one term dominates."""
    system, settings = case(name)
    heavy = np.flatnonzero(system.c12.diagonal()[system.atom_types] > 1e-6)
    positions = system.positions.copy()
    positions[heavy[3]] = positions[heavy[-1]] + [0.1, 0, 0]
    system = prepared(replace(system, positions=positions), settings)
    largest = largest_force(simulate(system, settings, "cpu")._stepper.plan.forces, system, np.arange(heavy[3] + 20))
    assert largest.name == "LJ (SR)" and largest.atoms == (heavy[3], heavy[-1])
    assert largest.size == pytest.approx(np.linalg.norm(evaluate(system, settings, "cpu").forces[heavy[-1]]), rel=0.02)


def test_a_box_that_shrinks_too_far_gives_its_size_and_a_frame(small_water, tmp_path):
    settings = replace(small_water[1], barostat="c-rescale", pressure=(2e4, 2e4), coulomb_cutoff=0.92, vdw_cutoff=0.92)
    with pytest.raises(mdlite.SimulationError, match=r"twice the cut-off of 0.92 nm: it is 1.8[0-3]\d\d x"):
        run(tmp_path / "md", small_water[0], settings, 5000)
    assert mdlite.load(tmp_path / "md.gro")[0].box[0, 0] > 1.84


@pytest.mark.slow
def test_a_solid_runs_with_its_own_compressibility_and_is_told_of_waters():
    system, settings = nano.parameterize(nano.diamond(1.1, periodic="xyz"), "tersoff")
    settings = replace(settings, barostat="c-rescale", barostat_time_constant=1.0)
    simulation = simulate(system, settings, "cpu")
    simulation.run(2000)
    assert simulation.box[0, 0] == pytest.approx(system.box[0, 0], rel=0.01)
    assert "compressibility, here 4.5e-05" in message_of(system, replace(settings, compressibility=(4.5e-5, 4.5e-5)))
