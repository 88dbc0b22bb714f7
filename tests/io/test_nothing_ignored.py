"""Input that is dropped earns a warning, and a file of another kind is named."""

import pytest

import mdlite
from mdlite import nano
from mdlite.io.checkpoint import Checkpoint, write_checkpoint
from mdlite.io.columns import read_columns
from mdlite.io.ndx import read_ndx


@pytest.mark.parametrize("suffix", ["xyz", "sdf", "pdb", "gro"])
def test_further_frames_are_mentioned(tmp_path, suffix):
    water, path = nano.water(2.2), tmp_path / f"a.{suffix}"
    nano.write(path, nano.Structure(water.elements[:3], water.positions[:3]) if suffix == "sdf" else water)
    path.write_text(path.read_text() * 2)
    with pytest.warns(mdlite.InputWarning, match="Only the first"):
        (mdlite.load if suffix == "gro" else nano.read)(path)


@pytest.mark.parametrize("name", ["a.xyz", "a.mdlite"])
def test_keys_that_would_change_a_topology_are_not_passed_over(tmp_path, name):
    structure, mdp = nano.nanotube(3, 3, 0.3), tmp_path / "a.mdp"
    nano.write(tmp_path / "a.xyz", structure)
    nano.save(tmp_path / "a.mdlite", *nano.parameterize(structure, "uff"))
    mdp.write_text("pbc = no\nmass-repartition-factor = 3\ndefine = -DPOSRES")
    with pytest.warns(mdlite.InputWarning, match="-DPOSRES has no effect"):
        _, settings = mdlite.load(tmp_path / name, mdp=mdp, forcefield="uff" if name == "a.xyz" else None)
    assert "Remove mass-repartition-factor" in settings.dynamics_refusals[0]


def test_a_saved_system_may_be_asked_for_the_masses_that_it_has(amides, tmp_path):
    amides.append("grompp.mdp", "mass-repartition-factor = 3")
    nano.save(tmp_path / "a.mdlite", *amides.load())
    assert not mdlite.load(tmp_path / "a.mdlite", mdp=amides.folder / "grompp.mdp")[1].dynamics_refusals


@pytest.mark.parametrize("wanted", ["all-bonds", "h-angles"])
def test_a_stored_system_is_not_taken_for_one_with_more_constraints(amides, tmp_path, wanted):
    amides.append("amide.itp", "[ angles ]\n1 2 3 3 0.15 0.15 5")  # its name ends as a bond's does
    amides.edit("grompp.mdp", "constraints = none", "constraints = h-bonds")
    (system, settings), mdp = amides.load(), amides.folder / "grompp.mdp"
    nano.save(saved := tmp_path / "a.mdlite", system, settings)
    write_checkpoint(checkpoint := tmp_path / "a.checkpoint", Checkpoint(system, settings, "", {"step": 0}, {}))
    assert not any(mdlite.load(path, mdp=mdp)[1].dynamics_refusals for path in (saved, checkpoint))
    amides.edit("grompp.mdp", "h-bonds", wanted)
    assert "no constraints can be added" in mdlite.load(saved, mdp=mdp)[1].dynamics_refusals[0]
    with pytest.raises(mdlite.InputError, match=f"constraints = {wanted} changes the topology"):
        mdlite.load(checkpoint, mdp=mdp)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["a.mdlite", "a.checkpoint"])
@pytest.mark.parametrize("earlier", ["h-bonds", "all-bonds"])
def test_constraints_that_a_stored_system_cannot_give_up_are_mentioned(amides, tmp_path, name, earlier):
    amides.edit("grompp.mdp", "constraints = none", f"constraints = {earlier}")
    (system, settings), mdp = amides.load(), amides.folder / "grompp.mdp"
    nano.save(tmp_path / "a.mdlite", system, settings)
    write_checkpoint(tmp_path / "a.checkpoint", Checkpoint(system, settings, "", {"step": 0}, {}))
    assert "stay constrained" not in str(mdlite.load(tmp_path / name, mdp=mdp)[1].notes)
    if earlier == "all-bonds":
        amides.edit("grompp.mdp", earlier, "h-bonds")
        with pytest.warns(mdlite.InputWarning, match="between heavy atoms .* stay constrained"):
            mdlite.load(tmp_path / name, mdp=mdp)


