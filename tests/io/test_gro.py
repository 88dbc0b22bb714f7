import numpy as np
import pytest

from mdlite.errors import InputError
from mdlite.io.gro import read_gro

BOX = "   2.60000   2.80000   3.00000"


def test_atoms_without_velocities_among_others_are_at_rest(amides):
    amides.edit("conf.gro", " -0.0512 -0.3793  0.0397", "")
    assert amides.load()[0].velocities[:2].tolist() == [[0, 0, 0], [-0.0517, -0.0637, -0.1357]]


def respaced(line, layout):
    return line[:20] + "".join(layout % float(word) for word in line[20:].split())


LAYOUTS = {
    "tabs": lambda line: "\t".join(line.split()),
    "single spaces": lambda line: " ".join(line.split()),
    "indented": lambda line: " " + line,
    "one column late": lambda line: line[:28] + " " + line[28:],
    "wider": lambda line: respaced(line, "%24.17f"),
    "exponents": lambda line: respaced(line, " %.5e"),
    "comment": lambda line: line + " ; 1.5",
    "element": lambda line: line + "  Na",
    "overflowing numbers": lambda line: "*****" + line[5:15] + "186a0" + line[20:],
    "hard spaces": lambda line: line.replace(" ", "\xa0"),
}


@pytest.mark.parametrize("rows", [slice(2, 44), slice(2, 3), slice(9, 10)], ids=["all", "first", "one"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_lines_out_of_their_columns(amides, layout, rows):
    path = amides.folder / "conf.gro"
    expected, lines = read_gro(path), path.read_text().split("\n")
    lines[rows] = map(LAYOUTS[layout], lines[rows])
    path.write_text("\n".join(lines), encoding="utf-8")
    for name in "positions", "velocities", "atom_names", "residue_names":
        assert np.array_equal(getattr(read_gro(path), name), getattr(expected, name))


@pytest.mark.parametrize(
    ("text", "box"),
    [
        ("\n2.6\t2.8 3 ; nm", np.diag([2.6, 2.8, 3])),
        ("1002.600001002.800001003.00000", np.diag([1002.6, 1002.8, 1003])),
        ("300 300 300 0 0 0 0.00000-100.00000-110.00000", [[300, 0, 0], [0, 300, 0], [-100, -110, 300]]),
    ],
)
def test_box_lines(amides, text, box):
    amides.edit("conf.gro", BOX, text)
    assert np.array_equal(amides.load()[0].box, box)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (BOX, "0 0 0", "line 45: the box has no volume"),
        (BOX, "3 0 3", "line 45: the box has no volume"),
        ("Two amides with water and salt\n", "", "line 2: .* Put one line of title first"),
        ("    2   2.349", "100002   2.349", "line 4: atom 2 .* out of its columns"),
        (BOX, "3 3 3 1 0 0 0 0 0", "must be 0"),
        ("   42\n", "   41\n", "line 44: expected a box"),
        ("   42\n", "999999999\n", "from 1 to 50,000,000"),
        ("   2.349", "   2,349", "line 4: '2,349'"),
        (" -0.0637 -0.1357", "", "line 4: .* stops early"),
    ],
)
def test_refusals(amides, old, new, message):
    amides.edit("conf.gro", old, new)
    with pytest.raises(InputError, match=message):
        amides.load()


def test_a_missing_file_is_named(amides):
    with pytest.raises(InputError, match=r"absent\.gro: cannot be read"):
        amides.load(restraints=amides.folder / "absent.gro")
