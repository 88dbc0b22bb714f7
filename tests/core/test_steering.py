"""Changing a simulation that is under way, ending it from a reporter, and evaluating one system many times."""

from dataclasses import replace

import numpy as np
import pytest

import mdlite
from mdlite import Bath, InputError
from mdlite.io.columns import read_columns
from tests.checkpoints.runs import outputs, run
from tests.ensemble.helpers import NPT, NVT, ensemble, fluid

from .systems import PLAIN, evaluate, particles, relative_error, simulate


def steer(simulation, **changes):
    simulation.settings = replace(simulation.settings, **changes)


def mean_of(simulation, name):
    values = []
    simulation.run(1000)
    simulation.add_reporter(lambda frame: values.append(frame.energies[name]), 20)
    simulation.run(4000)
    return np.mean(values)


def test_a_new_temperature_takes_effect_and_the_conserved_energy_holds(backend):
    simulation = simulate(fluid(), replace(NVT, time_step=0.004), backend)
    simulation.run(33)
    before = simulation.frame().energies
    steer(simulation, baths=(Bath(temperature=600),))
    assert mean_of(simulation, "Temperature") == pytest.approx(600, rel=0.03)
    after = simulation.frame().energies
    assert abs(after["Conserved En."] - before["Conserved En."]) < 0.01 * (
        after["Total Energy"] - before["Total Energy"]
    )


def test_a_new_pressure_takes_effect():
    simulation = simulate(fluid(), replace(NPT, time_step=0.004), "cpu")
    simulation.run(33)
    steer(simulation, pressure=(3000, 3000))
    assert mean_of(simulation, "Pressure") == pytest.approx(3000, abs=100)


def test_a_new_time_step_keeps_the_time_and_survives_a_checkpoint(tmp_path):
    system = particles([[1, 1, 1]], [3, 3, 3], velocities=np.array([[1.0, 0, 0]]))
    simulation, other = simulate(system, PLAIN, "cpu"), simulate(system, PLAIN, "cpu")
    simulation.run(50)
    simulation.settings = replace(PLAIN, time_step=0.004)
    simulation.run(50)
    simulation.settings = replace(PLAIN, time_step=0.001)
    simulation.save_checkpoint(tmp_path / "a.checkpoint")
    other.load_checkpoint(tmp_path / "a.checkpoint")
    for each in simulation, other:
        each.run(100)
        assert each.frame().time == pytest.approx(0.4) and each.positions[0, 0] == pytest.approx(1.4)


def test_new_output_intervals_take_effect_and_change_no_bit(small_water, tmp_path):
    steered, plain = simulate(*small_water, "cpu"), simulate(*small_water, "cpu")
    steered.run(13)
    steer(steered, steps=30, energy_interval=7)
    steered.run_to_files(tmp_path / "md")
    plain.run(30)
    assert read_columns(tmp_path / "md.csv")["step"].tolist() == [14, 21, 28, 30]
    assert np.array_equal(steered.positions, plain.positions)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"coulomb_cutoff": 0.9}, "coulomb_cutoff: it cannot change"),
        ({"thermostat": "berendsen"}, "thermostat: it cannot change"),
        ({"seed": 5}, "seed: it cannot change"),
        ({"pressure": (5, 5)}, "pressure: this simulation has no barostat"),
        ({"baths": (Bath([0, 1]),)}, "baths: their groups cannot change"),
    ],
)
def test_what_cannot_change_is_refused_by_name(changes, message):
    simulation = simulate(fluid(), NVT, "cpu")
    with pytest.raises(InputError, match=message):
        steer(simulation, **changes)
    assert simulation.settings == NVT


def test_a_guess_and_a_setting_of_the_start_get_warnings():
    simulation = simulate(fluid(), NVT, "cpu")
    with pytest.warns(mdlite.InputWarning, match="no 'temperature'.*simulation.settings"):
        simulation.temperature = 600
    with pytest.warns(mdlite.InputWarning, match="draw_temperature has no effect"):
        steer(simulation, draw_temperature=600)


def test_the_box_can_be_set_and_survives_a_checkpoint(backend, small_water, tmp_path):
    simulation, other = simulate(*small_water, backend), simulate(*small_water, backend)
    simulation.run(7)
    positions, box = simulation.positions, simulation.box * 1.3 + [[0, 0, 0], [0.3, 0, 0], [0, 0, 0]]
    simulation.box = box
    np.testing.assert_allclose([*simulation.box, *simulation.positions], [*box, *positions], atol=1e-6)
    assert relative_error(simulation.frame().forces, evaluate(simulation.system, small_water[1], backend).forces) < 1e-4
    simulation.save_checkpoint(tmp_path / "a.checkpoint")
    other.load_checkpoint(tmp_path / "a.checkpoint")
    for each in simulation, other:
        each.run(20)
    assert np.array_equal(simulation.positions, other.positions)


def test_arrays_of_the_wrong_shape_are_refused(small_water):
    simulation, evaluator = simulate(*small_water, "cpu"), mdlite.Evaluator(*small_water, threads=1)
    for wrong in [3, 3, 3], "wide", [[1, 2], [3]], None:
        for name in "box", "positions", "velocities":
            with pytest.raises(InputError, match=name):
                setattr(simulation, name, wrong)
    for wrong, message in (np.zeros((3, 3)), "vacuum"), (np.eye(3), "too long for this box"):
        with pytest.raises(InputError, match=message):
            simulation.box = wrong
    with pytest.raises(InputError, match="positions"):
        evaluator(np.zeros((2, 3)))
    for name in "charges", "atom_types", "velocities":
        with pytest.raises(InputError, match=name):
            evaluate(replace(small_water[0], **{name: np.zeros(5, int)}), small_water[1], "cpu")
    simulation.run(1)


def stop_at(step):
    def reporter(*given):
        if given[-1].step == step:
            raise mdlite.StopSimulation

    return reporter


def test_a_reporter_ends_a_run_at_its_own_step(backend, small_water):
    stopped, clean, steps = simulate(*small_water, backend), simulate(*small_water, backend), []
    stopped.add_reporter(stop_at(21), 7)
    stopped.add_reporter(lambda frame: steps.append(frame.step), 3)
    stopped.run(1000)
    clean.run(21)
    assert stopped.step == steps[-1] == 21 and np.array_equal(stopped.positions, clean.positions)
    stopped.run(9)
    assert steps == list(range(0, 31, 3))


def test_a_run_that_a_reporter_ended_resumes_to_the_same_bytes(small_water, tmp_path):
    alone = run(tmp_path / "alone", *small_water, 60)
    stopped = simulate(small_water[0], alone.settings, "cpu")
    stopped.add_reporter(stop_at(20), 10)
    assert stopped.run_to_files(tmp_path / "md").steps == 20
    run(tmp_path / "md", *small_water, 60, resume=True)
    assert outputs(tmp_path / "md") == outputs(tmp_path / "alone")


def test_a_reporter_ends_an_ensembles_run_soon():
    replicas = ensemble(fluid(), NVT, temperatures=[300, 310], exchange_every=20)
    replicas.add_reporter(stop_at(30), 10)
    replicas.run(1000)
    assert replicas.step == 40


def test_an_evaluator_gives_what_evaluate_does(backend, small_water):
    system, settings = small_water
    evaluator = mdlite.Evaluator(system, settings, backend=backend, threads=1)
    for moved in replace(system, positions=system.positions + 0.4), replace(system, box=system.box * 1.3), system:
        found, expected = evaluator(moved.positions, moved.box), evaluate(moved, settings, backend)
        assert found.energies == expected.energies and np.array_equal(found.forces, expected.forces)
