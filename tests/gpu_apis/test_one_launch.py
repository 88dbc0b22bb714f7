"""A small system's batch as one kernel, in each spelling."""

import numpy as np
import pytest
from core.systems import evaluate, relative_error, simulate
from stand_ins import installed

import mdlite
from mdlite.backends import open_device
from mdlite.backends.interface import Request
from mdlite.validation import first_use
from mdlite.validation.references import FOLDER, load_case

from .systems import water

MACHINES = [
    "nvidia",
    "metalcompute",
    *(pytest.param(name, marks=pytest.mark.slow) for name in ("m1", "radeon", "virtual")),
]


@pytest.mark.parametrize("machine", MACHINES)
def test_a_batch_is_one_dispatch_and_agrees_with_the_cpu_and_with_many_dispatches(machine, monkeypatch):
    def run(backend, counts=None):
        simulation = simulate(*load_case(FOLDER / "diamondoid_vacuum"), backend)
        simulation.run(0)
        before = counts and counts.copy()
        simulation.run(12)
        return simulation, counts and counts - before

    with installed(machine) as driver:
        simulation, lone_counts = run(driver.backend, driver.counts)
        lone = simulation.frame()
        monkeypatch.setattr("mdlite.backends.gpu.one_launch.LONE_THREADS", 10**6)  # as for several replicas
        simulation, counts = run(driver.backend, driver.counts)
        found = simulation.frame()
    expected = run("cpu")[0].frame()
    assert counts["dispatches"] == 1
    assert lone_counts["dispatches"] == 1 if machine == "metalcompute" else 2 * 12 < lone_counts["dispatches"] < 4 * 12
    np.testing.assert_array_equal(found.velocities, lone.velocities)
    assert found.energies == lone.energies
    assert relative_error(found.velocities, expected.velocities) < 1e-4
    np.testing.assert_allclose(found.positions, expected.positions, atol=1e-6, rtol=0)
    assert found.energies == pytest.approx(expected.energies, rel=2e-5, abs=0.05)


def test_metalcompute_refuses_a_larger_system_and_points_to_metal():
    with installed("metalcompute"), pytest.raises(mdlite.InputError, match=r"without PME\. Use --backend metal"):
        evaluate(*water(), "metalcompute")


@pytest.mark.slow
def test_metalcompute_passes_the_check_on_first_use():
    with installed("metalcompute"):
        findings = first_use.against_cpu(open_device("metalcompute", Request(1)), "auto")
    assert len(findings) == 5 and all(finding.holds for finding in findings)
