"""`mdlite prepare`, on pieces of villin that are given the flaws of downloaded files."""

import gzip
import io
import logging
import subprocess
import sys
import warnings
from pathlib import Path

import MDAnalysis
import numpy as np
import pytest
from openmm import app
from openmm_models import pdb_lines
from scipy.spatial import KDTree

import mdlite
from mdlite.io.columns import read_columns
from mdlite.mdanalysis import to_universe
from mdlite.openmm import preparation, prepare
from mdlite.openmm.preparation.report import Report
from mdlite.openmm.preparation.stereochemistry import check_stereochemistry

SEQUENCE = "SEQRES   1 A   11  MET LEU SER ASP GLU ASP PHE LYS ALA VAL PHE"


def hetero(serial, name, residue, number, place, element):
    x, y, z = place
    return f"HETATM{serial:5d} {name:4} {residue:>3} A{number:4d}    {x:8.3f}{y:8.3f}{z:8.3f}  1.00  0.00{element:>12}"


def place_of(line):
    return np.array(line[30:54].split(), float)


def without(lines, *numbers):
    return [line for line in lines if int(line[22:26]) not in numbers]


class Repaired(BaseException):
    pass


@pytest.fixture
def repair(tmp_path, monkeypatch, caplog):
    """Prepare up to the solvation. Returns the residues' atoms by name, the model, and what was printed."""

    def stop(model, field, *_):
        field.add_sites(model)
        field.create_system(model.topology, periodic=False)
        raise Repaired(model)

    def run(content, name="a.pdb", **options):
        text = "\n".join(content) + "\n" if isinstance(content, list) else content
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        caplog.clear()
        with caplog.at_level(logging.INFO, "mdlite"), pytest.raises(Repaired) as stopped:
            prepare(tmp_path / name, **{"forcefield": "amber14", "seed": 1} | options)
        model = stopped.value.args[0]
        residues = {f"{each.name}{each.id}": {atom.name for atom in each.atoms()} for each in model.topology.residues()}
        return residues, model, caplog.text

    monkeypatch.setattr(preparation.solvent, "solvate", stop)
    monkeypatch.setattr("pdbfixer.pdbfixer.urlopen", lambda *_: pytest.fail("PDBFixer asked the network"))
    return run


def positions_of(model):
    return np.array(model.positions._value)


def test_the_first_model_and_location_are_used_and_named(repair):
    lines = pdb_lines(1, 3)
    index = next(index for index, line in enumerate(lines) if line[12:16] == " OG ")
    first, moved = lines[index], lines[index][:30] + "  99.000" + lines[index][38:]
    lines[index : index + 1] = first[:16] + "A" + first[17:], moved[:16] + "B" + moved[17:]
    _, model, said = repair(["MODEL        1", *lines, "ENDMDL", "MODEL        2", *lines[:-3], "ENDMDL", "END"])
    assert "the first of 2 is used" in said and "alternate ones is used in A:2" in said and "ASP A:3 (OXT)" in said
    (oxygen,) = (atom.index for atom in model.topology.atoms() if atom.name == "OG")
    assert positions_of(model)[oxygen] == pytest.approx(place_of(first) / 10)


def test_the_same_structure_in_other_forms_gives_the_same_atoms(repair):
    text, cif = "\n".join(pdb_lines(1, 3)) + "\n", io.StringIO()
    structure = app.PDBFile(io.StringIO(text))
    app.PDBxFile.writeFile(structure.topology, structure.positions, cif, keepIds=True)
    expected = positions_of(repair(text)[1])
    forms = {
        "b.ent.gz": gzip.compress(text.encode()),
        "c.cif": cif.getvalue(),
        "d": "\ufeff" + text.replace("\n", "\r\n"),
    }
    for name, content in forms.items():
        assert positions_of(repair(content, name)[1]) == pytest.approx(expected, abs=1e-3)


@pytest.mark.filterwarnings("error::mdlite.InputWarning")
def test_a_loop_is_built_from_natural_amino_acids_whatever_the_numbering(repair):
    lines = without(pdb_lines(1, 9), 4, 5, 6)
    lines = [line[:22] + "   1A" + line[27:] if line[22:26] == "   2" else line for line in lines]
    residues, model, said = repair([SEQUENCE, *lines])
    assert [name[:3] for name in residues][-6:] == ["GLU", "ASP", "PHE", "LYS", "ALA", "VAL"]
    assert "GLU ASP PHE between ASP A:3 and LYS A:7" in said and "1 before LEU A:1, 1 after VAL A:9" in said
    assert model.topology.getNumChains() == 1
    positions = positions_of(model)
    assert max(np.linalg.norm(positions[a.index] - positions[b.index]) for a, b in model.topology.bonds()) < 0.2
    check_stereochemistry(model.topology, positions, Report())
    with pytest.warns(mdlite.InputWarning, match="CA of LEU A:1 is mirrored"):
        check_stereochemistry(model.topology, -positions, Report())


