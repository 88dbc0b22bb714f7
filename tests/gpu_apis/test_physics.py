"""The real CUDA and Metal backends, on stand-in drivers, against the CPU backend."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from core.systems import device, evaluate, relative_error, simulate
from stand_ins import MACHINES, installed

from mdlite.engine.step import Step
from mdlite.engine.stepping.batching import Batch
from mdlite.validation.first_use import against_cpu

from .systems import chains, chains_without_mesh, water

slow = pytest.mark.slow
EVERY_MACHINE = [pytest.param(name, marks=[] if name in ("nvidia", "m1") else slow) for name in MACHINES]


def frames(make, backend, **options):
    """Every other one of six steps."""
    system, settings = make()
    settings = replace(settings, buffer_tolerance=1e-7)  # or each backend's list would miss a few pairs of its own
    simulation, seen = simulate(system, settings, backend, **options), []
    simulation.add_reporter(seen.append, 2, atoms=True)
    simulation.run(6)
    return seen


@cache
def frames_on_cpu(make):
    return frames(make, "cpu")


def assert_same_run(make, backend, **options):
    for found, expected in zip(frames(make, backend, **options), frames_on_cpu(make), strict=True):
        assert relative_error(found.forces, expected.forces) < 1e-5
        assert relative_error(found.velocities, expected.velocities) < 1e-5
        np.testing.assert_allclose(found.positions, expected.positions, atol=2e-6, rtol=0)
        np.testing.assert_allclose(found.box, expected.box, atol=2e-6, rtol=0)
        assert found.energies == pytest.approx(expected.energies, rel=2e-5, abs=0.05)


def assert_same_evaluation(make, backend, **options):
    found, expected = evaluate(*make(), backend, **options), evaluate(*make(), "cpu")
    assert found.energies == pytest.approx(expected.energies, rel=1e-5, abs=0.01)
    assert relative_error(found.forces, expected.forces) < 1e-5
    assert relative_error(found.virial, expected.virial) < 2e-5


@pytest.mark.parametrize("machine", ["nvidia", "m1", "radeon", "virtual", pytest.param("intel", marks=slow)])
def test_forces_energies_and_virial_of_water(machine):
    with installed(machine) as driver:
        assert_same_evaluation(water, driver.backend)


@pytest.mark.parametrize("machine", EVERY_MACHINE)
def test_trajectory_of_water(machine):
    with installed(machine) as driver:
        assert_same_run(water, driver.backend)


@pytest.mark.parametrize(
    ("machine", "fft"), [("nvidia", "cufft"), ("nvidia", "vkfft"), ("nvidia", "scipy"), ("m1", "numpy")]
)
def test_fft_provider(machine, fft):
    with installed(machine) as driver:
        assert_same_run(water, driver.backend, fft=fft)


@slow
@pytest.mark.parametrize("machine", ["nvidia", "m1"])
def test_every_term_with_sites_constraints_and_a_barostat(machine):
    with installed(machine) as driver:
        assert_same_evaluation(chains, driver.backend)
        assert_same_run(chains, driver.backend)
    assert np.ptp([frame.energies["Volume"] for frame in frames_on_cpu(chains)]) > 0


@pytest.mark.parametrize("machine", ["m1", pytest.param("m3", marks=slow), pytest.param("radeon", marks=slow)])
def test_replaying_changes_no_bit(machine):
    ends = []
    for replay in "is refused", "works":
        with installed(machine, replay=replay) as driver:
            simulation = simulate(*water(), "metal")
            driver.counts.clear()
            queue, batch = (
                simulation._stepper._queue,
                Batch((Step.SEARCH | Step.PRUNE | Step.OBSERVE, *[Step.PLAIN] * 11), 0),
            )
            for _ in range(3):
                queue.submit(batch)
                queue.wait()
            assert driver.counts["replays"] == (2 if replay == "works" else 0)
            ends.append(simulation.positions)
    np.testing.assert_array_equal(*ends)


@slow
def test_every_term_in_one_launch_whose_pipeline_serves_all_batches(monkeypatch):
    monkeypatch.setattr("mdlite.backends.gpu.one_launch.LONE_THREADS", 10**6)
    expected = simulate(*chains_without_mesh(), "cpu")
    expected.run(6 + 7 + 8)
    with installed("m1") as driver:
        found = simulate(*chains_without_mesh(), driver.backend)
        found.run(6)
        driver.counts.clear()
        found.run(7)
        found.run(8)
        assert driver.counts["dispatches"] == 2 and not driver.counts["compilations"]
        np.testing.assert_allclose(found.positions, expected.positions, atol=2e-6, rtol=0)


@slow
def test_the_check_at_first_use_passes_at_64_lanes():
    with installed("radeon", replay="is refused") as driver:  # or it would all run twice
        assert [str(each) for each in against_cpu(device(driver.backend), "builtin") if not each.holds] == []
