"""What is written is read back, for random contents."""

from dataclasses import replace

import numpy as np
import pytest

import mdlite
from mdlite import nano
from mdlite.io import gro
from mdlite.io.fixed_width import read_decimals
from tests.core.systems import particles
from tests.nano.test_files import assert_same


def random_box(random):
    return (np.eye(3) + random.integers(2) * np.tril(random.uniform(-0.5, 0.5, (3, 3)), -1)) * random.uniform(2, 40, 3)


def random_names(random, count):
    return np.array(["".join(random.choice(list("AZaz019+-.'*_"), random.integers(1, 6))) for _ in range(count)])


def random_structure(random, periodic):
    count = random.integers(1, 150)
    pairs = np.unique(np.sort(random.integers(count, size=(count, 2)), axis=1), axis=0)
    bonds = pairs[pairs[:, 0] < pairs[:, 1]]
    return nano.Structure(
        random.choice(["H", "C", "Si", "Cl", "Ca", "Hg", "Na"], count),
        random.uniform(-1, 1, (count, 3)) * random.choice([3, 90]),
        bonds,
        random.choice([1, 2, 3], len(bonds)),
        random_box(random) * periodic,
        random.integers(3, size=count),
        random.integers(-2, 3, count),
    )


@pytest.mark.parametrize("seed", range(30))
def test_gro(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(gro, "LINES_AT_ONCE", 7)
    random = np.random.default_rng(seed)
    count = random.integers(1, 40)
    positions, velocities = random.normal(size=(2, count, 3)) * 10.0 ** random.integers(-2, 6, (2, 1, 1))
    system = particles(
        positions,
        random_box(random) * random.choice([0, 1, 40]),
        velocities=velocities if seed % 2 else None,
        atom_names=random_names(random, count),
        residue_names=random_names(random, count),
        residue_numbers=random.integers(-999, 100_000, count),
        title=["", "12", "Å; t= 1.0"][seed % 3],
    )
    gro.write_gro(tmp_path / "a.gro", system)
    read = gro.read_gro(tmp_path / "a.gro")
    assert read.positions == pytest.approx(positions, abs=5e-4)
    assert read.velocities == (pytest.approx(velocities, abs=5e-5) if seed % 2 else None)
    assert read.box == pytest.approx(system.box, abs=5e-6)
    for name in "title", "atom_names", "residue_names", "residue_numbers":
        assert np.array_equal(getattr(read, name), getattr(system, name))


def test_columns_are_read_as_python_reads_them():
    random = np.random.default_rng(0)
    written = [f"{value:8.3f}" for value in random.uniform(-999, 9999, 500) * 10.0 ** random.integers(-4, 1, 500)]
    scrambled = ["".join(row) for row in random.choice(list("   -.0159e"), (20_000, 8))]
    cells = np.array(written + scrambled, "S8")
    values, valid = read_decimals(cells.view(np.uint8).reshape(-1, 8), point=4)
    assert valid[:500].all() and valid[500:].any()
    assert values[valid].tolist() == [float(cell) for cell in cells[valid]]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(
    ("suffix", "tolerance", "kept"),
    [
        ("xyz", 1e-12, ["parts"]),
        ("pdb", 5.1e-5, ["formal_charges"]),
        ("sdf", 1e-11, ["formal_charges", "bonds", "orders"]),
        ("mol", 1e-11, ["formal_charges", "bonds", "orders"]),
    ],
)
def test_structures(tmp_path, suffix, tolerance, kept, seed):
    structure = random_structure(np.random.default_rng(seed), periodic=seed % 2 and "bonds" not in kept)
    if "bonds" in kept and not len(structure.bonds):
        structure = structure + nano.Structure(["H", "H"], [[0, 0, 0], [0, 0, 0.07]], orders=1)
    nano.write(tmp_path / f"a.{suffix}", structure)
    read = nano.read(tmp_path / f"a.{suffix}")
    assert read.positions == pytest.approx(structure.positions, abs=tolerance)
    assert read.cell == pytest.approx(structure.cell, abs=100 * tolerance)  # a .pdb file rounds angles to 0.01 degrees
    for name in "elements", *kept:
        assert np.array_equal(getattr(read, name), getattr(structure, name))
    if suffix == "pdb":
        assert set(map(tuple, structure.bonds.tolist())) <= set(map(tuple, read.bonds.tolist()))


@pytest.mark.parametrize("seed", range(5))
def test_saved_systems(tmp_path, seed):
    random = np.random.default_rng(seed)
    system = particles(random.normal(size=(9, 3)), random_box(random), random.normal(size=9), title='"\\é')
    system = replace(system, atom_names=random_names(random, 9), groups={"a b": random.permutation(9)})
    settings = mdlite.Settings(time_step=random.uniform(), seed=int(random.integers(2**63)), epsilon_r=np.inf)
    nano.save(tmp_path / "a.mdlite", system, settings)
    assert_same(mdlite.load(tmp_path / "a.mdlite"), (system, settings))
