"""Averages and drift of real systems, against GROMACS on the same files."""

from dataclasses import replace

import numpy as np
import pytest

from .toys import load_case, record, simulate

pytestmark = pytest.mark.slow

# kJ/mol/ps per atom: the slope of a least-squares line through the total energy from GROMACS 2026.3, mixed precision,
# one thread, for villin_amber_posres with tcoupl = no, define empty, nsteps = 20000 and nstenergy = nstcalcenergy = 50.
GROMACS_DRIFT = 1.92e-4


def test_water_has_the_density_and_energy_that_gromacs_gives():
    """GROMACS's means are over 800 ps, whose 100 ps blocks scatter by 2.5 kg/m^3 and 0.03 kJ/mol."""
    system, settings = load_case("spce_pme")
    simulation = simulate(system, settings=settings)
    simulation.run(5000)
    series = record(simulation, 50_000, every=50)
    blocks = np.sqrt(1 + 1 / 8)  # the error of the difference, in units of that scatter
    print(series["Density"].mean(), series["Potential"].mean() / len(system.settles))
    assert series["Density"].mean() == pytest.approx(997.0, abs=3 * 2.5 * blocks)
    assert series["Potential"].mean() / len(system.settles) == pytest.approx(-46.70, abs=3 * 0.03 * blocks)


def test_a_solvated_protein_drifts_at_most_twice_as_much_as_in_gromacs():
    system, settings = load_case("villin_amber_posres")
    free = replace(system, terms={name: term for name, term in system.terms.items() if name != "position_restraint"})
    series = record(simulate(free, settings=settings, thermostat="no"), 20_000, every=50)
    drift = np.polyfit(series["time"], series["Total Energy"], 1)[0] / len(system)
    print(drift)
    assert abs(drift) < 2 * abs(GROMACS_DRIFT)
