from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from mdlite import Bath, InputError

from . import toys
from .toys import BOLTZMANN, NVE, kinetic_energy, lattice, liquid, record, simulate

GAS = lattice([toys.ATOM], side=4)
TWO_BATHS = Bath("Even", 200.0, 0.1), Bath("Odd", 400.0, 0.2)


def temperature(velocities, group=None):
    return 2 * kinetic_energy(GAS, velocities, group) / (3 * len(GAS.groups.get(group, GAS)) * BOLTZMANN)


@pytest.mark.parametrize(("asked", "interval"), [(1, 1), (7, 7), (None, 10)])
def test_berendsen_relaxes_each_bath_at_its_own_rate(backend, asked, interval):
    simulation = simulate(GAS, backend, thermostat="berendsen", baths=TWO_BATHS, thermostat_interval=asked)
    before = simulation.velocities
    simulation.run(70)
    for bath in TWO_BATHS:
        kept = (1 - interval * NVE.time_step / bath.time_constant) ** (70 // interval)
        left = (temperature(before, bath.group) - bath.temperature) * kept
        assert temperature(simulation.velocities, bath.group) == pytest.approx(bath.temperature + left, rel=1e-5)


@pytest.mark.parametrize(
    ("thermostat", "time_constant", "interval"),
    [
        ("v-rescale", 0.1, 10),
        ("v-rescale", 0, 100),
        ("berendsen", 0.3, 25),
        ("nose-hoover", 0.5, 10),
        ("nose-hoover", 5, 100),
    ],
)
def test_the_default_interval_is_that_of_grompp_2026(thermostat, time_constant, interval):
    simulation = simulate(GAS, thermostat=thermostat, baths=(Bath(time_constant=time_constant),))
    assert f"{thermostat} every {interval} steps" in str(simulation)


def test_nose_hoover_follows_its_differential_equations_in_each_bath(backend):
    simulation = simulate(
        GAS, backend, thermostat="nose-hoover", baths=TWO_BATHS, time_step=0.001, thermostat_interval=1
    )
    before = simulation.velocities
    simulation.run(130)
    for bath in TWO_BATHS:

        def slopes(_, state, bath=bath):
            kelvin, friction = state
            return -2 * friction * kelvin, (2 * np.pi / bath.time_constant) ** 2 * (kelvin / bath.temperature - 1)

        # The friction is 0 half a step before the starting velocities.
        start = temperature(before, bath.group)
        exact = solve_ivp(slopes, (0, 0.13), (start, slopes(0, (start, 0))[1] * 0.0005), rtol=1e-9).y[0, -1]
        assert temperature(simulation.velocities, bath.group) == pytest.approx(exact, rel=2e-3)


def test_sd_at_zero_kelvin_is_friction_alone(backend):
    baths = Bath("Even", 0.0, 0.05), Bath("Odd", 0.0, -1.0)
    simulation = simulate(GAS, backend, integrator="sd", baths=baths)
    start, velocities = simulation.positions, simulation.velocities
    simulation.run(50)
    for group, kept, time in ("Even", np.exp(-2), 0.05 * (1 - np.exp(-2))), ("Odd", 1, 0.1):
        atoms = GAS.groups[group]
        np.testing.assert_allclose(simulation.velocities[atoms], kept * velocities[atoms], rtol=1e-5)
        np.testing.assert_allclose((simulation.positions - start)[atoms], time * velocities[atoms], rtol=3e-4)


def test_sd_holds_each_bath_at_its_temperature_and_diffuses_as_einstein_says():
    gas = lattice([toys.ATOM], side=10)
    simulation, frames = simulate(gas, integrator="sd", baths=TWO_BATHS, time_step=0.01), []
    simulation.run(100)
    simulation.add_reporter(frames.append, 100, atoms=True)
    simulation.run(4000)
    for bath in TWO_BATHS:
        atoms, variance, tau = gas.groups[bath.group], BOLTZMANN * bath.temperature / 40, bath.time_constant
        assert np.var([frame.velocities[atoms] for frame in frames]) == pytest.approx(variance, rel=0.02)
        hops = np.diff([frame.positions[atoms] for frame in frames], axis=0)  # over 1 ps
        assert hops.var() == pytest.approx(2 * variance * tau * (1 - tau * (1 - np.exp(-1 / tau))), rel=0.02)


@pytest.mark.parametrize("choice", ["v-rescale", "berendsen", "nose-hoover", "sd"])
def test_the_conserved_energy_accounts_for_the_heat(backend, choice):
    method = {"integrator": "sd"} if choice == "sd" else {"thermostat": choice}
    method |= {"thermostat_interval": 1} if choice == "nose-hoover" else {}  # its error grows with the interval squared
    system = liquid(toys.MIXTURE)
    simulation = simulate(system, backend, baths=TWO_BATHS, draw_temperature=150, drift_removal_interval=1, **method)
    series = record(simulation, 200, every=10)
    assert np.ptp(series["Conserved En."]) < 0.002 * np.ptp(series["Total Energy"])


def test_nose_hoover_does_not_drift():
    simulation = simulate(
        liquid(), thermostat="nose-hoover", baths=(Bath(time_constant=0.3),), time_step=0.004, thermostat_interval=1
    )
    series = record(simulation, 10_000, every=50)
    assert np.ptp(series["Conserved En."]) < 0.002 * np.ptp(series["Total Energy"])


@pytest.mark.parametrize("first_step", [0, 2**32 - 30, 2**55 + 17])
def test_periodic_annealing_keeps_time_for_ever(backend, first_step):
    corners = (0.0, 300.0), (0.02, 320.0), (0.05, 320.0), (0.05, 280.0), (0.074, 310.0)
    bath = Bath(time_constant=NVE.time_step, annealing=corners, annealing_repeats=True)  # it gets there at once
    simulation = simulate(GAS, backend, thermostat="berendsen", baths=(bath,), first_step=first_step, start_time=0.006)
    for _ in range(45):
        steps_into_period = (simulation.step + 3) % 37
        simulation.run(1)
        expected = np.interp(steps_into_period, [0, 10, 24.5, 25, 37], [300, 320, 320, 280, 310])
        assert temperature(simulation.velocities) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("first_step", "expected"), [(0, 300), (2**31, 310), (3 * 2**31, 330), (2**33, 340), (2**34 + 9, 340), (2**62, 340)]
)
def test_single_annealing_ends_at_its_last_temperature(backend, first_step, expected):
    bath = Bath(time_constant=NVE.time_step, annealing=((0.0, 300.0), (2**33 * NVE.time_step, 340.0)))
    simulation = simulate(GAS, backend, thermostat="berendsen", baths=(bath,), first_step=first_step)
    simulation.run(1)
    assert temperature(simulation.velocities) == pytest.approx(expected, rel=1e-5)


def test_setting_the_same_velocities_leaves_nose_hoover_as_it_was():
    plain, touched = (simulate(GAS, thermostat="nose-hoover", baths=TWO_BATHS) for _ in range(2))
    plain.run(40)
    touched.run(20)
    touched.velocities = touched.velocities
    touched.run(20)
    np.testing.assert_array_equal(touched.velocities, plain.velocities)


def test_a_minimiser_is_sent_to_its_own_command():
    with pytest.raises(InputError, match="mdlite minimize"):
        simulate(GAS, integrator="steep")


def test_a_missing_group_is_named():
    with pytest.raises(InputError, match="no group 'Even'"):
        simulate(replace(GAS, groups={}), thermostat="v-rescale", baths=TWO_BATHS)
