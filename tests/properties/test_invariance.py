"""Forces do not depend on where a system lies, on its atoms' periodic images or on the order of its molecules."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import mdlite
from tests.core.systems import ROOT, evaluate, relative_error

MOLECULES = [("AMD", 8)] * 2 + [("SOL", 3)] * 8 + [("NA", 1), ("CL", 1)]
GRID = (24, 25, 28)


def load(folder):
    system, settings = mdlite.load(folder / "conf.gro", top=folder / "topol.top", mdp=folder / "grompp.mdp")
    return system, replace(settings, pme_grid=GRID)


def shuffle_molecules(folder, random):
    """Rewrites the files, and returns the old index of each atom."""
    order = random.permutation(len(MOLECULES))
    members = np.split(np.arange(42), np.cumsum([size for _, size in MOLECULES])[:-1])
    atoms = np.concatenate([members[molecule] for molecule in order])
    title, count, *lines = (folder / "conf.gro").read_text().splitlines()
    (folder / "conf.gro").write_text("\n".join([title, count, *(lines[atom] for atom in atoms), lines[-1]]))
    head, directive, _ = (folder / "topol.top").read_text().partition("[ molecules ]")
    (folder / "topol.top").write_text("\n".join([head, directive, *(f"{MOLECULES[one][0]} 1" for one in order)]))
    return atoms


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("change", ["translation", "lattice shifts", "another cell", "molecule order"])
@pytest.mark.parametrize("coulomb", ["reaction-field", "pme"])
def test_molecules_in_a_triclinic_box(tmp_path, backend, coulomb, change, seed):
    folder, random = (
        shutil.copytree(ROOT / "tests/data/files/gro_triclinic", tmp_path / "a"),
        np.random.default_rng(seed),
    )
    system, settings = load(folder)
    settings, atoms = replace(settings, coulomb=coulomb), np.arange(42)
    if change == "translation":  # a mesh is symmetric only under its own spacings
        turns = random.integers(-999, 999, 3) / GRID if coulomb == "pme" else random.uniform(-40, 40, 3)
        other = replace(system, positions=system.positions + turns @ system.box)
    elif change == "lattice shifts":
        other = replace(system, positions=system.positions + random.integers(-300, 300, (42, 3)) @ system.box)
    elif change == "another cell":
        other = replace(system, box=(np.eye(3) + np.tril(random.integers(-4, 5, (3, 3)), -1)) @ system.box)
    else:
        atoms = shuffle_molecules(folder, random)
        other = load(folder)[0]
    before, after = evaluate(system, settings, backend), evaluate(other, settings, backend)
    assert after.energies == pytest.approx(before.energies, abs=0.005)
    assert relative_error(after.forces, before.forces[atoms]) < 1e-5
    assert relative_error(after.virial, before.virial) < 2e-5
