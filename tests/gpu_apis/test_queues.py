"""Launches side by side, a submission queued behind another, and one that the system kills."""

import multiprocessing
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from stand_ins import installed

from mdlite import SimulationError
from mdlite.backends import open_device
from mdlite.backends.interface import Request, SubmissionKilled
from mdlite.plan import Array, HostCall, buffers_of, dependencies, for_each

SIZE = 256


@contextmanager
def opened(machine, **changes):
    """The device and its stand-in driver, if it has one. OpenCL gets the two queues of NVIDIA's driver."""
    if machine == "opencl":
        device = open_device("opencl", Request(1))
        device.queues = 2
        yield device, None
    else:
        with installed(machine, **changes) as driver:
            yield open_device(driver.backend, Request(1)), driver


def mixing(target, one, other):
    def mix(item):
        target[item] = one[SIZE - 1 - item] * 3 + other[item] * 2 + item

    return for_each("mix", SIZE, mix)


def results_of_a_random_plan(device):
    """Those of the device, and those of doing the same in order."""
    arrays, random = [Array(f"array{number}", SIZE, np.int32) for number in range(9)], np.random.default_rng(1)
    steps = [random.choice(9, 3, replace=False) for _ in range(40)]
    executor, expected = device.load(arrays), np.zeros((9, SIZE), np.int32)
    recording = executor.record([mixing(*(arrays[number] for number in step)) for step in steps])
    for _ in range(3):
        executor.submit(recording)
        executor.wait()
        for target, one, other in steps:
            expected[target] = expected[one, ::-1] * 3 + expected[other] * 2 + np.arange(SIZE)
    return np.array([executor.read(array) for array in arrays]), expected


@pytest.mark.parametrize("machine", ["nvidia", "m1", "opencl"])
def test_launches_side_by_side_give_the_results_of_launches_in_order(machine):
    with opened(machine) as (device, driver):
        if driver:
            driver.counts.clear()
        np.testing.assert_array_equal(*results_of_a_random_plan(device))
        assert not driver or driver.counts["side by side"] > 10


@pytest.mark.parametrize("machine", ["nvidia", "m1"])
def test_the_stand_ins_notice_a_write_that_does_not_wait_for_a_read(machine, monkeypatch):
    with opened(machine) as (device, _):
        monkeypatch.setattr(dependencies, "clash", lambda use, latest: latest == "write")
        assert not np.array_equal(*results_of_a_random_plan(device))


def counting():
    count = Array("count", 1, np.int32).watch()

    def add(item):
        count[item] = count[item] + 1

    return for_each("add", 1, add), count


@pytest.mark.parametrize("on_host", [False, True])
@pytest.mark.parametrize(
    ("machine", "eager"),
    [*((name, eager) for name in ("nvidia", "m1", "radeon") for eager in (False, True)), ("opencl", None)],
)
def test_watched_buffers_read_as_the_oldest_submission_left_them(machine, eager, on_host):
    add, count = counting()
    launches, each = [add], 1
    if on_host:
        launches, each = [add, HostCall("add_ten", lambda array: np.add(array, 10, out=array), (count,))], 11
    with opened(machine, eager=eager) as (device, driver):
        executor = device.load([count])
        assert executor.queue_depth == 2
        executor.submit(executor.record(launches))
        executor.submit(recording := executor.record(launches))
        before = driver.counts["dispatches"] if driver else 0
        for done in range(1, 6):
            executor.wait()
            assert executor.read(count) == done * each
            executor.submit(recording)
            assert executor.read(count) == done * each
            if eager is False and not on_host:  # these run nothing until it is waited for
                assert driver.counts["dispatches"] - before == done
        for _ in range(3):
            executor.wait()
        assert executor.read(count) == 7 * each


@pytest.mark.parametrize("machine", ["nvidia", "m1", "opencl"])
def test_any_other_read_sees_all_that_was_submitted(machine):
    add, count = counting()
    count.watched = False
    with opened(machine) as (device, _):
        executor = device.load([count])
        for _ in range(2):
            executor.submit(executor.record([add]))
        assert executor.read(count) == 2


@pytest.mark.parametrize("machine", ["m1", "radeon"])
def test_a_killed_submission_is_explained_and_a_new_executor_works(machine):
    add, count = counting()
    with opened(machine) as (device, driver):
        driver.most_dispatches, executor = 5, device.load(buffers_of([add]))
        for dispatches in 5, 6:
            executor.submit(executor.record([add] * dispatches))
        executor.wait()
        executor.submit(executor.record([add]))
        assert executor.read(count) == 5
        with pytest.raises(SubmissionKilled, match=r"macOS stopped .* the display waiting \(Impacting Interactivity"):
            executor.wait()
        executor.wait()
        compilations, executor = driver.counts["compilations"], device.load([count])
        executor.run([add] * 3)
        assert executor.read(count) == 3 and driver.counts["compilations"] == compilations


def test_metalcompute_notices_a_dispatch_that_did_not_finish():
    add, count = counting()
    with opened("metalcompute") as (device, driver):
        executor = device.load([count], replicas=2)
        executor.run([add] * 2)
        assert [executor.read(count, replica) for replica in range(2)] == [2, 2]
        driver.kills = 1
        with pytest.raises(SubmissionKilled, match="did not finish"):
            executor.run([add] * 2)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_is_refused_and_does_not_hang():
    add, count = counting()
    executor = open_device("opencl", Request(1)).load([count])
    recording = executor.record([add])

    def use():
        for attempt in (
            lambda: executor.submit(recording),
            lambda: executor.read(count),
            lambda: open_device("opencl", Request(1)),
        ):
            with pytest.raises(SimulationError, match=r"does not survive a fork.*spawn"):
                attempt()

    child = multiprocessing.get_context("fork").Process(target=use, daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0
