from dataclasses import replace

import numpy as np
import pytest
from dynamics.toys import BOLTZMANN, record

import mdlite
from mdlite import Bath
from mdlite.nano import Anchor
from tests.jigs.parts import FIRST, SECOND, angular_momentum, cages, center, simulate


def flying_rotor(box=0.0):
    """The first cage spins and flies, with far more energy than its bath's temperature allows."""
    system = cages(box=box)
    velocities = np.random.default_rng(3).normal(0, 0.2, (16, 3))
    velocities[FIRST] += np.cross([1, 2, 8], system.positions[FIRST]) + np.array([1.0, 0.3, 0])
    return replace(system, velocities=velocities)


@pytest.mark.parametrize("box", [0.0, 2.0])
def test_an_internal_bath_does_not_brake_a_rotor(backend, box):
    system = flying_rotor(box)
    baths = tuple(Bath(cage, 100.0, 0.02, internal=True) for cage in (FIRST, SECOND))
    simulation = simulate(system, backend, thermostat="v-rescale", baths=baths)
    series = record(simulation, 10_000, 50)
    assert angular_momentum(simulation.system, FIRST) == pytest.approx(angular_momentum(system, FIRST), abs=0.02)
    before, after = (center(system, FIRST, each) for each in (system.velocities, simulation.velocities))
    assert after == pytest.approx(before, abs=1e-3)
    assert series["Temperature"][20:].mean() == pytest.approx(100, rel=0.07)
    assert series["Kinetic En."].min() > 10 * 24 * BOLTZMANN * 100 / 2
    assert np.ptp(series["Conserved En."]) < 0.01 * series["Kinetic En."].mean()


def test_an_ordinary_bath_on_a_part_brakes_that_part_alone():
    system = flying_rotor()
    bathed = simulate(system, thermostat="v-rescale", baths=(Bath(FIRST, 100.0, 0.02),), drift_removal_interval=0)
    free = simulate(system, drift_removal_interval=0)
    bathed.run(1000)
    free.run(1000)
    assert angular_momentum(bathed.system, FIRST)[2] < 0.5 * angular_momentum(system, FIRST)[2]
    assert bathed.positions[SECOND] == pytest.approx(free.positions[SECOND], abs=1e-4)


@pytest.mark.parametrize(
    ("bath", "integrator", "message"),
    [
        (Bath([20]), "md", "no atom 20"),
        (Bath([3], internal=True), "md", "no internal motion"),
        (Bath(SECOND, internal=True), "md", "anchored"),
        (Bath(FIRST, internal=True), "sd", "integrator md"),
    ],
)
def test_bad_baths_are_explained(bath, integrator, message):
    with pytest.raises(mdlite.InputError, match=message):
        simulate(cages(Anchor([8])), baths=(bath,), integrator=integrator)