@pytest.mark.parametrize("header, reason", [([], "SEQRES"), ([SEQUENCE], "2 residues are more than --longest-loop")])
def test_a_gap_that_is_not_filled_is_never_bridged(header, reason, repair):
    with pytest.warns(mdlite.InputWarning, match=f"broken between SER A:2 and ASP A:5.*{reason}"):
        residues, model, _ = repair([*header, *without(pdb_lines(), 3, 4)], longest_loop=1)
    assert model.topology.getNumChains() == 2 and "OXT" in residues["SER2"] and "H3" in residues["ASP5"]


def test_ligands_are_named_and_water_and_ions_are_kept(repair):
    others = [
        hetero(101, " C1", "EDO", 101, (0, 0, 0), "C"),
        hetero(102, " O1", "EDO", 101, (1.4, 0, 0), "O"),
        hetero(103, "FE", "FE2", 102, (5, 0, 0), "FE"),
        hetero(104, " O", "HOH", 103, (9, 0, 0), "O"),
    ]
    lines = [*pdb_lines(1, 3), *others, "CONECT  101  102"]
    with pytest.raises(mdlite.InputError, match=r"(?s)no parameters for EDO \(A:101\).*--remove EDO\n"):
        repair(lines)
    residues, _, said = repair(lines, remove="A:101", forcefield="amber19")
    assert "EDO A:101" in said and "1 FE2, 1 HOH" in said and len(residues["HOH103"]) == 4 and "OXT" in residues["ASP3"]


def test_a_ligand_with_its_own_file_is_kept(repair, tmp_path):
    (tmp_path / "co.xml").write_text(
        '<ForceField><Residues><Residue name="CMO"><Atom name="C" type="protein-C" charge="0"/>'
        '<Atom name="O" type="protein-O" charge="0"/><Bond from="0" to="1"/></Residue></Residues></ForceField>'
    )
    ligand = [hetero(101, " C", "CMO", 101, (0, 0, 0), "C"), hetero(102, " O", "CMO", 101, (1.2, 0, 0), "O")]
    residues, _, _ = repair([*pdb_lines(1, 3), *ligand, "CONECT  101  102"], forcefield=f"amber14,{tmp_path}/co.xml")
    assert residues["CMO101"] == {"C", "O"}


def as_cysteine(lines, number):
    """Serine's OG becomes SG."""
    renamed = [line.replace("SER", "CYS") if int(line[22:26]) == number else line for line in lines]
    return [line.replace(" OG ", " SG ")[:76] + " S" if " OG  CYS" in line else line for line in renamed]


def test_disulfides_metals_and_modified_residues(repair):
    lines = as_cysteine(pdb_lines(1, 3), 2)
    sulfur, carbon = (place_of(next(line for line in lines if f" {name}  CYS" in line)) for name in ("SG", "CB"))
    outward = (sulfur - carbon) / np.linalg.norm(sulfur - carbon)
    residues, _, said = repair([*lines, hetero(101, "ZN", "ZN", 101, sulfur + 2.3 * outward, "ZN")])
    assert "HG" not in residues["CYS2"] and "CYS A:2 is CYM (on a metal)" in said

    def image(line):
        return line[:21] + "B" + line[22:30] + "{:8.3f}{:8.3f}{:8.3f}".format(*2 * (sulfur + outward) - place_of(line))

    assert "CYS A:2 with CYS B:2" in repair([*lines, *(image(line) + line[54:] for line in lines)])[2]
    residues, _, said = repair([*lines, *(image(line) + line[54:] for line in lines)], chains="A")
    assert "HG" in residues["CYS2"] and "the chains B" in said

    selenium = [line.replace("MET", "MSE").replace(" SD ", "SE  ") for line in pdb_lines(11, 13)]
    residues, _, said = repair(selenium)
    assert "MSE A:12 by MET" in said and "SD" in residues["MET12"]


def test_the_ph_decides_the_hydrogens_unless_they_are_kept(repair):
    with pytest.warns(mdlite.InputWarning, match="GLU A:4 is protonated as at pH 7"):
        residues, model, said = repair(pdb_lines(1, 4, hydrogens=True), ph=2)
    assert "HD2" in residues["ASP3"] and "ASP A:3 is ASH" in said and "to be placed anew" in said
    residues, _, _ = repair(pdb_lines(1, 5), ph=7)
    assert "HD2" not in residues["ASP3"]
    lines = pdb_lines(1, 4, hydrogens=True)
    _, model, _ = repair(lines, keep_hydrogens=True)
    assert KDTree(positions_of(model)).query([place_of(line) / 10 for line in lines])[0].max() < 1e-6


