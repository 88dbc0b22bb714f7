"""The chain rule holds for a term of zeta that depends on both bonds' lengths, as Tersoff's does not."""

import itertools
from dataclasses import replace

import ase.build
import numpy as np
import pytest

import mdlite
from mdlite import nano
from mdlite.formula import exp, maximum
from mdlite.physics import many_body
from mdlite.system import ManyBody

from .reference import from_ase, relative_rms

EPSILON, SIGMA, REACH = 209.2, 0.20951, 1.8 * 0.20951  # silicon; Phys. Rev. B 31, 5262 (1985)


class StillingerWeber:
    name, reach = "Stillinger-Weber", REACH

    def __init__(self, given):
        self.types = np.zeros(len(given.elements))

    def cutoff(self, type_i, type_j):
        return REACH

    def cutoff_function(self, type_i, type_j, r):
        return exp(-1.2 * SIGMA / maximum(REACH - r, 4e-3))

    def zeta_term(self, ij, ik, cos_theta):
        return 21 * ij.f * ik.f * (cos_theta + 1 / 3) ** 2

    def bond_energy(self, ij, zeta):
        pair = 7.049556277 * (0.6022245584 * (SIGMA / ij.r) ** 4 - 1) * exp(-SIGMA / maximum(REACH - ij.r, 4e-3))
        return EPSILON / 2 * (pair + zeta)


def energy(positions):
    total = 0.0
    for centre in positions:
        bonds = [(r_ij, r) for r_ij in positions - centre if 0 < (r := np.linalg.norm(r_ij)) < REACH]
        for _, r in bonds:
            total += 7.049556277 / 2 * (0.6022245584 * (SIGMA / r) ** 4 - 1) * np.exp(SIGMA / (r - REACH))
        for (a, r), (b, s) in itertools.combinations(bonds, 2):
            total += 21 * np.exp(1.2 * SIGMA * (1 / (r - REACH) + 1 / (s - REACH))) * (a @ b / r / s + 1 / 3) ** 2
    return EPSILON * total


@pytest.mark.slow
def test_stillinger_and_webers_potential_is_one_class(monkeypatch, backend):
    monkeypatch.setitem(many_body.POTENTIALS, StillingerWeber.name, StillingerWeber)
    atoms = ase.build.bulk("Si", cubic=True).repeat((2, 1, 1))
    atoms.rattle(0.2, seed=1)
    atoms.pbc = False
    system, settings = nano.parameterize(from_ase(atoms), "tersoff")
    system = replace(system, many_body=ManyBody(StillingerWeber.name, system.tersoff))
    result, at = mdlite.evaluate(system, settings, backend=backend, threads=1), system.positions
    steps = 1e-6 * np.eye(at.size).reshape(-1, *at.shape)
    forces = np.reshape([(energy(at - step) - energy(at + step)) / 2e-6 for step in steps], at.shape)
    assert result.energies[StillingerWeber.name] == pytest.approx(energy(at), rel=1e-5)
    assert relative_rms(result.forces, forces) < 1e-4
