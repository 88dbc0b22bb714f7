"""UFF against RDKit."""

import functools
import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem import AllChem

import mdlite
from mdlite import nano
from mdlite.validation.references import relative_error

SMILES = Path(__file__).with_name("molecules.smi").read_text().split()
# Without charges or orders, these have another reading that is just as good.
AMBIGUOUS = ("[N+](=O)", "[O-][N+]", "[cH-]", "[cH+]", "[CH+]", "C1=CC=C1")
COLLAPSED = "C1CC1C1=CC1"  # RDKit's rule for small rings folds it until further atoms touch


@functools.cache
def molecule(smiles):
    """Near a minimum, with every coordinate disturbed."""
    result = Chem.AddHs(Chem.MolFromSmiles(smiles))
    assert AllChem.EmbedMolecule(result, randomSeed=1, useBasicKnowledge=False, useExpTorsionAnglePrefs=False) == 0
    AllChem.UFFOptimizeMolecule(result, maxIters=200)
    positions = result.GetConformer().GetPositions()
    for number, fragment in enumerate(Chem.GetMolFrags(result)):
        positions[list(fragment)] += [0, 0, 5.5 * number] - positions[list(fragment)].mean(axis=0)
    result.GetConformer().SetPositions((positions + np.random.default_rng(0).normal(0, 0.03, positions.shape)).round(4))
    return result


def reference(molecule):
    field = AllChem.UFFGetMoleculeForceField(molecule, ignoreInterfragInteractions=False)
    return 4.184 * field.CalcEnergy(), -41.84 * np.reshape(field.CalcGrad(), (-1, 3))


def written(molecule, path, **options):
    path.write_text(Chem.MolToXYZBlock(molecule) if path.suffix == ".xyz" else Chem.MolToMolBlock(molecule, **options))
    return nano.read(path)


def assert_forces_match(structures, molecules, backend):
    """All in one system, beyond each other's reach."""
    places = 4.0 * np.array(list(itertools.product(range(6), repeat=3)))
    together = functools.reduce(lambda a, b: a + b, map(nano.Structure.moved, structures, places - places.mean(axis=0)))
    result = mdlite.evaluate(*nano.parameterize(together, "uff"), backend=backend, threads=1)
    errors = {
        Chem.MolToSmiles(one): relative_error(result.forces[together.select(part=part)], reference(one)[1])
        for part, one in enumerate(molecules)
    }
    assert {name: error for name, error in errors.items() if not error < 1e-3} == {}
    assert result.potential == pytest.approx(sum(reference(one)[0] for one in molecules), rel=1e-4)


@pytest.mark.parametrize("options", [{"kekulize": True}, {"kekulize": False, "forceV3000": True}], ids=str)
def test_forces_from_mol_files(tmp_path, backend, options):
    molecules = [molecule(smiles) for smiles in SMILES]
    assert_forces_match([written(one, tmp_path / "a.mol", **options) for one in molecules], molecules, backend)


def test_forces_from_coordinates_alone(tmp_path):
    molecules = [molecule(smiles) for smiles in SMILES if not any(piece in smiles for piece in (*AMBIGUOUS, COLLAPSED))]
    assert_forces_match([written(one, tmp_path / "a.xyz") for one in molecules], molecules, "cpu")


def test_forces_of_built_parts_and_crowded_phosphorus(tmp_path):
    bipyramid = [[0, 0, 0], [1.6, 0, 0], [0, 0, 1.6], [-0.8, 1.4, 0], [-0.8, -1.4, 0], [0, 0, -1.6]]
    octahedron = [[0, 0, 0], *(1.6 * np.eye(3)), *(-1.6 * np.eye(3))]
    parts = [
        nano.Structure(["P"] + ["F"] * (len(shape) - 1), np.divide(shape, 10)) for shape in (bipyramid, octahedron)
    ]
    parts[1] = replace(parts[1], formal_charges=[-1] + [0] * 6)
    parts += [nano.nanotube(6, 3, 1), nano.nanotube(8, 0, 1), nano.graphene(1), nano.diamond(1), nano.silicon(1.1)]
    structures, molecules, random = [], [], np.random.default_rng(1)
    for part in parts:
        structures.append(replace(part, positions=part.positions + random.normal(0, 0.004, (len(part), 3))))
        nano.write(tmp_path / "part.mol", structures[-1])
        molecules.append(Chem.MolFromMolFile(str(tmp_path / "part.mol"), removeHs=False))
    assert_forces_match(structures, molecules, "cpu")


def test_periodic_graphene_is_aromatic_throughout():
    system, settings = nano.parameterize(nano.graphene(1.5, periodic="xy"), "uff")
    rest = 2 * 0.0729 * (1 - 0.1332 * np.log(1.5))
    assert system.terms["harmonic_bond"].parameters[:, 0] == pytest.approx(np.full(len(system) * 3 // 2, rest))
    assert settings.vdw_cutoff < system.box.diagonal().min() / 2
    assert np.abs(mdlite.evaluate(system, settings, backend="cpu", threads=1).forces).max() < 1


def test_a_turned_cell_keeps_its_energy():
    tube = nano.nanotube(5, 5, 2.3, periodic=True)
    upright, *others = (
        mdlite.evaluate(*nano.parameterize(one, "uff"), backend="cpu", threads=1).potential
        for one in (tube, tube.turned("x", 90), tube.turned((1, 2, 3), 40))
    )
    assert others == pytest.approx([upright] * 2, rel=1e-5)


def test_nitro_with_five_bonds_is_read_as_rdkit_does():
    nitro = molecule("C[N+](=O)[O-]")
    elements, positions = [atom.GetSymbol() for atom in nitro.GetAtoms()], nitro.GetConformer().GetPositions() / 10
    bonds = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in nitro.GetBonds()]
    system, _ = nano.parameterize(nano.Structure(elements, positions, bonds, [1, 2, 2, 1, 1, 1]), "uff")
    expected = [AllChem.GetUFFBondStretchParams(nitro, 1, oxygen)[1] / 10 for oxygen in (3, 2)]
    assert system.terms["harmonic_bond"].parameters[1:3, 0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("elements", "message"), [(["F", "Fe", *"FFFFF"], r"atom 2 \(Fe\)"), ([*"FSFFFFF"], r"atom 2 \(S\).*valence of 6")]
)
def test_an_atom_without_a_type_is_named(elements, message):
    positions = 0.156 * np.array([[1, 0, 0], [0, 0, 0], [0, 1, 0], [0, 0, 1], *-np.eye(3)])
    with pytest.raises(mdlite.InputError, match=message):
        nano.parameterize(nano.Structure(elements, positions), "uff")