@pytest.mark.parametrize(
    "options, message",
    [
        ({"forcefield": "amber91"}, "Did you mean 'amber19'"),
        ({"forcefield": "absent.xml"}, "absent.xml cannot be read"),
        ({"forcefield": "amber14/protein.ff14SB.xml"}, "has no water"),
        ({"chains": "Z"}, "no chain 'Z'. The chains are 'A'"),
        ({"remove": "SO4"}, "no residue 'SO4'"),
        ({"ph": 70}, "ph is 70. Use 0 to 14"),
        ({"output": "a.mdlite"}, "a.pdb is an input"),
        ({"output": "ready.gro"}, "must end in .mdlite"),
    ],
)
def test_mistakes_are_refused_before_the_work(options, message, repair, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(mdlite.InputError, match=message):
        repair(pdb_lines(1, 3), **options)
    assert [path.name for path in tmp_path.iterdir()] == ["a.pdb"]


@pytest.mark.parametrize("content", ["", "<html>Not found</html>", "ATOM      1  N   LEU A   1      25.1"])
def test_what_is_no_structure_is_refused(content, repair):
    with pytest.raises(mdlite.InputError, match=r"a\.pdb: .* Give a PDB or mmCIF file"):
        repair(content)


def command(*words):
    done = subprocess.run([sys.executable, "-m", "mdlite", *words, "--threads", "1"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.slow
def test_from_a_pdb_file_to_a_trajectory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(mdlite.__file__).parents[1]))
    Path("a.pdb").write_text("\n".join(pdb_lines(1, 5)))
    said = command(
        "prepare", "a.pdb", "--output", "ready.mdlite", "--equilibration", "8", "--padding", "0.5", "--seed", "1"
    )
    assert "ff19SB with OPC" in said and "for the solute's -3 e" in said
    command("run", "ready.mdlite", "--steps", "3000", "--seed", "1")
    columns = read_columns(Path("md.csv"))
    assert "Position Rest." not in columns
    assert np.mean(columns["Temperature"]) == pytest.approx(300, abs=6)
    # 550 waters at 997 kg/m^3, with 700 u of peptide and ions in 0.6 nm^3. So small a box swings by 9 kg/m^3.
    assert np.mean(columns["Density"]) == pytest.approx(1031, abs=27)

    system, _ = mdlite.load("ready.mdlite")
    assert abs(system.charges.sum()) < 1e-6
    own = to_universe(system, "md.xtc")
    with warnings.catch_warnings(action="ignore"):  # of the element EP
        written = MDAnalysis.Universe("ready.pdb")
    assert np.array_equal(written.bonds.indices, own.bonds.indices)
    assert list(written.atoms.chainIDs) == list(own.atoms.chainIDs) and set(own.atoms.chainIDs) == {"A", "W", "I"}
    protein = own.select_atoms("protein")
    assert list(written.atoms.elements[protein.ix]) == list(protein.elements)
    for frame in own.trajectory:
        assert protein.centroid() == pytest.approx(frame.triclinic_dimensions.sum(axis=0) / 2, abs=0.02)
        assert own.bonds.values().max() < 2

    Path("md.mdp").write_text("constraints = h-bonds\ncoulombtype = PME")
    assert not mdlite.load("ready.mdlite", mdp="md.mdp")[1].dynamics_refusals
    Path("md.mdp").write_text("constraints = all-bonds\ncoulombtype = PME")
    assert "no constraints can be added" in mdlite.load("ready.mdlite", mdp="md.mdp")[1].dynamics_refusals[0]


@pytest.mark.slow
def test_charmm_gets_its_own_cutoffs_and_no_water_inside_the_solute(tmp_path, monkeypatch):
    def minimized(system, *_):
        water, heavy = system.residue_names == "HOH", system.masses > 2
        solute = system.positions[(system.chain_ids == "A") & heavy]
        assert KDTree(system.positions[water & heavy]).query(solute)[0].min() > 0.3
        return original(system, *_)

    original = preparation.stages.minimized
    monkeypatch.setattr(preparation.stages, "minimized", minimized)
    (tmp_path / "a.pdb").write_text("\n".join(pdb_lines(1, 5)))
    system, settings = prepare(
        tmp_path / "a.pdb", forcefield="charmm36", equilibration=0, padding=0.5, seed=1, threads=1
    )
    assert (settings.vdw_modifier, settings.vdw_cutoff, settings.dispersion_correction) == ("force-switch", 1.2, "no")
    assert abs(system.charges.sum()) < 1e-6 and "cmap" in system.terms and not settings.continuation
