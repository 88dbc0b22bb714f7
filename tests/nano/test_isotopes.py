"""Isotopes, with RDKit's masses as the reference."""

import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem import AllChem

import mdlite
from mdlite import nano


@pytest.fixture
def labelled():
    molecule = Chem.AddHs(Chem.MolFromSmiles("[2H][13C]([3H])([37Cl])[14CH2][18OH]"))
    AllChem.EmbedMolecule(molecule, randomSeed=1)
    return molecule, pytest.approx([atom.GetMass() for atom in molecule.GetAtoms()], abs=1e-4)


@pytest.mark.parametrize("v3000", [False, True])
def test_isotopes_are_read_and_kept(tmp_path, labelled, v3000):
    Chem.MolToMolFile(labelled[0], str(tmp_path / "given.sdf"), forceV3000=v3000)
    system, settings = mdlite.load(tmp_path / "given.sdf", forcefield="uff")
    assert system.masses.tolist() == labelled[1]
    structure = nano.read(tmp_path / "given.sdf")
    nano.save(tmp_path / "a.mdlite", system, settings)
    nano.write(tmp_path / "a.xyz", structure)
    nano.write(tmp_path / "a.mol", (structure + structure.moved([1, 0, 0]))[: len(structure)])
    for path in tmp_path.glob("a.*"):
        assert nano.read(path).masses.tolist() == labelled[1]
        assert np.array_equal(nano.read(path).elements, structure.elements)
    assert [
        atom.GetMass() for atom in Chem.MolFromMolFile(str(tmp_path / "a.mol"), removeHs=False).GetAtoms()
    ] == labelled[1]
    with pytest.warns(mdlite.InputWarning, match="no isotopes"):
        nano.write(tmp_path / "b.pdb", structure)


def test_the_older_spellings(tmp_path):
    atoms = "    0.0000    0.0000    0.0000 O   2  0\n    0.9700    0.0000    0.0000 D   0  0\n"
    (tmp_path / "a.mol").write_text(f"\n\n\n  2  1  0  0  0  0  0  0  0  0999 V2000\n{atoms}  1  2  1\nM  END\n")
    assert nano.read(tmp_path / "a.mol").masses.tolist() == pytest.approx([17.999, 2.014], abs=1e-3)
