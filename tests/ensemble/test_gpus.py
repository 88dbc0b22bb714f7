"""Replicas along a GPU's replica axis, and over several GPUs."""

from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from core.systems import relative_error
from gpu_apis.systems import water
from jigs.parts import FIRST, VACUUM, cages
from stand_ins import installed

from mdlite import devices
from mdlite.ensemble import placement
from mdlite.jigs import RotaryMotor

from .helpers import bits, ensemble

slow = pytest.mark.slow


def machine_for(name):
    return nullcontext(SimpleNamespace(backend=name)) if name == "opencl" else installed(name)


def sweep(count):
    return [cages(RotaryMotor(FIRST, "z", speed=1.0 + number)) for number in range(count)]


def test_all_gpus_are_used_and_each_takes_its_replicas_in_one_launch():
    with installed("nvidia") as driver:
        both, one = (ensemble(sweep(5), VACUUM, backend="cuda", device=device) for device in (None, 1))
        assert "3 on cuda (Emulated GPU 0" in str(both) and "2 on cuda (Emulated GPU 1" in str(both)
        assert "5 on cuda (Emulated GPU 1" in str(one)
        before = driver.counts["dispatches"]
        both.run(10)
        assert driver.counts["dispatches"] - before == 2
        assert bits(both) == bits(one, 10)
        found = both.frames()
    expected = ensemble(sweep(5), VACUUM)
    expected.run(10)
    for ours, theirs in zip(found, expected.frames()):
        assert relative_error(ours.velocities, theirs.velocities) < 1e-3


@pytest.mark.parametrize(
    ("size", "expected"), [(1, [[0, 1, 2, 3]]), (2, [[0, 2], [1, 3]]), (5, [[0], [1], [2], [3], [0]])]
)
def test_the_ranks_of_a_machine_deal_out_its_gpus(size, expected):
    with installed("nvidia", devices=4):
        assert [placement.local_gpus("cuda", rank, size) for rank in range(size)] == expected


@pytest.mark.parametrize("faster", ["cpu", "cuda"])
def test_auto_times_one_devices_share_of_the_replicas(faster, monkeypatch):
    timed = {}

    def time_on(system, settings, device, fft, replicas):
        timed[device.backend] = replicas
        assert 0 < devices.time_on(system, settings, device, fft, replicas) < np.inf
        return 1.0 + (device.backend != faster)

    monkeypatch.setattr(devices, "TRIAL_SECONDS", 0)
    monkeypatch.setattr("mdlite.engine.stepping.stepper.usual_batch_steps", lambda *_: 2)
    for name, fake in dict(time_on=time_on, gpus=lambda: [("cuda", 0)], recall=lambda _: b"", remember=print).items():
        monkeypatch.setattr(placement, name, fake)
    with installed("nvidia"):
        assert f" on {faster} (" in str(ensemble(sweep(6), VACUUM, backend="auto"))
    assert timed == {"cpu": 6, "cuda": 3}


@slow
@pytest.mark.parametrize("machine", ["m1", "radeon", "metalcompute", "opencl"])
def test_a_sweep_in_one_launch_agrees_with_the_cpu(machine):
    with machine_for(machine) as driver:
        run = ensemble(sweep(3), VACUUM, backend=driver.backend)
        run.run(10)
        found = run.frames()
    expected = ensemble(sweep(3), VACUUM)
    expected.run(10)
    for ours, theirs in zip(found, expected.frames()):
        assert relative_error(ours.velocities, theirs.velocities) < 1e-3


@slow
@pytest.mark.parametrize(
    ("machine", "fft"),
    [
        ("nvidia", "builtin"),
        ("nvidia", "cufft"),
        ("m1", "builtin"),
        *(("opencl", fft) for fft in ("builtin", "numpy", "vkfft")),
    ],
)
def test_exchange_with_lists_and_a_mesh_agrees_with_the_cpu(machine, fft):
    system, settings = water()
    settings = replace(settings, barostat="c-rescale", barostat_interval=3, draw_velocities=True)
    options = dict(temperatures=[300, 300.5, 301], exchange_every=2)
    expected = ensemble(system, settings, **options)
    expected.run(5)
    with machine_for(machine) as driver:
        run = ensemble(system, settings, backend=driver.backend, fft=fft, device=0, **options)
        run.run(5)
        for ours, theirs in zip(run.frames(), expected.frames()):
            assert relative_error(ours.velocities, theirs.velocities) < 1e-3
            assert ours.energies["Potential"] == pytest.approx(theirs.energies["Potential"], rel=1e-4)
    assert np.array_equal(run.walk, expected.walk) and run.acceptance.min() > 0


@slow
def test_on_a_gpu_a_stale_list_changes_no_bit_of_the_other_replicas(log, monkeypatch):
    system, settings = water()
    systems = [replace(system, velocities=system.velocities * factor) for factor in (0, 1, 0.3)]
    settings = replace(settings, thermostat="no", draw_velocities=False)
    together = ensemble(systems, settings, backend="opencl")
    log.clear()
    found = bits(together, 60)
    assert "Pair list of replica 0" in log.text
    monkeypatch.setattr(placement, "local_gpus", lambda *_: [0, 0, 0])
    assert bits(ensemble(systems, settings, backend="opencl"), 60) == found
