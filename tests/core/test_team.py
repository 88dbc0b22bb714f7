"""The CPU's threads: where they wait for each other, and how they sleep and wake."""

import gc
import io
import itertools
import multiprocessing
import os
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import loky.backend.context
import numpy as np
import pytest

from mdlite import InputError
from mdlite.backends.cpu import target
from mdlite.backends.cpu.barriers import barriers_after
from mdlite.formula import Vector, to_float
from mdlite.plan import Accumulator, Array, HostCall, Loop, buffers_of, for_each

from .systems import device, simulate


def copying(source, result, shift=0):
    def copy(item):
        result[item] = source[item ^ shift] + 1

    return for_each("copy", result.shape[0], copy)


def test_threads_wait_only_where_one_could_see_another_half_done():
    a, b, c = (Array(name, 64) for name in "abc")
    forces = Accumulator("forces", 64, contended=True)
    add = for_each("add", 64, lambda item: forces.add(item, Vector(a[item] + to_float(item))))
    take = for_each("take", 64, lambda item: c.__setitem__(item, forces.take(item).x))
    for first, second, waits in [
        (copying(a, b), copying(a, c), False),
        (copying(a, b), copying(b, c), True),
        (copying(a, b), copying(c, a), True),
        (copying(a, c), copying(b, c), True),
        (add, add, False),
        (add, take, True),
        (take, add, True),
        (copying(a, b), Loop("unknown", {"given": a}), True),
        (copying(a, b), Loop("known", {"given": a}, changes={}), False),
    ]:
        assert barriers_after([first, second])[0] == waits
    assert barriers_after([copying(a, b), add, copying(b, c)])[:2] == [False, True]


def counting(threads, *between):
    """An executor, launches that add 2 to every item of an array through a barrier, and that array."""
    a, b = Array("a", 256), Array("b", 256)
    launches = [copying(a, b, 255), *(make(b) for make in between), copying(b, a, 128)]
    return device("cpu", threads).load(buffers_of(launches)), launches, a


def workers():
    return {thread for thread in threading.enumerate() if thread.name == "mdlite"}


@pytest.mark.parametrize("threads", [2, 3, 8])
def test_every_share_is_done_once_whether_the_workers_were_spinning_or_asleep(threads):
    executor, launches, counts = counting(threads)
    recording = executor.record(launches * 200)
    for pause in np.random.default_rng(1).choice([0, 0, 0.0002, 0.002], 100):
        executor.submit(recording)
        executor.wait()
        time.sleep(pause)
    assert (executor.read(counts) == 2 * 200 * 100).all()


def test_a_worker_that_never_gets_a_core_delays_nobody_and_changes_no_bit(small_water, monkeypatch):
    present = simulate(*small_water, "cpu", threads=3)
    monkeypatch.setattr(threading.Thread, "start", lambda thread: None)
    absent = simulate(*small_water, "cpu", threads=3)
    present.run(10)
    absent.run(10)
    np.testing.assert_array_equal(absent.positions, present.positions)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the threads' states from /proc")
def test_idle_workers_sleep_and_end_with_their_simulation(small_water):
    earlier = workers()
    simulation = simulate(*small_water, "cpu", threads=3)
    simulation.run(2)
    own, deadline = workers() - earlier, time.monotonic() + 30
    assert len(own) == 2
    for worker in own:
        while Path(f"/proc/self/task/{worker.native_id}/stat").read_text().rpartition(")")[2].split()[0] != "S":
            assert time.monotonic() < deadline
            time.sleep(0.01)
    del simulation
    gc.collect()
    for worker in own:
        worker.join(30)
        assert not worker.is_alive()


def test_threads_that_run_out_are_an_input_error_and_leave_none_behind(monkeypatch):
    started, start = [], threading.Thread.start

    def start_only_two(thread):
        if len(started) == 2:
            raise RuntimeError("can't start new thread")
        started.append(thread)
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_only_two)
    with pytest.raises(InputError, match=r"cannot start 8 threads.*only 3.*--threads"):
        counting(8)
    for worker in started:
        worker.join(30)
        assert not worker.is_alive()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_child_continues_as_its_parent_does(small_water):
    simulation, fork = simulate(*small_water, "cpu", threads=2), multiprocessing.get_context("fork")
    simulation.run(5)
    receiver, sender = fork.Pipe()

    def go_on():
        simulation.run(5)
        sender.send((simulation.positions, len(workers())))

    child = fork.Process(target=go_on, daemon=True)
    child.start()
    simulation.run(5)
    assert receiver.poll(60)
    positions, own_workers = receiver.recv()
    np.testing.assert_array_equal(positions, simulation.positions)
    assert own_workers == 1


def interrupted_at(bytecode, action):
    """Whether the action was long enough to be interrupted before that bytecode."""
    counter = itertools.count()

    def trace(frame, event, _):
        frame.f_trace_opcodes = True
        if event == "opcode" and next(counter) == bytecode:
            raise KeyboardInterrupt
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return False


def test_after_an_interrupt_at_any_bytecode_the_next_wait_completes_the_batch():
    def add_one_in_halves(values):
        values[:128] += 1
        values[128:] += 1

    executor, launches, counts = counting(2, lambda b: HostCall("add", add_one_in_halves, (b,)))
    recording = executor.record(launches * 2)
    gc.collect()  # an interrupt in another object's finalizer would be swallowed
    for bytecode in itertools.count():
        executor.write(counts, 0)
        executor.submit(recording)
        interrupted = interrupted_at(bytecode, executor.wait)
        executor.wait()
        executor.wait()
        assert (executor.read(counts) == 6).all()
        if not interrupted:
            break
    assert bytecode > 100


def test_an_interrupted_submit_starts_the_whole_batch_or_nothing():
    executor, launches, counts = counting(2)
    submit, outcomes = partial(executor.submit, executor.record(launches)), set()
    for bytecode in range(100):
        executor.write(counts, 0)
        interrupted_at(bytecode, submit)
        executor.wait()
        outcomes.add(tuple(np.unique(executor.read(counts))))
    assert outcomes == {(0,), (2,)}


@pytest.mark.parametrize(
    ("levels", "cores"),
    [
        ({"Super": 6, "Performance": 12}, 18),
        ({"Performance": 8, "Efficiency": 4}, 8),
        ({"Super": 4, "Efficiency": 6}, 4),
        ({}, 6),
    ],
)
def test_a_mac_uses_all_but_its_efficiency_cores(monkeypatch, levels, cores):
    lines = [f"hw.physicalcpu: {sum(levels.values()) or cores}", "hw.targettype:"]
    for level, (name, count) in enumerate(levels.items()):
        lines += [f"hw.nperflevels: {len(levels)}", f"hw.perflevel{level}.physicalcpu: {count}"]
        lines.append(f"hw.perflevel{level}.name: {name}")
    monkeypatch.setattr(target, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: SimpleNamespace(stdout="\n".join(lines)))
    assert target.performance_cores() == cores


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
@pytest.mark.parametrize(
    "files",
    [{"cpu.max": "100000 100000"}, {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}],
    ids=["version 2", "version 1"],
)
def test_a_containers_quota_limits_the_default_threads(monkeypatch, files):
    files = {f"/sys/fs/cgroup/{name}": text for name, text in files.items()}
    monkeypatch.setattr(target, "_linux_cores", lambda: 64)
    monkeypatch.setattr(os.path, "exists", files.__contains__)
    monkeypatch.setattr(loky.backend.context, "open", lambda path: io.StringIO(files[path]), raising=False)
    assert target.performance_cores() == 1
