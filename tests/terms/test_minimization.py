import csv
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import mdlite
from mdlite.engine.constraints.projection import ConstraintSurface
from mdlite.physics.virtual_sites import with_sites_placed
from mdlite.system import Interactions

PEPTIDE = Path(__file__).parents[2] / "inputs/peptide"


def minimize(system, settings, backend, reporter=None, **changes):
    return mdlite.minimize(system, replace(settings, **changes), backend=backend, threads=1, reporter=reporter)


def lengths(system, settings, pairs):
    surface = ConstraintSurface(system, settings)
    surface.pairs = pairs
    return np.linalg.norm(surface.bonds(system.positions), axis=1)


@pytest.mark.parametrize("integrator", ["steep", "l-bfgs"])
def test_a_pair_of_argon_atoms_finds_the_bottom_of_its_well(case, integrator, backend):
    system, settings = case("argon_dispcorr")
    per_atom = "masses", "charges", "atom_types", "atom_names", "residue_names", "residue_numbers"
    system = replace(system, **{name: getattr(system, name)[:2] for name in per_atom})
    system = replace(system, positions=np.array([[1, 1, 1], [1.001, 1, 1]]))
    result = minimize(system, settings, backend, integrator=integrator, force_tolerance=1e-3)
    assert result.converged
    assert np.linalg.norm(np.subtract(*result.system.positions)) == pytest.approx(2 ** (1 / 6) * 0.3405, abs=1e-5)


def test_the_result_is_a_minimum_of_the_exact_energy(case, backend):
    system, settings = case("diamondoid_vacuum")
    positions = system.positions.copy()
    first, last = system.terms["pair"].atoms[-1]
    positions[last] = positions[first] + [0.001, 0, 0]
    result = minimize(replace(system, positions=positions), settings, backend, force_tolerance=5)
    exact = mdlite.evaluate(result.system, settings, backend=backend, threads=1)
    assert result.converged
    assert result.largest_force == pytest.approx(np.linalg.norm(exact.forces, axis=1).max())
    assert result.largest_force < 5
    assert result.energies == pytest.approx(exact.energies)


@pytest.mark.parametrize("integrator", ["steep", "l-bfgs"])
def test_clashing_waters_part_and_stay_rigid(case, integrator, backend):
    system, settings = case("tip4p_pme")
    positions = system.positions.copy()
    positions[4:8] += positions[0] - positions[4] + [0.001, 0, 0]  # oxygen on oxygen
    positions[8:12] += positions[15] - positions[9] + [0, 0.001, 0]  # hydrogen on the opposite charge
    system = replace(system, positions=positions)
    result = minimize(system, settings, backend, integrator=integrator, force_tolerance=1000, steps=200)
    assert result.converged
    assert lengths(result.system, settings, np.array([[0, 4], [8, 12]])).min() > 0.24
    for columns, wanted in ([0, 1], 0.09572), ([0, 2], 0.09572), ([1, 2], 0.15139):
        assert lengths(result.system, settings, system.settles.atoms[:, columns]) == pytest.approx(wanted, abs=1e-8)
    assert result.system.positions == pytest.approx(with_sites_placed(system, result.system.positions))


def test_a_constrained_ring_and_frozen_atoms(chains, backend):
    system, settings = chains
    ring = Interactions(np.array([[0, 1], [1, 2], [2, 0], [18, 19]]), np.array([[0.15], [0.16], [0.24], [0.14]]))
    system = replace(system, constraints=ring, groups={"Held": np.array([18, 40]), "Flat": np.arange(54, 62)})
    angles = system.terms["harmonic_angle"]  # one is straight at rest, where the dihedrals around it are singular
    bent = Interactions(angles.atoms, np.tile([1.9, 300.0], (len(angles), 1)))
    system = replace(system, terms=system.terms | {"harmonic_angle": bent})
    frozen = ("Held", (True, True, True)), ("Flat", (False, False, True))
    result = minimize(system, settings, backend, frozen=frozen, force_tolerance=20, steps=2000)
    moves = result.system.positions - system.positions
    assert result.converged
    assert not moves[[18, 40]].any()
    assert not moves[54:62, 2].any()
    assert moves[54:62, :2].all()
    assert lengths(result.system, settings, ring.atoms) == pytest.approx(ring.parameters.ravel(), abs=1e-8)


def test_impossible_constraints_are_refused(chains, backend):
    system, settings = chains
    ring = Interactions(np.array([[0, 1], [1, 2], [2, 0]]), np.array([[0.1], [0.1], [0.3]]))
    with pytest.raises(mdlite.InputError, match="constraints cannot all be met"):
        minimize(replace(system, constraints=ring), settings, backend)


def test_each_way_of_falling_short_is_reported(case, backend):
    system, settings = case("diamondoid_vacuum")
    for options, steps, words in [
        ({"steps": 3}, 3, "nsteps is used up"),
        ({"reporter": lambda step, row: True}, 0, "stopped on request"),
        ({"force_tolerance": 0, "steps": -1}, None, "single precision"),
    ]:
        result = minimize(system, settings, backend, **options)
        assert not result.converged
        assert steps in (None, result.steps)
        assert str(result).startswith("Not converged")
        assert words in str(result)


def test_the_command_minimises_the_peptide(tmp_path, backend):
    (tmp_path / "em.log").write_text("earlier")
    inputs = [PEPTIDE / "conf.gro", "--top", PEPTIDE / "topol.top", "--mdp", PEPTIDE / "em.mdp"]
    options = ["--output", tmp_path / "em", "--backend", backend, "--threads", "1", "--json"]
    done = subprocess.run([sys.executable, "-m", "mdlite", "minimize", *inputs, *options], capture_output=True)
    assert done.returncode == 0, done.stderr
    result, rows = json.loads(done.stdout), list(csv.DictReader((tmp_path / "em.csv").read_text().splitlines()))
    assert result["converged"]
    assert float(rows[0]["Potential"]) > float(rows[-1]["Potential"]) == pytest.approx(result["potential"])
    assert "Converged to emtol = 500" in (tmp_path / "em.log").read_text()
    assert (tmp_path / "#em.log.1#").read_text() == "earlier"
    for stage in "nvt", "npt", "md":
        _, settings = mdlite.load(tmp_path / "em.gro", top=PEPTIDE / "topol.top", mdp=PEPTIDE / f"{stage}.mdp")
        assert not settings.dynamics_refusals
