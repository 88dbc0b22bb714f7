"""Replica exchange must leave each temperature's distribution as it is."""

from dataclasses import replace

import numpy as np
import pytest
from dynamics.toys import BAR, BOLTZMANN
from jigs.parts import FIRST, VACUUM, cages

import mdlite
from mdlite.jigs import RotaryMotor
from mdlite.system import Interactions

from .helpers import NPT, NVT, ensemble, fluid, series


def overlap(enthalpies, kelvins):
    """The acceptance of each pair of neighbours that independent draws from their distributions give."""
    gaps = -np.diff(1 / (BOLTZMANN * np.array(kelvins)))
    pairs = zip(gaps, enthalpies[:-1, :, None], enthalpies[1:, None, :])
    return [np.exp(np.minimum(gap * (cold - hot), 0)).mean() for gap, cold, hot in pairs]


def test_harmonic_wells_keep_their_exact_distributions():
    """U/kT has the gamma distribution of 3N/2, whatever the exchanges do."""
    system, kelvins = fluid(2), np.array([100, 150, 225, 337.5])
    wells = np.hstack([system.positions, np.zeros((8, 3)), np.full((8, 3), 4000.0)])
    terms = {"position_restraint": Interactions(np.arange(8)[:, None], wells)}
    system = replace(system, box=np.zeros((3, 3)), c6=0 * system.c6, c12=0 * system.c12, terms=terms)
    settings = replace(VACUUM, integrator="sd", time_step=0.01, drift_removal_interval=0)
    run = ensemble(system, settings, temperatures=kelvins, exchange_every=20)
    found = series(run, 30_000, 20)
    reduced = found["Potential"][:, 50:] / (BOLTZMANN * kelvins[:, None])
    assert reduced.mean(axis=1) == pytest.approx(12, rel=0.03)
    assert reduced.var(axis=1) == pytest.approx(12, rel=0.12)
    assert found["Temperature"].mean(axis=1) == pytest.approx(kelvins, rel=0.03)
    exact = np.random.default_rng(0).gamma(12, size=(4, 2000)) * BOLTZMANN * kelvins[:, None]
    assert run.acceptance == pytest.approx(overlap(exact, kelvins), abs=0.04)
    visits = [(run.walk == walker).mean(axis=0) for walker in range(4)]
    assert np.array(visits) == pytest.approx(0.25, abs=0.08)


def test_an_ideal_gas_exchanges_on_its_volume_alone():
    """Without the PV term all would be accepted. PV/kT has the gamma distribution of N + 1."""
    system, kelvins = fluid(3), np.array([300, 400])
    system = replace(system, box=10.5 * np.eye(3), c6=0 * system.c6, c12=0 * system.c12)
    barostat = dict(pressure=(1, 1), compressibility=(1, 1), barostat_interval=2, barostat_time_constant=1)
    settings = replace(NPT, integrator="sd", drift_removal_interval=0, **barostat)
    run = ensemble(system, settings, temperatures=kelvins, exchange_every=100)
    work = series(run, 150_000, 100)["Volume"][:, 20:] / BAR
    assert work.mean(axis=1) / (BOLTZMANN * kelvins) == pytest.approx(28, rel=0.03)
    exact = np.random.default_rng(0).gamma(28, size=(2, 2000)) * BOLTZMANN * kelvins[:, None]
    assert run.acceptance == pytest.approx(overlap(exact, kelvins), abs=0.05)


def test_the_work_against_the_pressure_counts():
    """A colder replica always takes a configuration of less enthalpy, and never one of far more."""
    run = ensemble(fluid(), NPT, temperatures=[300, 600])
    ladder, more = run._driver.ladder, 1000 * BAR / NPT.pressure[0]  # nm^3 that cost 1000 kJ/mol
    for hot_energy, sources in (-1001, [1, 0]), (-900, [0, 1]):
        energies = [{"Potential": 0, "Volume": 7}, {"Potential": hot_energy, "Volume": 7 + more}]
        assert ladder.decide(1, 100, energies).tolist() == sources


def test_rates_and_round_trips_follow_from_the_walk():
    ladder = ensemble(fluid(), NVT, temperatures=[300, 310, 320])._driver.ladder
    walk = [[0, 1, 2], [0, 1, 2], [1, 0, 2], [1, 2, 0], [1, 2, 0], [1, 0, 2], [0, 1, 2]]
    ladder.restore(range(0, 700, 100), np.array(walk))
    assert np.array_equal(ladder.counts(), [[2, 2], [3, 3]]) and ladder.round_trips() == 1


