"""Distributions, by the tests of physical_validation (Merz and Shirts, PLoS ONE 13, e0202764, 2018)."""

import numpy as np
import pytest

from mdlite import Bath

from . import toys
from .toys import liquid, record, simulate

pytestmark = pytest.mark.slow

SYSTEM = liquid([toys.ATOM, toys.HYDROXYL._replace(masses=[30, 10])])
METHODS = {"v-rescale": dict(thermostat="v-rescale"), "sd": dict(integrator="sd")}


def sample(method, temperature, pressure=None, seed=1):
    """A dense liquid of atoms and rigid dumbbells, as physical_validation wants it."""
    from physical_validation import data

    coupling = dict(METHODS[method], baths=(Bath(temperature=temperature, time_constant=0.2),))
    if pressure:
        coupling |= dict(barostat="c-rescale", barostat_time_constant=0.5, compressibility=(2e-4, 2e-4))
        coupling |= dict(pressure=(pressure, pressure))
    simulation = simulate(SYSTEM, seed=seed, time_step=0.005, drift_removal_interval=1, **coupling)
    simulation.run(4000)
    kinetic = []  # at half steps: the reported mean of two of them fluctuates about 1% less
    simulation.add_reporter(lambda frame: kinetic.append(toys.kinetic_energy(SYSTEM, frame.velocities)), 50, atoms=True)
    series = record(simulation, 150_000, every=50)
    state = dict(pressure=pressure) if pressure else dict(volume=np.linalg.det(SYSTEM.box))
    return data.SimulationData(
        units=data.UnitData.units("GROMACS"),
        ensemble=data.EnsembleData("NPT" if pressure else "NVT", len(SYSTEM), temperature=temperature, **state),
        system=data.SystemData(len(SYSTEM), len(SYSTEM.constraints), ndof_reduction_tra=3, ndof_reduction_rot=0),
        observables=data.ObservableData(
            kinetic_energy=np.array(kinetic), potential_energy=series["Potential"], volume=series["Volume"]
        ),
    )


@pytest.mark.parametrize(
    ("method", "first", "second"),  # states of K, or of K and bar
    [
        ("v-rescale", (300.0,), (330.0,)),
        ("sd", (300.0,), (330.0,)),
        ("v-rescale", (300.0, 1000.0), (300.0, 1200.0)),
        ("sd", (300.0, 1000.0), (318.0, 1000.0)),
    ],
    ids=["v-rescale", "sd", "c-rescale at two pressures", "c-rescale and sd at two temperatures"],
)
def test_kinetic_energies_and_the_ratio_of_two_states_are_boltzmanns(method, first, second):
    from physical_validation import ensemble, kinetic_energy

    runs = sample(method, *first, seed=1), sample(method, *second, seed=2)
    deviations = [*ensemble.check(*runs, verbosity=0)]  # all in standard errors
    for run in runs:
        deviations += kinetic_energy.distribution(run, verbosity=0, bootstrap_seed=1)
    print(np.round(deviations, 1))
    assert np.abs(deviations).max() < 3
