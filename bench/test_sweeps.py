"""Speed along each axis of `mdlite bench`, without output: `pytest bench --benchmark-json=sweeps.json`."""

from functools import cache

import numpy as np
import pytest

from mdlite.backends.cpu.target import performance_cores
from mdlite.benchmark.measurement import Case, Measurement, warm_up
from mdlite.benchmark.sweeps import COULOMBS, simulation_of
from mdlite.benchmark.systems import MOLECULES, built_in

WATER = 1500  # atoms, where the size is not the axis
built = cache(built_in)


@pytest.fixture
def time_steps(benchmark, backend):
    def run(atoms, coulomb, **choices):
        system, settings = built(atoms)
        case = Case(MOLECULES.get(atoms, "water"), len(system), coulomb, backend, **choices)
        simulation = simulation_of(case, system, settings, device=0)
        steps = warm_up(simulation, 0.25, case.batch_steps) if benchmark.enabled else 100
        first = simulation.step
        benchmark.pedantic(simulation.run, [steps], rounds=5)
        assert simulation.step >= first + steps
        assert np.isfinite(simulation.positions).all()
        if atoms not in MOLECULES:
            assert simulation.frame().energies["Temperature"] == pytest.approx(300, abs=50)
        if benchmark.stats:
            result = Measurement(case, (benchmark.stats["median"] / steps * 1e6,), steps, settings.time_step)
            speeds = {"ns_per_day": result.ns_per_day, "microseconds_per_step": result.microseconds_per_step}
            benchmark.extra_info |= {**vars(case), "steps": steps, **speeds}

    return run


@pytest.mark.parametrize("atoms", MOLECULES)
def test_molecules(time_steps, atoms):
    time_steps(atoms, "")


@pytest.mark.parametrize("coulomb", COULOMBS)
def test_sizes(time_steps, water_atoms, coulomb):
    time_steps(water_atoms, coulomb)


def test_transforms(time_steps, fft):
    time_steps(WATER, "pme", fft=fft)


@pytest.mark.parametrize("backend", ["cpu"])
@pytest.mark.parametrize("threads", [2**power for power in range(performance_cores().bit_length())])
def test_threads(time_steps, threads):
    time_steps(6000, "pme", threads=threads)


@pytest.mark.parametrize("batch_steps", [1, 10, 100])
@pytest.mark.parametrize(("atoms", "coulomb"), [(2, ""), (WATER, "pme")])
def test_submissions(time_steps, atoms, coulomb, batch_steps):
    time_steps(atoms, coulomb, batch_steps=batch_steps)