@pytest.mark.parametrize("thermostat", ["v-rescale", "nose-hoover"])
def test_an_exchange_scales_the_velocities_and_keeps_the_conserved_energy(thermostat):
    settings = replace(
        NVT, thermostat=thermostat, time_step=0.002, baths=(mdlite.Bath(time_constant=0.5),), thermostat_interval=1
    )
    run = ensemble(fluid(), settings, temperatures=[300, 320], exchange_every=10)
    found, walkers = series(run, 800, 1), run.walk[:, 0]
    swaps = 10 * (1 + np.flatnonzero(np.diff(walkers)))
    assert len(swaps) > 10
    assert found["Potential"][0, swaps + 1] == pytest.approx(found["Potential"][1, swaps], abs=12)
    ratios = found["Temperature"][0, swaps + 1] / found["Temperature"][1, swaps]
    assert ratios.mean() == pytest.approx(300 / 320, abs=0.01)
    jumps = abs(np.diff(found["Conserved En."])[:, swaps]).max()
    assert jumps < 0.02 * abs(np.diff(found["Total Energy"])[:, swaps]).max()


@pytest.mark.slow
@pytest.mark.parametrize("settings", [NVT, NPT], ids=["nvt", "npt"])
def test_a_liquids_acceptance_is_the_overlap_of_runs_that_never_exchange(settings):
    kelvins, pressure = [300, 325, 355, 390], settings.pressure[0] * (settings.barostat != "no")
    runs = [ensemble(fluid(), settings, temperatures=kelvins, exchange_every=every) for every in (50, 0)]
    mixed, apart = (series(run, 150_000, 50) for run in runs)
    mixed_h, apart_h = ((each["Potential"] + pressure * each["Volume"] / BAR)[:, 100:] for each in (mixed, apart))
    print(runs[0].acceptance, overlap(apart_h, kelvins), mixed["Temperature"].mean(axis=1))
    assert runs[0].acceptance == pytest.approx(overlap(apart_h, kelvins), abs=0.05)
    assert mixed["Temperature"].mean(axis=1) == pytest.approx(kelvins, rel=0.01)
    assert (abs(mixed_h.mean(axis=1) - apart_h.mean(axis=1)) < 0.2 * apart_h.std(axis=1)).all()
    assert mixed_h.std(axis=1) == pytest.approx(apart_h.std(axis=1), rel=0.1)


@pytest.mark.parametrize(
    ("options", "changes", "message"),
    [
        ({}, {}, "a number of replicas, or their temperatures"),
        ({"replicas": 0}, {}, "1 to 10,000 replicas"),
        ({"replicas": 10**9}, {}, "1 to 10,000 replicas"),
        ({"replicas": 3, "temperatures": [300, 310]}, {}, "3 replicas and 2 temperatures do not match"),
        ({"replicas": 2, "exchange_every": 10}, {}, "between temperatures"),
        ({"replicas": 2, "seed": -1}, {}, "0 or more"),
        ({"replicas": 2, "threads": 0}, {}, "at least 1"),
        ({"replicas": 2}, {"integrator": "steep"}, "minimises"),
        ({"temperatures": [300]}, {}, "two or more"),
        ({"temperatures": [310, 300]}, {}, "low to high"),
        ({"temperatures": [0, 300]}, {}, "above 0"),
        ({"temperatures": [300, float("nan")]}, {}, "above 0"),
        ({"temperatures": [300, 310]}, {"thermostat": "no"}, "need a thermostat"),
        ({"temperatures": [300, 310]}, {"thermostat": "berendsen"}, "Use v-rescale"),
        ({"temperatures": [300, 310]}, {"barostat": "berendsen"}, "Use c-rescale"),
        ({"temperatures": [300, 310]}, {"baths": (mdlite.Bath(time_constant=-1),)}, "no group is coupled"),
        ({"temperatures": [300, 310]}, {"baths": (mdlite.Bath(annealing=((0, 300),)),)}, "annealing"),
        (
            {"temperatures": [300, 310]},
            {"barostat": "c-rescale", "barostat_shape": "semi-isotropic", "pressure": (1, 2)},
            "one pressure",
        ),
    ],
)
def test_what_cannot_work_is_refused(options, changes, message):
    with pytest.raises(mdlite.InputError, match=message):
        ensemble(fluid(), replace(NVT, **changes), **options)


def test_only_one_system_at_equilibrium_can_exchange():
    with pytest.raises(mdlite.InputError, match="of one system"):
        ensemble([fluid(), fluid(6)], NVT, temperatures=[300, 310])
    with pytest.raises(mdlite.InputError, match="a motor"):
        ensemble(cages(RotaryMotor(FIRST, "z", speed=1)), replace(VACUUM, integrator="sd"), temperatures=[300, 310])
