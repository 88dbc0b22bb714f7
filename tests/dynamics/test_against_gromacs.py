"""Averages and drift of real systems, against GROMACS on the same files."""

from dataclasses import replace

import numpy as np
import pyedr
import pytest

import mdlite
from tests.gmx import gmx

from .toys import CASES, load_case, record, simulate

pytestmark = pytest.mark.slow

# kJ/mol/ps per atom: the slope of a least-squares line through the total energy from GROMACS 2026.3, mixed precision,
# one thread, for villin_amber_posres with tcoupl = no, define empty, nsteps = 20000 and nstenergy = nstcalcenergy = 50.
GROMACS_DRIFT = 1.92e-4


def test_water_has_the_density_and_energy_that_gromacs_gives():
    """GROMACS's means are over 800 ps, and have errors of 0.9 kg/m^3 and 0.01 kJ/mol.

    A quicker barostat has the same mean and halves our own error, to about 1 kg/m^3. The limit is three errors of the
    difference, or 90 bar. The next test pins the pressure far more closely.
    """
    system, settings = load_case("spce_pme")
    simulation = simulate(system, settings=settings, barostat_time_constant=0.4, barostat_interval=5)
    simulation.run(2500)
    series = record(simulation, 60_000, every=50)
    print(series["Density"][1:].reshape(6, -1).mean(axis=1), series["Potential"].mean() / len(system.settles))
    assert series["Density"].mean() == pytest.approx(997.0, abs=4)
    assert series["Potential"].mean() / len(system.settles) == pytest.approx(-46.70, abs=0.09)


def test_waters_pressure_and_density_follow_gmx_d_step_by_step(tmp_path):
    """Berendsen's barostat draws no random numbers. A pressure that is 5 bar off would move this density by 0.05."""
    case, changes = CASES / "spce_pme", {"tcoupl": "no", "pcoupl": "Berendsen", "tau-p": 0.4, "nstpcouple": 1}
    changes |= {"nsteps": 50, "nstenergy": 10, "nstcalcenergy": 10, "verlet-buffer-tolerance": 1e-5}
    lines = [line for line in (case / "grompp.mdp").read_text().splitlines() if line.split(" ")[0] not in changes]
    (tmp_path / "grompp.mdp").write_text("\n".join([*lines, *(f"{key} = {value}" for key, value in changes.items())]))
    grompp = ["grompp", "-c", case / "conf.gro", "-p", case / "topol.top", "-maxwarn", "3"]
    gmx(tmp_path, grompp, "mdrun -nt 1")
    system, settings = mdlite.load(case / "conf.gro", top=case / "topol.top", mdp=tmp_path / "grompp.mdp")
    series, expected = (
        record(simulate(system, settings=settings), 50, every=10),
        pyedr.edr_to_dict(tmp_path / "ener.edr"),
    )
    print(series["Pressure"] - expected["Pressure"], series["Density"] - expected["Density"])
    assert series["Pressure"][1:] == pytest.approx(expected["Pressure"][1:], abs=5)
    assert series["Density"] == pytest.approx(expected["Density"], abs=0.05)


def test_a_solvated_protein_drifts_at_most_twice_as_much_as_in_gromacs():
    system, settings = load_case("villin_amber_posres")
    free = replace(system, terms={name: term for name, term in system.terms.items() if name != "position_restraint"})
    series = record(simulate(free, settings=settings, thermostat="no"), 20_000, every=50)
    drift = np.polyfit(series["time"], series["Total Energy"], 1)[0] / len(system)
    print(drift)
    assert abs(drift) < 2 * abs(GROMACS_DRIFT)
