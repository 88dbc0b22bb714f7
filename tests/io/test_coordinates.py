"""A topology's coordinates from .pdb and .g96 files."""

import numpy as np
import pytest

from mdlite.errors import InputError, InputWarning
from mdlite.io.coordinates import read_configuration
from mdlite.loading import load

PDB = """\
TITLE     Two atoms
CRYST1   30.000   30.000   30.000  60.00  60.00  90.00 P 1           1
MODEL        1
ATOM      1  OH2 TIP3W9999       1.000  -2.500-100.125  1.00  0.00           O
TER
HETATM***** HD21AASN  A000       4.000   5.000   6.000
ENDMDL
ATOM      1  OH2 TIP3W9999       9.000   9.000   9.000
"""
G96 = """\
TITLE
Two atoms
END
POSITION
# a remark
 9999 TIP3  OH2        1    0.100000000   -0.250000000  -10.012500000
    0 ASN   HD21       2    0.400000000    0.500000000    0.600000000
END
VELOCITYRED
    1.000000000-1234.00000000012345.000000000
    0.000000000    0.000000000    0.000000000
END
BOX
    3.000000000    3.000000000    2.121320344 0 0 0 0 1.5 1.5
END
POSITION
"""
ONE_FRAME = G96.removesuffix("POSITION\n")


def read(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return read_configuration(tmp_path / name)


@pytest.mark.parametrize(("name", "text", "line"), [("a.PDB", PDB, 6), ("a.g96", G96, 7)], ids=["pdb", "g96"])
def test_the_first_frame(tmp_path, name, text, line):
    with pytest.warns(InputWarning, match="Only the first"):
        found = read(tmp_path, name, text)
    assert found.title == "Two atoms"
    assert found.positions == pytest.approx(np.array([[0.1, -0.25, -10.0125], [0.4, 0.5, 0.6]]))
    assert found.box == pytest.approx(np.array([[3, 0, 0], [0, 3, 0], [1.5, 1.5, 3 / 2**0.5]]))
    labels = found.residue_numbers, found.residue_names, found.atom_names
    assert [column.tolist() for column in labels] == [[9999, 0], ["TIP3", "ASN"], ["OH2", "HD21"]]
    assert f"line {line} (atom 2)" in str(found.error(1, ""))
    if name == "a.g96":
        assert found.velocities[0].tolist() == [1, -1234, 12345]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (G96[: G96.index("END\nVELO")], "line 4: this block has no END"),
        (ONE_FRAME.replace("    0.600000000", ""), "line 7: expected x, y and z"),
        (ONE_FRAME.replace("    0.000000000    0.000000000    0.000000000\n", ""), "2 atoms have 1 velocities"),
        (ONE_FRAME.replace(" 1.5 1.5", ""), "line 14: expected a box"),
        ("TITLE\nEND", "no POSITION block"),
    ],
    ids=lambda value: value[:20].replace("\n", " "),
)
def test_a_damaged_g96_file(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, "a.g96", text)


def test_they_serve_as_conf_and_as_restraints(amides):
    amides.append("amide.itp", "[ position_restraints ]\n2 1 5 5 5")
    wanted, _ = amides.load()
    lines = [
        f"ATOM      1 {name:4} {residue:4}    1    {x:8.3f}{y:8.3f}{z:8.3f}"
        for name, residue, (x, y, z) in zip(wanted.atom_names, wanted.residue_names, 10 * wanted.positions)
    ]
    amides.append("conf.pdb", "\n".join(lines))
    amides.append("held.g96", "POSITIONRED\n" + "1 2 3\n" * len(wanted) + "END")
    files = {"top": amides.folder / "topol.top", "mdp": amides.folder / "grompp.mdp"}
    with pytest.raises(InputError, match="the box has no volume"):
        load(amides.folder / "conf.pdb", **files)
    amides.append("conf.pdb", "CRYST1{:9.3f}{:9.3f}{:9.3f} 90 90 90".format(*10 * wanted.box.diagonal()))
    system, _ = load(amides.folder / "conf.pdb", **files, restraints=amides.folder / "held.g96")
    assert system.positions == pytest.approx(wanted.positions)
    assert system.box == pytest.approx(wanted.box)
    assert system.terms["position_restraint"].parameters[:, :3].tolist() == [[1, 2, 3]] * 2


def test_several_groups_share_the_compressed_trajectory(amides):
    amides.append("grompp.mdp", "compressed-x-grps = Ion AMD")
    system, settings = amides.load()
    assert not settings.dynamics_refusals
    assert system.groups[settings.frame_group].tolist() == [*range(16), 40, 41]
