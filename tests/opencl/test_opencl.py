"""OpenCL on PoCL. Its compiler takes about a second for each kernel, so most of these are slow."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mdlite
from mdlite.backends import open_device
from mdlite.backends.gpu.device import GpuDevice
from mdlite.backends.interface import Request
from mdlite.backends.opencl import OpenclExecutor, _Queue
from mdlite.engine.evaluator import SinglePoint
from mdlite.engine.state import clock_at
from mdlite.engine.step import Step
from mdlite.engine.stepping.replica import Replica
from mdlite.engine.stepping.trial import Trial
from mdlite.validation.references import compare, load_case

CASES = Path(__file__).parents[1] / "data" / "cases"
LIQUIDS = "spce_pme", "tip3p_nacl_dodecahedron", "spc_reaction_field", "argon_dispcorr", "net_charge_pme"


def opencl(**request):
    return open_device("opencl", Request(1000, **request))


def faults(case, device, fft):
    system, settings = load_case(CASES / case)
    findings = compare(SinglePoint(system, settings, device, fft)(system.positions), CASES / case)
    return [str(finding) for finding in findings if not finding.holds]


def test_water_matches_gromacs():
    assert not faults("spce_pme", opencl(), "builtin")


@pytest.mark.slow
@pytest.mark.parametrize("fft", ["builtin", "vkfft", "numpy"])
@pytest.mark.parametrize("basic", [False, True])
def test_liquids_match_gromacs_with_and_without_extensions(basic, fft, monkeypatch):
    monkeypatch.setenv("MDLITE_OPENCL_BASIC", "1" * basic)
    device = opencl()
    assert device.dialect.wide_atomics != basic
    assert not [fault for case in LIQUIDS for fault in faults(case, device, fft)]


@pytest.mark.slow
def test_precise_maths_replaces_the_fast_functions(monkeypatch):
    bodies, command = [], OpenclExecutor.command
    monkeypatch.setattr(
        OpenclExecutor, "command", lambda self, kernel: bodies.append(kernel.body) or command(self, kernel)
    )
    for precise in True, False:
        assert not faults("spce_pme", opencl(precise_maths=precise), "builtin")
        assert any("fast_sqrt" in body for body in bodies) != precise


@pytest.mark.parametrize(
    ("backend", "fft", "others"),
    [("opencl", "cufft", "builtin, vkfft, numpy, scipy"), ("cpu", "vkfft", "builtin, numpy, scipy")],
)
def test_a_pairing_that_cannot_work_is_refused_with_those_that_can(backend, fft, others):
    with pytest.raises(mdlite.InputError, match=f"{fft} does not work with the {backend} backend. Use one of {others}"):
        mdlite.evaluate(*load_case(CASES / "argon_dispcorr"), backend=backend, fft=fft)


def test_an_unknown_device_is_refused_with_the_known_ones():
    with pytest.raises(mdlite.InputError, match=r"no device 9\. It has 0: "):
        opencl(device=9)


@pytest.mark.slow
def test_oclgrind_finds_no_race_or_bad_access():
    """It exits with 0 whatever it finds, so its silence is what counts."""
    command = ["oclgrind", "--data-races", "--uniform-writes", sys.executable, Path(__file__).with_name("tiny_runs.py")]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYOPENCL_NO_CACHE": "1"})
    assert (done.returncode, done.stderr[:3000]) == (0, "")
    assert done.stdout.count("Oclgrind") == 2


@pytest.fixture
def launched(monkeypatch):
    """For each submission, how many kernels it launched."""
    counts, bundle = [], OpenclExecutor.bundle

    def counting(self, commands, *launches):
        enqueue = bundle(self, commands, *launches)
        return lambda: counts.append(len(commands)) or enqueue()

    monkeypatch.setattr(OpenclExecutor, "bundle", counting)
    return counts


@pytest.mark.slow
def test_a_small_systems_batch_is_one_launch_and_agrees_with_many(launched, monkeypatch):
    def last_frame():
        trial = Trial(*load_case(CASES / "diamondoid_vacuum"), opencl(), "auto", batch_steps=50)
        launched.clear()
        return trial.frames(100, 100, atoms=True)[-1]

    lone = last_frame()
    assert 100 < launched[0] < 200
    monkeypatch.setattr("mdlite.backends.gpu.one_launch.LONE_THREADS", 10**6)  # as for several replicas
    one = last_frame()
    np.testing.assert_array_equal(one.positions, lone.positions)
    assert launched[:2] == [1, 1]
    monkeypatch.setattr(GpuDevice, "small_system", 0)
    many = last_frame()
    assert launched[0] > 100
    np.testing.assert_allclose(one.positions, many.positions, atol=1e-5, rtol=0)
    assert one.energies == pytest.approx(many.energies, abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("case", ["diamondoid_vacuum", "net_charge_pme"])
def test_replicas_side_by_side_have_the_bits_of_runs_alone(case):
    stepper = Trial(*load_case(CASES / case), opencl(), "auto").stepper
    plan, start = stepper.plan, stepper.replicas[0].snapshot()

    def run(*seeds):
        executor = opencl().load(plan.buffers(), len(seeds))
        for index, seed in enumerate(seeds):
            replica = Replica(stepper.template, plan, executor, index)
            replica.write(start | clock_at(0, seed))
            replica.write_policy(stepper.status.policies[0])
        first = Step.SEARCH | Step.PRUNE | plan.scheduled(0)
        executor.run(plan.forces.follow_box + plan.batch([first, *map(plan.scheduled, range(1, 10))]))
        return [executor.read(plan.state.velocities, replica) for replica in range(len(seeds))]

    first, second, third = run(5, 6, 5)
    assert np.array_equal(first, third) and not np.array_equal(first, second)
    assert np.array_equal(second, run(6)[0])


@pytest.mark.slow
@pytest.mark.parametrize("fft", ["builtin", "vkfft"])
def test_the_mesh_on_a_second_queue_changes_no_bit(fft, monkeypatch):
    used, run = set(), _Queue.run
    monkeypatch.setattr(_Queue, "run", lambda self, command: used.add(self) or run(self, command))
    ends = []
    for queues in 1, 2:
        device = opencl()
        device.queues = queues
        trial = Trial(*load_case(CASES / "spce_pme"), device, fft, batch_steps=10)
        used.clear()
        ends.append(trial.frames(30, 30, atoms=True)[-1].positions)
        assert len(used) == queues
    np.testing.assert_array_equal(*ends)
