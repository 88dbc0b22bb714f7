"""The neighbour loops and a user term in CUDA's and Metal's spelling, on the stand-ins for their drivers."""

import math
from dataclasses import replace

import ase.build
import numpy as np
import pytest
from core.systems import simulate
from gpu_apis.plans import DIALECTS, launches_of
from gpu_apis.test_compilers import assert_compile
from stand_ins import installed

import mdlite
from mdlite import nano
from mdlite.plan import Loop

from .reference import from_ase


@pytest.mark.slow
@pytest.mark.parametrize("machine", ["nvidia", "metalcompute"])
def test_a_batch_is_one_dispatch_and_agrees_with_the_cpu(machine):
    system, settings = nano.parameterize(from_ase(ase.build.molecule("C60")), "tersoff")
    system = mdlite.with_term(system, "bond", lambda r: 100 * math.tanh(r) if r > 0.1 else 0, [0, 30])
    system = replace(system, velocities=np.tile([5.0, 0, 0], (60, 1)))  # the lists go stale within the batch
    settings = replace(settings, thermostat="no", drift_removal_interval=0)
    with installed(machine) as driver:
        simulation = simulate(system, settings, driver.backend)
        simulation.run(0)
        before = driver.counts.copy()
        simulation.run(12)
        assert (driver.counts - before)["dispatches"] == 1
        found = simulation.frame()
    expected = simulate(system, settings, "cpu")
    expected.run(12)
    np.testing.assert_allclose(found.positions, expected.positions, atol=1e-6, rtol=0)
    assert found.energies == pytest.approx(expected.frame().energies, rel=2e-5, abs=0.05)


@pytest.mark.slow
def test_nvidias_compiler_takes_the_neighbour_loops():
    launches = launches_of(*nano.parameterize(from_ase(ase.build.molecule("C60")), "tersoff"), DIALECTS["cuda"])
    assert_compile([launch for launch in launches if isinstance(launch, Loop)], "sm_75")
