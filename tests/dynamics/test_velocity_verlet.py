from dataclasses import replace

import numpy as np
import pytest

import mdlite
from mdlite import Bath

from . import toys
from .toys import NVE, lattice, liquid, record, simulate

VERLET = replace(NVE, integrator="md-vv")


def test_a_falling_group_has_the_exact_positions_and_velocities(backend):
    """Velocity Verlet has no error under a constant force. Leap-frog would start half a step earlier."""
    gas, acceleration = lattice([toys.ATOM], side=4), np.array([3.0, 0.0, -9.0])
    simulation = simulate(gas, backend, VERLET, accelerations=(("Odd", tuple(acceleration)),))
    velocities, falls, time = simulation.velocities, np.arange(64)[:, None] % 2, 100 * NVE.time_step
    simulation.run(100)
    expected = gas.positions + velocities * time + falls * acceleration * time**2 / 2
    np.testing.assert_allclose(simulation.positions, expected, atol=3e-6)
    np.testing.assert_allclose(simulation.velocities, velocities + falls * acceleration * time, atol=1e-5)
    kinetic = toys.kinetic_energy(gas, simulation.velocities)
    assert simulation.frame().energies["Kinetic En."] == pytest.approx(kinetic, rel=1e-6)


@pytest.mark.slow
def test_reversed_velocities_lead_back_and_lie_across_the_constraints(backend):
    system = liquid(toys.MIXTURE)
    simulation = simulate(system, backend, VERLET, lincs_order=8, lincs_iterations=2)
    start = simulation.system
    simulation.run(30)
    (first, second), now = toys.all_constraints(system)[0].T, simulation.system
    along = ((now.positions[first] - now.positions[second]) * (now.velocities[first] - now.velocities[second])).sum(1)
    assert abs(along).max() < 1e-4
    simulation.velocities = -simulation.velocities
    simulation.run(30)
    np.testing.assert_allclose(simulation.positions, start.positions, atol=2e-5)
    np.testing.assert_allclose(simulation.velocities, -start.velocities, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("thermostat", ["v-rescale", "nose-hoover"])
def test_a_thermostat_holds_the_temperature_at_whole_steps_and_its_heat_is_counted(thermostat):
    coupling = dict(thermostat=thermostat, baths=(Bath(time_constant=0.5),), thermostat_interval=5)
    simulation = simulate(liquid(), settings=VERLET, time_step=0.005, drift_removal_interval=100, **coupling)
    series = record(simulation, 40_000, every=7)
    assert series["Temperature"][500:].mean() == pytest.approx(300, abs=4)
    assert np.ptp(series["Conserved En."][:500]) < 0.03 * np.ptp(series["Total Energy"][:500])


@pytest.mark.slow
@pytest.mark.parametrize(
    "methods",
    [
        dict(integrator="md-vv", barostat="c-rescale", barostat_time_constant=1.0, barostat_interval=5),
        dict(deformation=(0.0, 0.0, 0.0, 8.0, 0.0, 0.0)),
    ],
    ids=["md-vv", "deform"],
)
def test_observations_and_checkpoints_change_no_bit(backend, methods, tmp_path):
    system = liquid([toys.ATOM, toys.WATER])
    coupling = methods | dict(thermostat="v-rescale", thermostat_interval=5, drift_removal_interval=10)
    plain, chopped, resumed = (simulate(system, backend, batch_steps=steps, **coupling) for steps in (50, 7, 50))
    plain.run(80)
    chopped.add_reporter(lambda frame: None, 3, atoms=True)
    for steps in 10, 1, 22:
        chopped.run(steps)
        velocities = chopped.velocities
    chopped.save_checkpoint(tmp_path / "md.checkpoint")
    np.testing.assert_array_equal(mdlite.load(tmp_path / "md.checkpoint")[0].velocities, velocities)
    resumed.load_checkpoint(tmp_path / "md.checkpoint")
    resumed.run(47)
    np.testing.assert_array_equal(resumed.positions, plain.positions)
    assert resumed.frame().energies == plain.frame().energies
