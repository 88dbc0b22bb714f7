"""--top as AMBER's topology, which ParmEd writes here, or as a serialised OpenMM system."""

import math
import shutil

import numpy as np
import openmm
import parmed
import pytest
from openmm import app
from openmm_models import assert_agree, dry_villin, force_of, forcefield, model

import mdlite

MATCHED = f"""
coulombtype = PME
pme-order = 5
ewald-rtol = {math.erfc(3.0)}
fourier-nx = 40
fourier-ny = 40
fourier-nz = 32
coulomb-modifier = None
vdw-modifier = None
DispCorr = EnerPres
"""


def write_amber(piece, folder, **options):
    source = forcefield("ff14SB").createSystem(piece.topology, rigidWater=False, **options)
    structure = parmed.openmm.load_topology(piece.topology, source, xyz=piece.positions)
    structure.box = structure.box if options else None
    structure.save(str(folder / "a.prmtop")), structure.save(str(folder / "a.rst7"))
    return folder / "a.rst7", folder / "a.prmtop"


@pytest.fixture(scope="module")
def solvated(tmp_path_factory):
    return write_amber(model(lambda residue: True), tmp_path_factory.mktemp("amber"), nonbondedMethod=app.PME)


@pytest.mark.slow
def test_amber_in_water(solvated, tmp_path):
    conf, top = solvated
    (tmp_path / "a.mdp").write_text(MATCHED + "constraints = h-bonds\nmass-repartition-factor = 3")
    source = app.AmberPrmtopFile(str(top)).createSystem(app.PME, constraints=app.HBonds)
    force_of(source, openmm.NonbondedForce).setPMEParameters(3.0, 40, 40, 32)
    with pytest.warns(mdlite.InputWarning, match="no bond between its hydrogens"):  # LEaP writes one, and ParmEd none
        system, settings = mdlite.load(conf, top=top, mdp=tmp_path / "a.mdp")
    assert_agree((system, settings), source, app.AmberInpcrdFile(str(conf)).positions)
    assert len(system.constraints) == source.getNumConstraints() == 2 * 2761 + 293
    assert system.masses[1] == pytest.approx(3.024, abs=1e-3)


@pytest.mark.slow
def test_amber_in_vacuum_and_its_mistakes(solvated, tmp_path):
    piece = dry_villin()
    piece.topology.setPeriodicBoxVectors(None)
    conf, top = write_amber(piece, tmp_path)
    source = app.AmberPrmtopFile(str(top)).createSystem(constraints=app.HBonds)
    positions = app.AmberInpcrdFile(str(conf)).positions
    loaded = mdlite.load(shutil.copy(conf, tmp_path / "a.inpcrd"), top=shutil.copy(top, tmp_path / "a.PARM7"))
    assert_agree(loaded, source, positions, energy=0.02)
    assert any("no implicit solvent" in note for note in loaded[1].notes)

    (tmp_path / "a.mdp").write_text("pbc = no\ndefine = -DPOSRES")
    assert "-DPOSRES has no meaning" in mdlite.load(conf, top=top, mdp=tmp_path / "a.mdp")[1].dynamics_refusals[-1]
    (tmp_path / "a.mdp").write_text("pbc = no\nconstraints = h-angles")
    with pytest.raises(mdlite.InputError, match="constraints = h-angles is not supported"):
        mdlite.load(conf, top=top, mdp=tmp_path / "a.mdp")
    np.savetxt(tmp_path / "a.g96", loaded[0].positions, "%15.9f", header="POSITIONRED", footer="END", comments="")
    assert mdlite.load(tmp_path / "a.g96", top=top)[0].positions == pytest.approx(loaded[0].positions, abs=1e-9)
    with pytest.raises(mdlite.InputError, match=r"8,867 atoms, but .* 582"):
        mdlite.load(solvated[0], top=top)


def write_openmm(piece, folder, name, **options):
    source = forcefield(name).createSystem(piece.topology, **options)
    (folder / "system.xml").write_text(openmm.XmlSerializer.serialize(source))
    app.PDBFile.writeFile(piece.topology, piece.positions, str(folder / "start.pdb"))
    return source


def test_a_serialised_system(tmp_path):
    source = write_openmm(piece := dry_villin(), tmp_path, "ff19SB")
    assert_agree(mdlite.load(tmp_path / "start.pdb", top=tmp_path / "system.xml"), source, piece.positions, energy=0.02)


@pytest.mark.slow
def test_the_structures_box_counts_if_it_is_another(tmp_path):
    piece = model(lambda residue: residue.index < 200)
    write_openmm(piece, tmp_path, "ff14SB", nonbondedMethod=app.PME, constraints=app.HBonds)
    (tmp_path / "a.mdp").write_text("coulombtype = PME\nconstraints = h-bonds")
    system, settings = mdlite.load(tmp_path / "start.pdb", top=tmp_path / "system.xml", mdp=tmp_path / "a.mdp")
    assert system.box[0, 0] == 4.9163 and not settings.dynamics_refusals and settings.pme_order == 4
    piece.topology.setUnitCellDimensions((5, 4.7, 4))
    app.PDBFile.writeFile(piece.topology, piece.positions, str(tmp_path / "start.pdb"))
    system, settings = mdlite.load(tmp_path / "start.pdb", top=tmp_path / "system.xml")
    assert system.box == pytest.approx(np.diag([5, 4.7, 4])) and "replaces" in settings.notes[0]


@pytest.mark.parametrize(
    "conf, top, content, message",
    [
        ("start.pdb", "a.xml", "<ForceField/>", "not a serialised OpenMM system.*mdlite prepare"),
        ("start.pdb", "a.xml", openmm.XmlSerializer.serialize(openmm.VerletIntegrator(1)), "VerletIntegrator, not a"),
        ("start.pdb", "a.prmtop", "%VERSION\n%FLAG TITLE\n", "a.prmtop: cannot be read as an AMBER topology"),
        ("absent.rst7", "a.prmtop", "", "absent.rst7: cannot be read"),
    ],
)
def test_faulty_files_are_named(conf, top, content, message, tmp_path):
    (tmp_path / "start.pdb").write_text("HETATM    1  O   HOH A   1       0.000   0.000   0.000  1.00  0.00\n")
    (tmp_path / top).write_text(content)
    with pytest.raises(mdlite.InputError, match=message):
        mdlite.load(tmp_path / conf, top=tmp_path / top)
