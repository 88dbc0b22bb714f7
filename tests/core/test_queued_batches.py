"""On several threads, the CPU goes on with the next batch while the host reports the last one."""

import gc
import multiprocessing
import sys
import time
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from ase.calculators.lj import LennardJones

import mdlite
from mdlite.ase import with_calculator
from mdlite.backends.cpu.layout import JOB
from mdlite.engine.stepping.batching import BatchQueue
from mdlite.plan import Array, buffers_of, for_each

from .systems import PLAIN, device, jittered_lattice, particles, simulate


def adding(rounds):
    """An executor, a recording that adds so much to two arrays, the watched one and the other."""
    watched, other = Array("watched", 256).watch(), Array("other", 256)
    launches = [
        for_each("add", 256, lambda item: other.__setitem__(item, watched[item ^ 255] + 1)),
        for_each("copy", 256, lambda item: watched.__setitem__(item, other[item ^ 128])),
    ]
    executor = device("cpu", threads=2).load(buffers_of(launches))
    return executor, executor.record(launches * rounds), watched, other


def test_the_workers_run_a_queued_batch_while_watched_buffers_read_as_the_last_one_left_them():
    executor, recording, watched, other = adding(50)
    executor.submit(recording)
    executor.submit(recording)
    executor.wait()
    deadline = time.monotonic() + 30
    while (executor._memory[watched][0] < 100).any():
        assert time.monotonic() < deadline
        time.sleep(0.001)
    assert (executor.read(watched) == 50).all()
    executor.submit(recording)
    assert (executor.read(other) == 150).all()  # which waits for all
    assert (executor.read(watched) == 150).all()


def test_a_dropped_executor_keeps_its_memory_until_the_workers_are_done():
    executor, recording, watched, _ = adding(20_000)
    memory, control = executor._memory[watched][0], executor._team._control
    executor.submit(recording)
    del executor, recording
    gc.collect()
    assert not control._words[JOB] and (memory == 20_000).all()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_child_that_is_forked_in_mid_batch_gets_all_of_it():
    (executor, recording, _, other), fork = adding(20_000), multiprocessing.get_context("fork")
    receiver, sender = fork.Pipe()
    executor.submit(recording)
    fork.Process(target=lambda: sender.send(executor.read(other)), daemon=True).start()
    assert receiver.poll(60) and (receiver.recv() == 20_000).all()


def test_a_reporter_that_another_adds_gets_the_energies_of_its_own_steps(small_water):
    late, early = (simulate(*small_water, "cpu", threads=2, batch_steps=5) for _ in range(2))
    found, expected = {}, {}
    late.add_reporter(lambda _: late.add_reporter(lambda frame: found.update({frame.step: frame.energies}), 5), 100)
    early.add_reporter(lambda frame: expected.update({frame.step: frame.energies}), 5)
    late.run(20)
    early.run(20)
    assert found == {step: expected[step] for step in (5, 10, 15, 20)}


def test_a_progress_function_that_reads_the_state_wastes_only_two_batches(small_water, tmp_path):
    system, settings = small_water
    simulation = simulate(system, replace(settings, steps=100, frame_interval=0), "cpu", threads=2, batch_steps=5)
    with patch.object(BatchQueue, "submit", autospec=True, side_effect=BatchQueue.submit) as submit:
        simulation.run_to_files(tmp_path / "md", progress=lambda _: simulation.positions)
    assert sum(len(call.args[1].steps) for call in submit.call_args_list if not call.args[1].probe) == 100 + 2 * 5


def test_an_outside_calculator_is_not_called_for_a_queued_batch():
    def stop(frame):
        raise mdlite.StopSimulation

    gas = particles(jittered_lattice(np.random.default_rng(1), 5, 2 * np.eye(3)), [2, 2, 2])
    calculator = LennardJones(sigma=3.0, epsilon=0.01, rc=5.0)
    gas = with_calculator(replace(gas, atom_names=np.full(len(gas), "C"), masses=np.full(len(gas), 12.011)), calculator)
    simulation = simulate(gas, replace(PLAIN, coulomb_cutoff=0.9, vdw_cutoff=0.9), "cpu", threads=2, batch_steps=3)
    simulation.add_reporter(stop, 100)
    with patch.object(calculator, "calculate", wraps=calculator.calculate) as calculate:
        simulation.run(50)
        np.testing.assert_allclose(simulation.positions, gas.positions, atol=1e-6)
    assert calculate.call_count == 3
