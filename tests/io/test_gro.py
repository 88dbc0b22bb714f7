import pytest

from mdlite.errors import InputError

BOX = "   2.60000   2.80000   3.00000"


def test_atoms_without_velocities_among_others_are_at_rest(amides):
    amides.edit("conf.gro", " -0.0512 -0.3793  0.0397", "")
    assert amides.load()[0].velocities[:2].tolist() == [[0, 0, 0], [-0.0517, -0.0637, -0.1357]]


def test_a_skewed_box_becomes_its_shortest_equivalent(amides):
    amides.edit("conf.gro", BOX, "3 3 3 0 0 2 0 0 0")
    assert amides.load()[0].box.tolist() == [[3, 0, 0], [-1, 3, 0], [0, 0, 3]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (BOX, "0 0 0", "line 45: the box has no volume"),
        (BOX, "3 3 3 1 0 0 0 0 0", "must be 0"),
        ("   42\n", "   41\n", "line 44: expected a box"),
        ("   42\n", "999999999\n", "from 1 to 50,000,000"),
        ("   2.349", "   2,349", r"line 4 \(atom 2\): '2,349'"),
        (" -0.0637 -0.1357", "", "line 4 .* stops early"),
    ],
)
def test_refusals(amides, old, new, message):
    amides.edit("conf.gro", old, new)
    with pytest.raises(InputError, match=message):
        amides.load()


def test_a_missing_file_is_named(amides):
    with pytest.raises(InputError, match=r"absent\.gro: cannot be read"):
        amides.load(restraints=amides.folder / "absent.gro")
