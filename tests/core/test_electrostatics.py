from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from mdlite import Settings

from .reference import ewald, pair_sum, pairs_within
from .systems import COULOMB, PLAIN, case, evaluate, jittered_lattice, particles, relative_error, simulate

BOXES = {"brick": np.diag([2.1, 2.3, 2.05]), "skewed": np.array([[2.2, 0, 0], [-0.7, 2.1, 0], [0.9, -0.8, 2.0]])}
FINE = Settings(coulomb_shift=False, dispersion_correction="no", pme_grid=(48, 52, 45))


@cache
def ions(box, net_charge=0.0):
    """With exclusions between some neighbours."""
    random = np.random.default_rng(0)
    positions, charges = jittered_lattice(random, 4, BOXES[box]), random.uniform(-1, 1, 64)
    exclusions = np.stack(pairs_within(positions, BOXES[box], 0.5)[:2], axis=1).astype(np.int32)
    system = particles(positions, BOXES[box], charges - charges.mean() + net_charge / 64, exclusions=exclusions)
    return system, ewald(system)


@pytest.mark.parametrize("box", BOXES)
@pytest.mark.parametrize(("order", "tolerance"), [(4, 1e-4), (5, 1e-5), (6, 1e-5)])
def test_pme_converges_to_the_ewald_sum(backend, box, order, tolerance):
    system, expected = ions(box)
    found = evaluate(system, replace(FINE, pme_order=order, ewald_tolerance=1e-6, pme_grid=(80, 84, 75)), backend)
    assert found.potential == pytest.approx(expected.energy, rel=tolerance)
    assert relative_error(found.forces, expected.forces) < tolerance
    assert relative_error(found.virial, expected.virial) < 2 * tolerance


@pytest.mark.parametrize("provider", ["builtin", "numpy", "scipy"])
@pytest.mark.parametrize("order", [4, 5, 6])
def test_rock_salt_has_the_madelung_energy(backend, order, provider):
    sites = np.indices((8, 8, 8)).reshape(3, -1).T
    crystal = particles(0.282 * sites + 0.013, [8 * 0.282] * 3, (-1.0) ** sites.sum(axis=1))
    found = evaluate(crystal, replace(FINE, pme_order=order), backend, fft=provider)
    assert -found.potential * 0.282 / (256 * COULOMB) == pytest.approx(1.747564595, rel=2e-5)


def test_a_lone_ion_has_the_wigner_energy(backend):
    found = evaluate(particles([[0.3, 0.4, 0.5]], [2.2] * 3, 1.0), replace(FINE, pme_order=6), backend)
    assert -2 * found.potential * 2.2 / COULOMB == pytest.approx(2.837297479, rel=2e-5)


def test_a_runs_pressure_includes_the_true_virial_of_a_net_charge(backend):
    system, expected = ions("brick", net_charge=6.0)
    frame = simulate(system, replace(FINE, draw_velocities=False, thermostat="no"), backend).frame().energies
    virial = frame["Kinetic En."] - 1.5 * frame["Volume"] * frame["Pressure"] / 16.60539067
    assert frame["Potential"] == pytest.approx(expected.energy, rel=1e-4)
    assert virial == pytest.approx(np.trace(expected.virial), rel=4e-4)


def test_the_shift_lowers_each_pair_by_its_energy_at_the_cutoff(backend):
    system, _ = ions("brick")
    plain, shifted = (
        evaluate(system, replace(FINE, ewald_tolerance=1e-3, coulomb_shift=shift), backend) for shift in (False, True)
    )
    products = pair_sum(system, 1.0, lambda r, i, j, excluded: system.charges[i] * system.charges[j] * ~excluded)
    assert plain.potential - shifted.potential == pytest.approx(COULOMB * 1e-3 * products.energy, abs=2e-3)
    np.testing.assert_array_equal(plain.forces, shifted.forces)


@pytest.mark.parametrize(("inside", "outside", "k"), [(1, 0, 1 / 2), (1, 78, 77 / 157), (15, 60, 1 / 3), (2, 2, 0)])
def test_reaction_field_matches_its_closed_form(backend, inside, outside, k):
    system, _ = ions("skewed")
    charges = system.charges * np.sqrt(COULOMB / inside)
    expected = pair_sum(
        system, 1.0, lambda r, i, j, excluded: charges[i] * charges[j] * (~excluded / r + k * r**2 - 1 - k)
    )
    found = evaluate(system, replace(PLAIN, epsilon_r=inside, epsilon_rf=outside, coulomb_shift=True), backend)
    assert found.potential == pytest.approx(expected.energy - (1 + k) / 2 * charges @ charges, rel=5e-6)
    assert relative_error(found.forces, expected.forces) < 5e-6
    assert relative_error(found.virial, expected.virial) < 5e-6


def test_a_cutoff_may_be_a_numpy_array_of_no_dimensions():
    system, settings = case("spce_pme")
    given = replace(settings, coulomb_cutoff=np.array(settings.coulomb_cutoff))
    assert evaluate(system, given, "cpu").energies == evaluate(system, settings, "cpu").energies
