"""Stored files of a system with a B state still open whole, and its run goes on.

The samples are of `hybrid`: from `nano.save`, and from `save_checkpoint` after 5 steps.
"""

import numpy as np
import pytest
from core.systems import ROOT, evaluate, simulate

import mdlite
from mdlite.io.checkpoint import read_checkpoint

from .inputs import load

pytestmark = pytest.mark.filterwarnings("ignore::mdlite.InputWarning")
STORED = ROOT / "tests/checkpoints/stored"


@pytest.fixture
def hybrid(tmp_path):
    """Charges, types, masses, bonded terms, restraints and a constraint depend on lambda."""
    return load(tmp_path, "nsteps=10|constraints=h-bonds", new_mass="20", unperturbed=())


def test_a_saved_system_has_both_states(hybrid):
    system, settings = mdlite.load(STORED / "hybrid.format2.mdlite")
    assert settings.free_energy == hybrid[1].free_energy and settings.lambda_state == 2
    assert 20 in system.state_b.masses and system.state_b.constraints.parameters.tolist() == [[0.151]]
    found, wanted = evaluate(system, settings, "cpu"), evaluate(*hybrid, "cpu")
    assert found.energies | found.dvdl == pytest.approx(wanted.energies | wanted.dvdl, abs=1e-3)
    np.testing.assert_allclose(found.foreign_energies, wanted.foreign_energies, atol=1e-3)


@pytest.mark.slow
def test_a_checkpoint_goes_on_as_a_run_that_never_stopped(hybrid):
    stored = read_checkpoint(path := STORED / "hybrid.format2.checkpoint")
    resumed, alone = simulate(stored.system, stored.settings, "cpu"), simulate(*hybrid, "cpu")
    resumed.load_checkpoint(path)
    resumed.run(5)
    alone.run(10)
    assert resumed.step == 10 and abs(resumed.positions - alone.positions).max() < 1e-5
    assert resumed.frame().energies == pytest.approx(alone.frame().energies, rel=1e-3, abs=0.05)
