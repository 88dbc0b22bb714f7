import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import mdlite
from mdlite.validation.references import compare, load_case, relative_error

CAGE = Path(__file__).parents[1] / "data" / "cases" / "diamondoid_vacuum"
COULOMB = 138.93545764438198


def in_vacuum(system, settings, cutoff=math.inf):
    plain = {"coulomb": "reaction-field", "epsilon_rf": 1.0, "dispersion_correction": "no", "barostat": "no"}
    changes = plain | {"coulomb_cutoff": cutoff, "vdw_cutoff": cutoff, "thermostat": "no"}
    return replace(system, box=np.zeros((3, 3))), replace(settings, **changes)


def direct_sum(system, positions, cutoff):
    """Forces, with no shift and no reaction field."""
    apart = positions[:, None] - positions
    squared = (apart**2).sum(axis=-1) + np.diag(np.full(len(system), np.inf))
    squared[squared > cutoff**2] = squared[tuple(system.exclusions.T)] = np.inf
    squared = np.maximum(squared, squared.T)
    c6, c12 = (table[np.ix_(system.atom_types, system.atom_types)] for table in (system.c6, system.c12))
    scale = (
        COULOMB * np.outer(system.charges, system.charges) * squared**-1.5 + 12 * c12 / squared**7 - 6 * c6 / squared**4
    )
    return (scale[..., None] * apart).sum(axis=1)


def test_a_molecule_in_vacuum_matches_gromacs_in_a_large_box(backend):
    result = mdlite.evaluate(*in_vacuum(*load_case(CAGE), cutoff=3.0), backend=backend)
    assert all(finding.holds for finding in compare(result, CAGE))


@pytest.mark.parametrize("cutoff", [math.inf, 0.7])
def test_no_pair_is_missed_or_repeated_wherever_the_atoms_go(small_water, backend, cutoff):
    system, settings = in_vacuum(*small_water, cutoff)
    simulation = mdlite.Simulation(system, settings, backend=backend, seed=1)
    positions = simulation.positions
    half = np.repeat(positions[::3, 0] > 0.8, 3)[:, None]
    for moved in positions, positions + half * [5, 0, -3], positions + 7:
        simulation.positions = moved
        frame = simulation.frame()
        assert relative_error(frame.forces, direct_sum(system, frame.positions, cutoff)) < 3e-5
        assert np.allclose(frame.positions, moved, atol=1e-9, rtol=0)


def test_energy_and_angular_momentum_are_conserved():
    system, settings = in_vacuum(*load_case(CAGE))
    spin = np.cross([0, 1, 2], system.positions - system.positions.mean(axis=0))
    simulation = mdlite.Simulation(replace(system, velocities=system.velocities + spin), settings, backend="cpu")
    frames, masses = [], system.masses[:, None]
    simulation.add_reporter(frames.append, 500, atoms=True)
    simulation.run(20_000)
    centred = (frame.positions - (masses * frame.positions).sum(axis=0) / masses.sum() for frame in frames)
    momenta = [np.cross(arms, masses * frame.velocities).sum(axis=0) for arms, frame in zip(centred, frames)]
    assert max(relative_error(momentum, momenta[0]) for momentum in momenta) < 1e-4
    assert np.ptp([frame.energies["Total Energy"] for frame in frames[1:]]) < 0.005 * frames[0].energies["Kinetic En."]


def test_a_run_writes_its_atoms_where_they_are(tmp_path):
    system, settings = in_vacuum(*load_case(CAGE))
    simulation = mdlite.Simulation(
        replace(system, positions=system.positions - 9), replace(settings, steps=10), backend="cpu"
    )
    simulation.run_to_files(tmp_path / "md")
    written = np.genfromtxt(tmp_path / "md.gro", delimiter=[20, 8, 8, 8], skip_header=2, skip_footer=1)[:, 1:]
    assert np.allclose(written, simulation.positions, atol=6e-4)
    assert "in vacuum" in (tmp_path / "md.log").read_text()


@pytest.mark.parametrize("change", [{"coulomb": "pme"}, {"barostat": "c-rescale"}, {"dispersion_correction": "energy"}])
def test_what_needs_a_box_is_refused(change):
    system, settings = in_vacuum(*load_case(CAGE), cutoff=1.0)
    with pytest.raises(mdlite.InputError, match="needs a box"):
        mdlite.Simulation(system, replace(settings, **change), backend="cpu")
