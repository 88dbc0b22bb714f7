from dataclasses import replace

import numpy as np
import pytest

from mdlite import InputError, SimulationError
from mdlite.formula import Vector
from mdlite.physics import settle

from .reference import shake
from .systems import PLAIN, case, evaluate, particles, relative_error, simulate

MASSES, BOND, SPAN = np.array([15.9994, 1.008, 1.008]), 0.1, 0.1633
BOLTZMANN = 0.008314462618


def test_settle_matches_converged_shake(small_water):
    given = small_water[0].positions.reshape(-1, 3, 3)
    before = shake(given, given, MASSES, BOND, SPAN)
    moves = np.random.default_rng(0).normal(0, 0.005, before.shape)
    arms, shifts = ([Vector(*array[:, atom].T) for atom in range(3)] for array in (before - before[:, :1], moves))
    parameters = settle.geometry(*np.array([[MASSES[0]], [MASSES[1]], [BOND], [SPAN]]))[0]
    corrections = np.array([list(vector) for vector in settle.settle(arms, shifts, parameters)]).transpose(2, 0, 1)
    np.testing.assert_allclose(
        before + moves + corrections, shake(before, before + moves, MASSES, BOND, SPAN), 0, 1e-12
    )


def test_a_step_is_leap_frog_with_shake_and_reports_its_temperature_and_pressure(backend, small_water):
    system, settings = small_water[0], replace(small_water[1], thermostat="no", drift_removal_interval=0)
    simulation, masses, dt = simulate(system, settings, backend), system.masses[:, None], settings.time_step
    frame, static = simulation.frame(), evaluate(simulation.system, settings, backend)
    free = frame.positions + dt * (frame.velocities + dt * static.forces / masses)
    moved = shake(frame.positions.reshape(-1, 3, 3), free.reshape(-1, 3, 3), MASSES, BOND, SPAN).reshape(-1, 3)
    velocities = (moved - frame.positions) / dt
    simulation.run(1)
    np.testing.assert_allclose(simulation.positions, moved, 0, 5e-7)
    assert relative_error(simulation.velocities, velocities) < 2e-5

    kinetic = (masses * (frame.velocities**2 + velocities**2)).sum() / 4
    virial = np.trace(static.virial) - (frame.positions * masses * (moved - free)).sum() / (2 * dt**2)
    assert frame.energies["Potential"] == pytest.approx(static.potential, rel=1e-5)
    assert frame.energies["Temperature"] == pytest.approx(kinetic / (len(system) * BOLTZMANN), rel=1e-5)
    assert frame.energies["Pressure"] == pytest.approx(2 * (kinetic - virial) / (3 * 1.86**3) * 16.60539, abs=0.5)


def test_water_stays_rigid_and_conserves_energy_under_a_thermostat(backend, small_water):
    simulation, rows = simulate(*small_water, backend), []
    simulation.add_reporter(lambda frame: rows.append(frame.energies), 20)
    simulation.run(300)
    oxygen, first, second = simulation.positions.reshape(-1, 3, 3).transpose(1, 0, 2)
    lengths = np.linalg.norm([first - oxygen, second - oxygen, second - first], axis=2)
    assert abs(lengths.T - [BOND, BOND, SPAN]).max() < 2e-7
    assert np.ptp([row["Conserved En."] for row in rows]) < 0.05 * np.ptp([row["Total Energy"] for row in rows])


@pytest.mark.parametrize("interval", [0, 100])
def test_free_atoms_fly_straight_and_lose_their_drift_only_on_request(backend, interval):
    random = np.random.default_rng(0)
    start, velocities = random.uniform(0, 3, (20, 3)), random.normal(8, 2, (20, 3))
    system = particles(start, [[3, 0, 0], [1, 3, 0], [1, -1, 3]], velocities=velocities)
    simulation = simulate(system, replace(PLAIN, drift_removal_interval=interval), backend)
    simulation.run(250)
    expected = velocities - velocities.mean(axis=0) * bool(interval)
    np.testing.assert_allclose(simulation.positions, start + expected * 0.5, 0, 5e-6)


def test_drawn_velocities_have_the_temperature_and_no_momentum(backend, small_water):
    system, settings = small_water
    velocities = simulate(replace(system, velocities=None), replace(settings, draw_temperature=250), backend).velocities
    assert system.masses @ (velocities**2).sum(axis=1) / ((2 * len(system) - 3) * BOLTZMANN) == pytest.approx(250, 1e-3)
    assert abs(system.masses @ velocities).max() < 1e-2


def test_positions_and_velocities_can_be_set_between_runs(backend, small_water):
    """The lists are renewed at other steps the second time, so they must miss no pair."""
    system, settings = small_water[0], replace(small_water[1], thermostat="no", buffer_tolerance=1e-7)
    simulation = simulate(system, settings, backend)
    positions, velocities = simulation.positions, simulation.velocities
    simulation.run(20)
    reached = simulation.positions
    simulation.run(13)
    simulation.positions, simulation.velocities = positions, velocities
    simulation.run(20)
    np.testing.assert_allclose(simulation.positions, reached, 0, 1e-5)


def test_misuse_is_refused_and_leaves_the_simulation_usable(backend, small_water):
    simulation = simulate(*small_water, backend)
    for name in "positions", "velocities":
        for wrong in np.zeros((2, 3)), getattr(simulation, name) * np.nan:
            with pytest.raises(InputError, match=name):
                setattr(simulation, name, wrong)
    with pytest.raises(InputError, match="steps"):
        simulation.run(-1)
    simulation.add_reporter(lambda frame: frame.step or simulation.positions, 10)
    with pytest.raises(SimulationError, match="reporter"):
        simulation.run(10)
    simulation.run(30 - simulation.step)
    assert simulation.frame().step == 30


@pytest.mark.slow
def test_spce_water_drifts_no_more_than_promised():
    system, settings = case("spce_pme")
    simulation, rows = simulate(system, settings, "cpu"), []
    simulation.add_reporter(lambda frame: rows.append((frame.time, frame.energies["Conserved En."])), 100)
    simulation.run(20_000)
    drift = np.polyfit(*np.transpose(rows), 1)[0] / len(system)
    print(f"drift: {drift:.3g} kJ/mol/ps/atom")
    assert abs(drift) <= 2e-4