def test_unused_columns_are_mentioned(tmp_path):
    (tmp_path / "a.xyz").write_text("1\nProperties=species:S:1:pos:R:3:momenta:R:3\nC 0 0 0 1 1 1\n")
    with pytest.warns(mdlite.InputWarning, match="line 2: the columns momenta"):
        nano.read(tmp_path / "a.xyz")


@pytest.mark.parametrize(("row", "values", "message"), [("1,1,100", [1, 100], "no line end"), ("1,1", [1], "left out")])
def test_a_last_row_without_a_line_end(tmp_path, row, values, message):
    (tmp_path / "md.csv").write_text(f"step,time,Potential\n0,0,1\n{row}")
    with pytest.warns(mdlite.InputWarning, match=message):
        assert read_columns(tmp_path / "md.csv")["Potential"].tolist() == values


def test_names_in_another_encoding_stay_apart(tmp_path):
    (tmp_path / "a.ndx").write_text("[ Lösung ]\n1\n[ Läsung ]\n2\n", "latin-1")
    assert [atoms.tolist() for atoms in read_ndx(tmp_path / "a.ndx", 2).values()] == [[0], [1]]


@pytest.mark.slow
def test_such_names_can_be_run_with_and_shown(amides, tmp_path):
    (amides.folder / "a.ndx").write_text(f"[ é ]\n{' '.join(map(str, range(1, 43)))}\n[ è ]\n1\n", "latin-1")
    with (amides.folder / "grompp.mdp").open("a", encoding="latin-1") as file:
        file.write("\nnsteps = 0\ntcoupl = v-rescale\ntc-grps = é\ntau-t = 1\nref-t = 300\n")
    system, settings = amides.load(index=amides.folder / "a.ndx")
    mdlite.Simulation(system, settings, backend="cpu", threads=1).run_to_files(tmp_path / "md")
    assert mdlite.load(tmp_path / "md.checkpoint")[1].baths == settings.baths
    assert b"udce9" in system._repr_html_().encode()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tpr", b"\0\0\0\x0f\0\0\0\x0eVERSION 2026", "run input file.*gmx grompp"),
        ("a.TRR", b"\0\0\x07\xc9\0\0\0\r\0\0\0\x0c", "trajectory.*gmx trjconv"),
        ("a.prmtop", b"%VERSION\n%FLAG TITLE\n", r"AMBER topology.*--top.*\[openmm\]"),
        ("a.inpcrd", b"title\n 2\n 1.0 1.0 1.0 2.0 2.0 2.0\n", r"AMBER.*--top"),
        ("a.psf", b"PSF\n\n 1 !NTITLE\n", "CHARMM topology.*CharmmPsfFile.*from_openmm"),
        ("a.cif", b"data_1ABC\n#\n", "mdlite prepare"),
    ],
)
def test_other_formats_are_named_with_the_way_in(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    for read in mdlite.load, nano.read:
        with pytest.raises(mdlite.InputError, match=message):
            read(tmp_path / name)


def test_a_charmm_topology_is_named_as_top_too(tmp_path):
    (tmp_path / "a.psf").write_text("PSF\n\n 1 !NTITLE\n")
    with pytest.raises(mdlite.InputError, match=r"CHARMM topology.*from_openmm"):
        mdlite.load(tmp_path / "a.pdb", top=tmp_path / "a.psf")


def test_tersoff_advises_uff_only_for_what_uff_has():
    for elements, advised in (["C", "N"], True), (["C", "Au"], False), (["H", "Au"], False):
        with pytest.raises(mdlite.InputError) as error:
            nano.parameterize(nano.Structure(elements, [[0, 0, 0], [1, 0, 0]]), "tersoff")
        assert ("uff" in str(error.value)) == advised


@pytest.mark.parametrize(
    ("lines", "message"),
    [("gen-vel = yes\ncontinuation = yes", "grompp refuses"), ("constraint-algorithm = shake", "LINCS solves")],
)
def test_doubtful_settings_are_warnings_and_notes(amides, lines, message):
    amides.append("grompp.mdp", lines)
    with pytest.warns(mdlite.InputWarning, match=message):
        assert any(message in note for note in amides.load()[1].notes)
