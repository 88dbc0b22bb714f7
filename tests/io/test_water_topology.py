import numpy as np
import pytest

from mdlite.errors import InputError
from mdlite.loading import load

THREE_SITES = ["SOL OW", "SOL HW1", "SOL HW2"]
FOUR_SITES = [*THREE_SITES, "SOL MW"]


@pytest.fixture
def conf(tmp_path):
    def write(labels, edge=3.0):
        rows = enumerate(map(str.split, labels))
        atoms = [f"    1{residue:5}{atom:>5}    1{row / 10:8.3f}   0.200   0.300" for row, (residue, atom) in rows]
        (tmp_path / "a.gro").write_text("\n".join(["", str(len(atoms)), *atoms, f"{edge} 4 4"]))
        return tmp_path / "a.gro"

    return write


@pytest.mark.parametrize(("case", "model"), [("spce_pme", None), ("tip3p_nacl_dodecahedron", "tip3p")])
def test_water_matches_the_topology_of_gromacs(stored, case, model):
    expected, _ = stored(f"cases/{case}").load()
    system, _ = stored(f"cases/{case}").load(top=None, forcefield=model)
    assert np.array_equal(system.charges, expected.charges)
    assert np.array_equal(system.exclusions, expected.exclusions)
    assert np.array_equal(system.settles.atoms, expected.settles.atoms)
    assert system.settles.parameters[0] == pytest.approx(expected.settles.parameters[0], rel=1e-4)
    assert system.masses == pytest.approx(expected.masses, rel=1e-4)
    ours, theirs = system.atom_types[0], expected.atom_types[0]
    assert system.c12[ours, ours] == pytest.approx(expected.c12[theirs, theirs], rel=1e-3)


@pytest.mark.parametrize(
    ("model", "charge", "weight"),
    [(None, -1.04844, 0.106676721), ("TIP4P/2005", -1.1128, 0.13193828), ("opc", -1.358284, 0.14772234)],
)
def test_four_site_models(conf, model, charge, weight):
    system, settings = load(conf(FOUR_SITES), forcefield=model)
    assert system.charges == pytest.approx([0, -charge / 2, -charge / 2, charge])
    assert system.virtual_sites["linear3"].parameters[0] == pytest.approx([weight, weight], rel=1e-5)
    assert len(system.exclusions) == 6
    assert ("TIP4P-Ew" in settings.notes[0]) == (model is None)


def test_usual_names_in_any_order(conf):
    system, _ = load(
        conf(["SOD SOD", "TIP3 OH2", "TIP3 H1", "TIP3 H2", "Cl- Cl-", "WAT O", "WAT H1", "WAT H2", "ION NA"])
    )
    assert system.charges == pytest.approx([1, -0.8476, 0.4238, 0.4238, -1, -0.8476, 0.4238, 0.4238, 1])


@pytest.mark.parametrize(("edge", "cutoff"), [(1.86206, 0.85), (3.0, 1.0)])
def test_cutoffs_fit_the_box(conf, edge, cutoff):
    _, settings = load(conf(THREE_SITES, edge))
    assert settings.coulomb_cutoff == settings.vdw_cutoff == cutoff
    assert any("shrink" in note for note in settings.notes) == (cutoff < 1)


@pytest.mark.parametrize(
    ("labels", "model", "message"),
    [
        ([*THREE_SITES, "ALA CA"], None, "line 6 .* residue ALA .* --top"),
        (THREE_SITES[::-1], None, "line 3 .* out of order"),
        (THREE_SITES[:2], None, "incomplete"),
        (["SOL OW", "NA NA", "SOL HW1", "SOL HW2"], None, "line 4"),
        (FOUR_SITES, "spce", "Use tip4pew"),
        (THREE_SITES, "amber", "Choose from spce"),
    ],
)
def test_refusals(conf, labels, model, message):
    with pytest.raises(InputError, match=message):
        load(conf(labels), forcefield=model)
