"""Batches, reporters, overflows and rollbacks must leave no trace in a trajectory."""

import logging
import re
from dataclasses import replace

import numpy as np
import pytest

from mdlite import SimulationError

from .systems import PLAIN, evaluate, jittered_lattice, particles, relative_error, simulate, start_with_room_for


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.DEBUG, "mdlite")
    return caplog


def after(simulation, *stretches):
    for steps in stretches:
        simulation.run(steps)
    return simulation.positions.tobytes(), simulation.velocities.tobytes(), simulation.frame().energies


def test_the_bits_depend_on_the_seed_alone(backend, small_water):
    expected = after(simulate(*small_water, backend), 120)
    assert after(simulate(*small_water, backend, batch_steps=7), 120) == expected
    assert after(simulate(*small_water, backend, batch_steps=1000), 1, 0, 36, 63, 20) == expected
    assert after(simulate(*small_water, backend, seed=2), 120)[0] != expected[0]

    watched, steps = simulate(*small_water, backend), []
    watched.add_reporter(lambda frame: steps.append(frame.step), 13, atoms=True)
    watched.add_reporter(lambda frame: None, 50)
    assert after(watched, 39, 81) == expected
    assert steps == list(range(0, 121, 13))


def test_a_list_that_overflows_at_once_changes_no_bit(backend, small_water, monkeypatch, log):
    expected = after(simulate(*small_water, backend), 60)
    start_with_room_for(monkeypatch, 0.0)
    assert "overflowed" not in log.text
    assert after(simulate(*small_water, backend), 60) == expected
    assert "overflowed after step 0" in log.text


def test_a_list_that_overflows_midway_changes_no_bit(backend, monkeypatch, log):
    random = np.random.default_rng(0)
    positions = jittered_lattice(random, 9, 6 * np.eye(3))
    collapsing = particles(positions, [6, 6, 6], random.normal(0, 0.05, 729), velocities=(3 - positions) * 2)
    found = after(simulate(collapsing, PLAIN, backend, batch_steps=37), 220)
    assert re.search("overflowed after step [1-9]", log.text)  # in a batch that starts on an older list
    log.clear()
    start_with_room_for(monkeypatch, 8.0)
    assert after(simulate(collapsing, PLAIN, backend), 220) == found
    assert "overflowed" not in log.text


def test_heating_rolls_a_batch_back_to_where_its_list_went_stale(backend, small_water):
    system, settings = small_water
    system, settings = replace(system, velocities=None), replace(settings, thermostat="no", draw_velocities=False)
    simulation = simulate(system, settings, backend)
    cold = simulation._stepper.status.policies[0]
    found = after(simulation, 99)
    assert simulation._stepper.status.policies[0].temperature > 5 * cold.temperature
    assert found == after(simulate(system, settings, backend, batch_steps=1), 99)  # which has nothing to roll back
    assert relative_error(simulation.frame().forces, evaluate(simulation.system, settings, backend).forces) < 1e-4


def test_a_blow_up_is_found_at_the_same_step_whatever_the_batch(backend, small_water):
    system, settings = small_water[0], replace(small_water[1], time_step=0.009, thermostat="no")
    ends = []
    for batch_steps in 1, 50:
        simulation = simulate(system, settings, backend, batch_steps=batch_steps)
        with pytest.raises(SimulationError, match="blew up at step") as error:
            simulation.run(2000)
        assert simulation.step > 0 and np.isfinite([simulation.positions, simulation.velocities]).all()
        ends.append((str(error.value), simulation.step, simulation.positions.tobytes()))
    assert ends[0] == ends[1]


@pytest.mark.parametrize("temperature", [0.0, 300.0])
def test_a_large_system_rolls_back_without_a_copy_of_its_lists(small_water, temperature, monkeypatch, tmp_path):
    """From rest its list goes stale. Each frame and checkpoint is taken at a step that was begun and undone."""
    system = small_water[0]
    settings = replace(small_water[1], thermostat="no", draw_velocities=True, draw_temperature=temperature)
    expected = after(simulate(system, settings, "cpu"), 130)
    monkeypatch.setattr("mdlite.engine.step.LARGE", 0)
    start_with_room_for(monkeypatch, 0.0)
    simulation = simulate(system, settings, "cpu")
    plan = simulation._stepper.plan
    assert plan.copies[0].searched is plan.state.searched
    for steps in 0, 33, 17, 10, 40:
        after(simulation, steps)
        simulation.save_checkpoint(tmp_path / "a.checkpoint")
        simulation.load_checkpoint(tmp_path / "a.checkpoint")
    assert after(simulation, 30) == expected
