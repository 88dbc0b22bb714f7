"""What a batch costs the host."""

from collections import Counter
from dataclasses import replace

import pyopencl
import pytest
from core.systems import simulate
from stand_ins import installed

from mdlite.engine.step import Step
from mdlite.engine.stepping.batching import Batch, BatchQueue

from .systems import water


def counts_of(steps, backend, counts, **changes):
    """After a first batch, which loads the kernels."""
    system, settings = water()
    simulation = simulate(system, replace(settings, **changes), backend, batch_steps=50)
    simulation.run(50)
    counts.clear()
    simulation.run(steps)
    assert simulation.step == 50 + steps
    return counts


@pytest.mark.parametrize("machine", ["nvidia", "m1", pytest.param("radeon", marks=pytest.mark.slow)])
def test_500_steps_take_ten_submissions_and_ten_waits(machine):
    with installed(machine) as driver:
        counts = counts_of(500, driver.backend, driver.counts)
    assert counts["submissions"] == counts["waits"] == 10
    assert counts["dispatches"] > 500 * 6
    assert counts["captures"] < 10 and counts["allocations"] < 10  # only for a new pattern of searches


@pytest.mark.slow
def test_500_steps_take_ten_flushes_and_ten_waits_on_opencl(monkeypatch):
    counts = Counter()

    def count(owner, name, kind):
        original = getattr(owner, name)

        def counted(*arguments, **options):
            counts[kind] += options.get("is_blocking", True)
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, counted)

    count(pyopencl.CommandQueue, "flush", "submissions")
    count(pyopencl.CommandQueue, "finish", "waits")
    count(pyopencl, "wait_for_events", "waits")
    count(pyopencl, "enqueue_copy", "waits")
    assert counts_of(500, "opencl", counts) == {"submissions": 10, "waits": 10}


@pytest.mark.parametrize("replay", ["works", "is refused"])
def test_pyobjc_calls_of_a_repeated_batch(replay):
    with installed("m1", replay=replay) as driver:
        queue = simulate(*water(), "metal")._stepper._queue
        batch = Batch((Step.SEARCH | Step.PRUNE, *[Step.PLAIN] * 19), 0)
        for _ in range(3):
            driver.counts.clear()
            queue.submit(batch)
            queue.wait()
    calls, dispatches = driver.counts["calls"], driver.counts["dispatches"]
    assert dispatches > 20 * 6
    mirrors = 2 + sum(buffer.watched for buffer in queue._plan.buffers())  # an encoder's start and end, and each copy
    assert calls - mirrors <= 10 + (2 * 35 if replay == "works" else 2 * dispatches)  # an M1's empty dispatches


def test_the_next_batch_is_queued_before_the_verdict_is_read_and_the_reporters_are_called(monkeypatch):
    events = []
    for name in "submit", "wait":
        method = getattr(BatchQueue, name)
        monkeypatch.setattr(BatchQueue, name, lambda *given, n=name, m=method: events.append(n) or m(*given))
    with installed("nvidia") as driver:
        simulation = simulate(*water(), driver.backend, batch_steps=2)
        simulation.add_reporter(lambda frame: events.append(frame.step), 2)
        simulation.run(6)
    assert events[:9] == ["submit", "submit", "wait", 0, "submit", "wait", 2, "wait", 4]
