import shutil
import subprocess
import tracemalloc

import numpy as np
import pytest

from mdlite.errors import InputError
from mdlite.io.default_groups import default_groups
from mdlite.io.ndx import read_ndx

TWO_BATHS = "tcoupl = v-rescale\ntau-t = 1 1\nref-t = 300 300\ntc-grps = "


def test_default_groups_of_a_protein(stored):
    system, _ = stored("cases/villin_amber_posres").load()
    groups = default_groups(system.residue_names, system.atom_names)
    sizes = {"Protein": 582, "Protein-H": 289, "C-alpha": 35, "Backbone": 105, "MainChain": 141, "non-Protein": 6097}
    assert {name: len(groups[name]) for name in sizes} == sizes
    assert system.groups.keys() == {"Protein", "Non-Protein", "System"}


def test_groups_are_keyed_as_the_settings_spell_them(amides):
    amides.append("grompp.mdp", TWO_BATHS + "amd WATER_AND_IONS")
    system, settings = amides.load()
    assert system.groups["amd"].tolist() == list(range(16))
    assert system.groups["WATER_AND_IONS"].tolist() == list(range(16, 42))
    assert not settings.dynamics_refusals


def test_an_index_comes_before_the_defaults(amides):
    amides.append("index.ndx", "[ Water ] 3\n\t1 ; comment\n2\n[water]\n9\n[ Empty ]")
    amides.append("grompp.mdp", "compressed-x-grps = water")
    assert amides.load(index=amides.folder / "index.ndx")[0].groups["water"].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("names", "message"),
    [("AMD Water", "atom 41 (NA) is in 0"), ("AMD System", "atom 1 (AMD) is in 2"), ("AMD Watr", "mean 'Water'")],
)
def test_faulty_baths_refuse_dynamics(amides, names, message):
    amides.append("grompp.mdp", TWO_BATHS + names)
    assert message in amides.load()[1].dynamics_refusals[0]


@pytest.mark.parametrize(
    ("text", "message"), [("[ A ]\n43", "line 2: .* from 1 to 42"), ("1 2", "before any group"), ("", "no group")]
)
def test_faulty_index(amides, text, message):
    amides.append("index.ndx", text)
    with pytest.raises(InputError, match=message):
        amides.load(index=amides.folder / "index.ndx")


@pytest.mark.skipif(not shutil.which("gmx"), reason="needs GROMACS")
@pytest.mark.parametrize("residues", ["ALA SOL NA ION LIG lig DA", "ION HOH CL Water nala"])
def test_each_name_finds_the_group_that_gromacs_finds(tmp_path, residues):
    names = "N", "1HB", "CA", "CB", "2H", "MN1", "OXT"
    atoms = [(number, residue, name) for number, residue in enumerate(residues.split()) for name in names]
    rows = [f"{number:5}{residue:5}{name:>5}    1   0.000   0.000   0.000" for number, residue, name in atoms]
    (tmp_path / "conf.gro").write_text("\n".join(["", str(len(rows)), *rows, "1 1 1\n"]))
    subprocess.run(["gmx", "make_ndx", "-f", "conf.gro"], input=b"q\n", cwd=tmp_path, capture_output=True, check=True)
    groups = default_groups(*np.array(atoms).T[1:])
    ours = {name.lower(): members.tolist() for name, members in reversed(groups.items())}
    theirs = {name.lower(): members.tolist() for name, members in read_ndx(tmp_path / "index.ndx", len(atoms)).items()}
    assert {name: ours.get(name) for name in theirs} == theirs


def test_a_name_is_the_first_word_of_its_header(amides):
    amides.append("index.ndx", "[ Solute and ions ]\n2 1")
    amides.append("grompp.mdp", "compressed-x-grps = solute")
    assert amides.load(index=amides.folder / "index.ndx")[0].groups["solute"].tolist() == [0, 1]


def test_a_group_costs_only_its_own_atoms(tmp_path):
    (tmp_path / "index.ndx").write_text("[ last ]\n50000000\n")
    tracemalloc.start()
    groups = read_ndx(tmp_path / "index.ndx", 50_000_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert groups["last"].tolist() == [49_999_999] and peak < 10**6
