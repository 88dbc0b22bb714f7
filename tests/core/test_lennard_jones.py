from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import quad

from .reference import pair_sum, pairs_within
from .systems import PLAIN, evaluate, jittered_lattice, particles, relative_error

BOX = np.array([[2.4, 0, 0], [0.5, 2.3, 0], [-0.6, 0.4, 2.2]])
SWITCH = 0.6  # nm
# Each modifier meets another mixing rule, since each combination is a kernel of its own.
FORMS = [
    ("potential-shift", "geometric", 1.0),
    ("none", "arithmetic", 1.0),
    ("force-switch", "listed", 1.0),
    ("potential-switch", "arithmetic", 0.85),
    ("potential-shift", "listed", 0.85),
]


def mixture(rule):
    """Three types with Lennard-Jones interactions and one without; some neighbours are excluded."""
    random = np.random.default_rng(0)
    sigma, epsilon = np.array([0.34, 0.25, 0.30, 0.2]), np.array([1.0, 0.2, 0.6, 0.0])
    sigma = np.sqrt(np.outer(sigma, sigma)) if rule == "geometric" else np.add.outer(sigma, sigma) / 2
    epsilon = np.sqrt(np.outer(epsilon, epsilon))
    if rule == "listed":
        epsilon[0, 1] = epsilon[1, 0] = 1.7
        epsilon[2, 3] = epsilon[3, 2] = 0.4
    positions, types = jittered_lattice(random, 6, BOX), random.integers(0, 4, 216, np.int32)
    exclusions = np.stack(pairs_within(positions, BOX, 0.33)[:2], axis=1).astype(np.int32)
    tables = {"c6": 4 * epsilon * sigma**6, "c12": 4 * epsilon * sigma**12}
    return particles(positions, BOX, atom_types=types, exclusions=exclusions, **tables)


def modified(r, power, modifier, cutoff):
    """1/r^power within the cut-off, from the conditions that define each modifier."""
    past, width = np.maximum(r - SWITCH, 0), cutoff - SWITCH
    if modifier == "potential-switch":
        return r**-power * (1 - 10 * (past / width) ** 3 + 15 * (past / width) ** 4 - 6 * (past / width) ** 5)
    if modifier == "force-switch":  # a s^3 + b s^4 cancels the slope and the curvature at the cut-off
        derivatives = [power * cutoff ** -(power + 1), -power * (power + 1) * cutoff ** -(power + 2)]
        a, b = np.linalg.solve([[3 * width**2, 4 * width**3], [6 * width, 12 * width**2]], derivatives)
        return r**-power - cutoff**-power + a * (past**3 - width**3) + b * (past**4 - width**4)
    return r**-power - (modifier == "potential-shift") * cutoff**-power


def settings_for(modifier, cutoff, correction="no"):
    return replace(PLAIN, vdw_modifier=modifier, vdw_switch=SWITCH, vdw_cutoff=cutoff, dispersion_correction=correction)


@pytest.mark.parametrize(("modifier", "rule", "cutoff"), FORMS)
def test_modifiers_and_mixing_rules_match_their_closed_forms(backend, modifier, rule, cutoff):
    system = mixture(rule)

    def potential(r, i, j, excluded):
        types = system.atom_types[i], system.atom_types[j]
        repulsion, dispersion = (modified(r, power, modifier, cutoff) for power in (12, 6))
        return ~excluded * (system.c12[types] * repulsion - system.c6[types] * dispersion)

    found, expected = evaluate(system, settings_for(modifier, cutoff), backend), pair_sum(system, cutoff, potential)
    assert found.energies["LJ (SR)"] == pytest.approx(expected.energy, rel=5e-6)
    assert relative_error(found.forces, expected.forces) < 1e-5
    assert relative_error(found.virial, expected.virial) < 2e-5


@pytest.mark.parametrize(("modifier", "rule", "cutoff"), FORMS)
def test_dispersion_correction_matches_quadrature(backend, modifier, rule, cutoff):
    system = mixture(rule)
    counted = np.triu(np.ones((216, 216), bool), 1)
    counted[tuple(system.exclusions.T)] = False
    mean_c6, density = system.c6[np.ix_(system.atom_types, system.atom_types)][counted].mean(), 216 / np.linalg.det(BOX)

    def missing(r):
        return r**-6 - modified(r, 6, modifier, cutoff)

    def integral(inside, outside):
        pieces = (inside, 0.3, SWITCH), (inside, SWITCH, cutoff), (outside, cutoff, np.inf)
        return sum(quad(lambda r, f=f: 4 * np.pi * r**2 * f(r), *ends, epsabs=1e-6)[0] for f, *ends in pieces)

    core = missing(0.3)  # constant at short range
    energy = -108 * mean_c6 * (density * (integral(missing, lambda r: r**-6) + 4 * np.pi / 3 * 0.3**3 * core) - core)
    by_slope = integral(lambda r: r * (missing(r + 1e-5) - missing(r - 1e-5)) / 2e-5, lambda r: -6 * r**-6)
    without, energy_only, both = (
        evaluate(system, settings_for(modifier, cutoff, correction), backend)
        for correction in ("no", "energy", "energy-and-pressure")
    )
    assert "Disper. corr." not in without.energies
    assert energy_only.energies["Disper. corr."] == both.energies["Disper. corr."] == pytest.approx(energy, rel=1e-7)
    np.testing.assert_array_equal(energy_only.virial, without.virial)
    np.testing.assert_allclose(both.virial - without.virial, -np.eye(3) * 18 * mean_c6 * density * by_slope, 1e-6)
