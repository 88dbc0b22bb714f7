"""After any exception, at any line of the host's code, a run stands where a clean one does at the same step."""

import re
import sys
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
import pytest
from stand_ins import installed

import mdlite
from mdlite.engine.stepping.batching import BatchLength
from mdlite.io.columns import read_columns
from tests.ensemble.helpers import NPT, bits, ensemble, fluid
from tests.gpu_apis.systems import water

from .systems import simulate, start_with_room_for

# The code that holds a run's state. The rest, which describes and records launches, has far more lines.
HOST = re.compile(
    r"mdlite.(simulation|evaluation|ensemble|engine.(stepping|reporting|evaluator)).* \w+$"
    r"|mdlite.backends.*(executor|team|opencl).py (submit|wait|run|read|write|synchronize)$"
)
NOTE = BatchLength.note  # before any test has replaced it


@contextmanager
def interrupted_at(line):
    """Raises KeyboardInterrupt before that many of those lines have run. Yields a list with their count."""
    count = [0]

    def trace(frame, event, _):
        if not HOST.search(f"{frame.f_code.co_filename} {frame.f_code.co_name}"):
            return None
        count[0] += event == "line"
        if event == "line" and count[0] == line:
            raise KeyboardInterrupt
        return trace

    sys.settrace(trace)
    try:
        with suppress(KeyboardInterrupt):
            yield count
    finally:
        sys.settrace(None)


def state(simulation):
    return simulation.step, simulation.positions.tobytes(), simulation.velocities.tobytes(), simulation.box.tobytes()


def assert_interrupts_leave_no_trace(make, rounds, steps):
    stopped, clean, reported, places = make(), make(), [], set()
    stopped.add_reporter(lambda frame: reported.append(frame.step), 7, atoms=True)
    stopped.add_reporter(lambda frame: None, 3)
    with interrupted_at(0) as lines:
        stopped.run(steps)
    for number, line in enumerate(np.random.default_rng(0).integers(1, lines[0], rounds).tolist()):
        first = stopped.step
        with interrupted_at(line):
            stopped.run(steps)
        places.add(stopped.step - first)
        if number % 3:  # else the next interrupt may fall into the recovery from this one
            clean.run(stopped.step - clean.step)
            assert state(stopped) == state(clean)
    stopped.run(steps)
    clean.run(stopped.step - clean.step)
    assert stopped.frame().energies == clean.frame().energies
    assert reported == sorted(set(reported)) and len(places) > 3


@pytest.mark.parametrize("fft", ["builtin", pytest.param("numpy", marks=pytest.mark.slow)])
def test_a_simulation(small_water, fft):
    settings = replace(small_water[1], barostat="c-rescale", barostat_interval=5)
    assert_interrupts_leave_no_trace(lambda: simulate(small_water[0], settings, "cpu", fft=fft), 45, 20)


def test_a_simulation_whose_lists_go_stale_and_overflow(small_water, monkeypatch):
    system, settings = (
        replace(small_water[0], velocities=None),
        replace(small_water[1], draw_velocities=False, thermostat="no"),
    )
    start_with_room_for(monkeypatch, 0.0)
    assert_interrupts_leave_no_trace(lambda: simulate(system, settings, "cpu"), 30, 20)


@pytest.mark.slow
def test_a_simulation_with_a_second_batch_in_the_queue():
    assert_interrupts_leave_no_trace(lambda: simulate(*water(), "opencl"), 45, 12)


@pytest.mark.parametrize("threads", [1, 2])
def test_an_ensemble_that_exchanges(threads):
    def make():
        return ensemble(fluid(), NPT, temperatures=[300, 305, 310], exchange_every=10, threads=threads)

    stopped, clean, reported = make(), make(), []
    stopped.add_reporter(lambda replica, frame: reported.append((replica, frame.step)), 4)
    with interrupted_at(0) as lines:
        stopped.run(25)
    for line in np.random.default_rng(1).integers(1, lines[0], 30).tolist():
        with interrupted_at(line):
            stopped.run(25)
        assert bits(stopped) == bits(clean, stopped.step - clean.step)
        assert np.array_equal(stopped.walk, clean.walk)
    assert stopped.step > 100 and stopped.acceptance.min() > 0 and len(set(reported)) == len(reported)


def test_a_reporters_exception_leaves_the_run_at_its_step(backend, small_water):
    stopped, clean = simulate(*small_water, backend), simulate(*small_water, backend)
    stopped.add_reporter(lambda frame: 1 / (frame.step - 30), 10)
    with pytest.raises(ZeroDivisionError):
        stopped.run(100)
    clean.run(30)
    assert state(stopped) == state(clean)
    stopped.run(30)
    clean.run(30)
    assert state(stopped) == state(clean)


def test_a_minimisation_leaves_its_lowest_point(small_water, tmp_path):
    def interrupt(step, row):
        if step >= 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mdlite.minimize(*small_water, threads=1, output=tmp_path / "em", reporter=interrupt)
    last = int(read_columns(tmp_path / "em.csv")["step"][-1])
    mdlite.minimize(small_water[0], replace(small_water[1], steps=last), threads=1, output=tmp_path / "clean")
    assert (tmp_path / "em.gro").read_text() == (tmp_path / "clean.gro").read_text()


def test_an_evaluator_gives_the_same_result_afterwards(small_water):
    evaluator = mdlite.Evaluator(*small_water, threads=1, fft="numpy")
    with interrupted_at(0) as count:
        expected = evaluator()
    for line in np.linspace(1, count[0], 8).astype(int).tolist():
        with interrupted_at(line):
            evaluator()
        assert np.array_equal(evaluator().forces, expected.forces)


def test_a_batch_is_bounded_by_its_measured_time(small_water, monkeypatch, tmp_path):
    """As if a step took 0.04 s, so that 12 fit into a batch."""
    monkeypatch.setattr(BatchLength, "note", lambda self, steps, seconds: NOTE(self, steps, 0.04 * steps))
    monkeypatch.setattr("mdlite.engine.stepping.batching.SURELY_QUICK", 100)
    simulation, ends = simulate(small_water[0], replace(small_water[1], steps=40), "cpu"), []
    simulation.run_to_files(tmp_path / "md", progress=ends.append)
    assert ends == [0, 1, 10, 20, 30, 40]


@pytest.mark.parametrize("eager", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_batch_that_the_system_kills_is_taken_again_in_shorter_ones(eager, caplog):
    with installed("m1", eager=eager) as driver:
        killed, clean = (simulate(*water(), "metal", batch_steps=10) for _ in range(2))
        clean.run(20)
        driver.most_dispatches = 60
        killed.run(20)
        assert driver.counts["kills"] and "shorter batches" in caplog.text
        assert state(killed) == state(clean)
        driver.most_dispatches = 1
        with pytest.raises(mdlite.SimulationError):
            killed.run(20)
