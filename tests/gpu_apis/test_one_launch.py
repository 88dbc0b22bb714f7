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


def run_a_batch(machine, system, settings):
    """The frame after 12 steps, and the dispatches that they took."""
    with installed(machine) as driver:
        simulation = simulate(system, settings, driver.backend)
        simulation.run(0)
        before = driver.counts.copy()
        simulation.run(12)
        dispatches = (driver.counts - before)["dispatches"]
        return simulation.frame(), dispatches


def assert_one_dispatch_agrees_with_the_cpu(machine, system, settings, distance, **energy_tolerances):
    """Returns the machine's frame and the CPU's."""
    found, dispatches = run_a_batch(machine, system, settings)
    on_cpu = simulate(system, settings, "cpu")
    on_cpu.run(12)
    expected = on_cpu.frame()
    assert dispatches == 1
    np.testing.assert_allclose(found.positions, expected.positions, atol=distance, rtol=0)
    assert found.energies == pytest.approx(expected.energies, **energy_tolerances)
    return found, expected


@pytest.mark.parametrize("machine", MACHINES)
def test_a_batch_is_one_dispatch_and_agrees_with_the_cpu_and_with_many_dispatches(machine, monkeypatch):
    case = load_case(FOLDER / "diamondoid_vacuum")
    lone, dispatches = run_a_batch(machine, *case)
    assert dispatches == 1 if machine == "metalcompute" else 2 * 12 < dispatches < 4 * 12
    monkeypatch.setattr("mdlite.backends.gpu.one_launch.LONE_THREADS", 10**6)  # as for several replicas
    found, expected = assert_one_dispatch_agrees_with_the_cpu(machine, *case, distance=1e-6, rel=2e-5, abs=0.05)
    np.testing.assert_array_equal(found.velocities, lone.velocities)
    assert found.energies == lone.energies
    assert relative_error(found.velocities, expected.velocities) < 1e-4


def test_metalcompute_refuses_a_larger_system_and_points_to_metal():
    with installed("metalcompute"), pytest.raises(mdlite.InputError, match=r"without PME\. Use --backend metal"):
        evaluate(*water(), "metalcompute")


@pytest.mark.slow
def test_metalcompute_passes_the_check_on_first_use():
    with installed("metalcompute"):
        findings = first_use.against_cpu(open_device("metalcompute", Request(1)), "auto")
    assert len(findings) == 5 and all(finding.holds for finding in findings)
