import numpy as np
import pytest

from mdlite.errors import InputError
from mdlite.io.gro import read_gro
from mdlite.io.topology import TopologyOptions, read_topology
from mdlite.io.topology.rigid_sites import drop_redundant_terms

LEAP = "#define _FF_AMBER_LEAP_ATOM_REORDERING\n[ defaults ]"


@pytest.mark.parametrize(
    ("text", "kind", "parameters"),
    [
        ("[ bonds ]\n1 8 2 0.1 5", "quartic_bond", [0.1, 5]),
        ("[ bonds ]\n1 8 3 0.1 5 20 0.2 6 21", "morse_bond", [0.1, 5, 20]),
        ("[ angles ]\n1 2 8 5 90 5 0.2 7", "urey_bradley", [np.pi / 2, 5, 0.2, 7]),
        ("[ angles ]\n1 2 8 10 90 5", "restricted_angle", [np.pi / 2, 5]),
        ("[ dihedrals ]\n1 2 3 8 5 1 2 3 4", "fourier_dihedral", [4, 4, 14, -6, -16, 0]),
        ("[ pairs ]\n1 8 1 0.5 2", "pair", [8 / 2**6, 8 / 2**12, -0.01 * 0.8333]),
        ("[ pairs ]\n1 8 2 0.5 0.2 -3 0.5 2", "pair", [8 / 2**6, 8 / 2**12, -0.3]),
        ("#define b_C*-N+ 0.1 5\n[ bonds ]\n1 8 2 b_C*-N+", "quartic_bond", [0.1, 5]),
        ("#define b 0.1 \\\n 5 ; k\n[ bonds ]\n1 8 2 b", "quartic_bond", [0.1, 5]),
        ("[ bonds ]\n1 8 2 0.1 5 ; \r1 8 2 0.2 6", "quartic_bond", [0.1, 5]),
        ("\ufeff[ bonds ]\r\r\n1 8 2 0.1 5 # 7\n\x1a", "quartic_bond", [0.1, 5]),
        ("[ pairs ]\n1 8 1 -0.5 2", "pair", [0, 8 / 2**12, -0.01 * 0.8333]),
    ],
)
def test_term_parameters(amides, text, kind, parameters):
    amides.append("amide.itp", text)
    term = amides.load()[0].terms[kind]
    assert term.parameters[-1] == pytest.approx(parameters)
    assert term.atoms[-1, [0, -1]].tolist() == [8, 15]


@pytest.mark.parametrize(
    ("text", "kind", "parameters"),
    [
        ("[ virtual_sites2 ]\n7 6 4 1 0.3", "linear2", [0.3]),
        ("[ dummies3 ]\n7 6 4 8 1 0.3 0.2", "linear3", [0.3, 0.2]),
        ("[ virtual_sites3 ]\n7 6 4 8 2 0.3 -0.1", "fixed_distance3", [0.3, -0.1]),
        ("[ virtual_sites3 ]\n7 6 4 8 3 90 0.1", "fixed_angle3", [np.pi / 2, 0.1]),
        ("[ virtual_sites3 ]\n7 6 4 8 4 0.3 0.2 5", "out_of_plane3", [0.3, 0.2, 5]),
        ("[ virtual_sitesn ]\n7 1 6 4", "weighted2", [0.5, 0.5]),
        ("[ virtual_sitesn ]\n7 1 6 4 6 6", "weighted2", [0.75, 0.25]),
        ("[ virtual_sitesn ]\n7 2 6 4", "weighted2", [14.007 / 26.018, 12.011 / 26.018]),
        ("[ virtual_sitesn ]\n7 3 6 1 4 3 8 4", "weighted3", [0.125, 0.375, 0.5]),
    ],
)
def test_virtual_sites(amides, text, kind, parameters):
    amides.edit("amide.itp", "0.30 1.008", "0.30 0")
    amides.append("amide.itp", text)
    system, _ = amides.load()
    assert system.virtual_sites[kind].atoms[:, :3].tolist() == [[6, 5, 3], [14, 13, 11]]
    assert system.virtual_sites[kind].parameters[1] == pytest.approx(parameters)
    # A construction that fixes the N-H distance replaces that bond, but not its exclusion.
    assert ([5, 6] in system.terms["harmonic_bond"].atoms.tolist()) != kind.startswith("fixed")
    assert [5, 6] in system.exclusions.tolist()


@pytest.mark.parametrize(
    ("text", "excluded", "linked"),
    [
        ("[ bonds ]\n1 8 5", True, True),
        ("[ bonds ]\n1 8 6 0.1 5", False, False),
        ("[ constraints ]\n1 8 1 0.1", True, True),
        ("[ constraints ]\n1 8 2 0.1", False, True),
    ],
)
def test_what_excludes_and_links(amides, text, excluded, linked):
    amides.append("amide.itp", text)
    system, _ = amides.load()
    assert ([0, 7] in system.exclusions.tolist(), [0, 7] in system.links.tolist()) == (excluded, linked)


@pytest.mark.parametrize(("which", "count"), [("h-bonds", 2), ("all-bonds", 14)])
def test_bonds_become_constraints(amides, which, count):
    before, _ = amides.load()
    amides.edit("grompp.mdp", "constraints = none", f"constraints = {which}")
    system, _ = amides.load()
    assert len(system.constraints) == count == 14 - len(system.terms.get("harmonic_bond", ()))
    assert system.constraints.parameters[system.constraints.atoms.tolist().index([5, 6])] == 0.101
    assert np.array_equal(system.exclusions, before.exclusions)


@pytest.mark.parametrize(("which", "outer_atoms"), [("h-angles", [[0, 6]]), ("all-angles", [[0, 6], [1, 6], [2, 6]])])
def test_angles_become_constraints(amides, which, outer_atoms):
    """h-angles are those with two hydrogens, or with one and an oxygen in the middle."""
    lines = "[ bonds ]\n1 5 1 0.3 1\n5 7 1 0.4 1\n2 6 1 0.2 1\n3 6 1 0.2 1"
    lines += "\n[ angles ]\n1 5 7 1 90 1\n2 6 7 1 90 1\n3 6 7 2 90 1"
    amides.append("amide.itp", lines)
    before, _ = amides.load()
    amides.edit("grompp.mdp", "constraints = none", f"constraints = {which}")
    system, _ = amides.load()
    lengths = dict(zip(map(tuple, system.constraints.atoms.tolist()), system.constraints.parameters[:, 0]))
    assert [[first, 6] for first in range(3) if (first, 6) in lengths] == outer_atoms
    assert lengths[0, 6] == pytest.approx(0.5)
    assert ("harmonic_angle" in system.terms) == (which == "h-angles")
    assert "harmonic_bond" not in system.terms
    assert np.array_equal(system.exclusions, before.exclusions)


def test_a_bond_without_length_cannot_be_constrained(amides):
    amides.append("amide.itp", "[ bonds ]\n1 7 1 0 100")
    amides.edit("grompp.mdp", "constraints = none", "constraints = h-bonds")
    with pytest.raises(InputError, match="from C1 to H7 has no length"):
        amides.load()


def test_distance_restraints_act_only_with_disre(amides):
    amides.append("amide.itp", "[ distance_restraints ]\n1 7 1 4 1 0 0.2 0.3 2\n1 8 1 4 1 0 0.2 0.3 2")
    assert "distance_restraint" not in amides.load()[0].terms
    amides.append("grompp.mdp", "disre = simple\ndisre-fc = 50")
    parameters = amides.load()[0].terms["distance_restraint"].parameters
    assert parameters[:, 0].tolist() == [1, 0, 1, 0]  # each copy of the molecule has its own restraint
    assert parameters[0, 1:].tolist() == [0, 0.2, 0.3, 100, 0]


def test_an_angle_between_three_centres_is_dropped_as_by_grompp(amides):
    sites = "".join(f"{number} H 1 AMD V{number} 1 0 0\n" for number in (2, 3, 4))
    amides.append("amide.itp", f"[ moleculetype ]\nZ 1\n[ atoms ]\n1 C 1 Z A 1\n{sites}[ angles ]\n2 3 4 2 90 1")
    amides.append("amide.itp", "[ virtual_sitesn ]\n2 1 1\n3 1 1\n4 1 1")
    amides.append("topol.top", "Z 1")
    topology = read_topology(amides.folder / "topol.top", TopologyOptions())
    molecule, _ = topology.blocks[-1]
    drop_redundant_terms(molecule)
    assert not molecule.rows["cosine_angle"]
    assert "has no effect" in topology.notes[0]


def test_mass_repartition_matches_grompp(amides):
    amides.append("grompp.mdp", "mass-repartition-factor = 3")
    assert amides.load()[0].masses[[5, 6, 16, 17, 18]] == pytest.approx([11.991, 3.024, 11.967, 3.024, 3.024])


def test_two_name_dihedral_types(amides):
    amides.append("params.itp", "CT3 H 2 0 7\nCT2 CT2 3 1 2 3 4 5 6")
    amides.append("amide.itp", "1 2 3 7 2\n1 2 3 4 3")
    terms = amides.load()[0].terms
    assert terms["harmonic_improper"].parameters[0].tolist() == [0, 7]
    assert terms["ryckaert_bellemans"].parameters[0].tolist() == [1, 2, 3, 4, 5, 6]


def test_leap_takes_the_central_atom_from_the_alphabetical_direction(amides):
    amides.edit("params.itp", "[ defaults ]", LEAP)
    amides.append("params.itp", "O C N CT3 4 180 1 2\nH N C CT2 4 180 1 2")
    amides.append("amide.itp", "5 4 6 8 4\n5 4 6 1 4\n7 6 4 3 4\n7 6 4 2 4")
    assert amides.load()[0].terms["periodic_improper"].atoms[1:5].tolist() == [
        [4, 3, 5, 7],
        [0, 5, 3, 4],
        [6, 5, 3, 2],
        [3, 1, 5, 6],
    ]


def test_cmap_grids_follow_the_residue(stored):
    system, _ = stored("cases/peptide_amber19sb").load()
    cmap = system.terms["cmap"]
    grid_of = dict(zip(system.residue_names[cmap.atoms[:, 2]], cmap.parameters[:, 0].astype(int)))
    assert system.cmap_grids[grid_of["ALA"], 0, :2].tolist() == [-1.6941016, -3.83099592]
    assert grid_of["ALA"] != grid_of["PRO"]


def test_restraint_reference(stored):
    villin = stored("cases/villin_amber_posres")
    for name, more in ("restraint.gro", {}), ("conf.gro", {"restraints": None}):
        term = villin.load(**more)[0].terms["position_restraint"]
        assert np.array_equal(term.parameters[:, :3], read_gro(villin.folder / name).positions[term.atoms[:, 0]])
        assert (term.parameters[:, 6:] == 1000).all()


def test_types_that_behave_alike_are_merged(amides):
    amides.edit("params.itp", "0.395 0.39", "0.375 0.82")
    system, _ = amides.load()
    assert system.c6.shape == (9, 9)
    assert system.atom_types[0] == system.atom_types[1]


@pytest.mark.parametrize("route", ["GMXLIB", "GMXDATA", "PATH", "include"])
def test_included_files_are_found(amides, tmp_path, monkeypatch, route):
    library = tmp_path / "share/gromacs/top"
    library.mkdir(parents=True)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/gmx").touch(0o755)
    (amides.folder / "params.itp").rename(library / "params.itp")
    if route == "include":
        amides.append("grompp.mdp", f"include = -I{library}")
    else:
        monkeypatch.setenv(route, str({"GMXLIB": library, "GMXDATA": library.parent, "PATH": tmp_path / "bin"}[route]))
    assert len(amides.load()[0]) == 42


def test_an_unused_molecule_may_hold_unsupported_terms(amides):
    amides.append("amide.itp", "[ moleculetype ]\nZ 1\n[ atoms ]\n1 C 1 Z A 1\n2 C 1 Z B 1\n[ bonds ]\n1 2 8 1 1")
    assert len(amides.load()[0]) == 42


DOUBLING_MACROS = "".join(f"#define m{level} m{level + 1} m{level + 1}\n" for level in range(30))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("amide.itp", "[ bonds ]\n1 8 8 0 5", r"amide.itp, line \d+: \[ bonds \] function 8 is not supported"),
        ("amide.itp", "[ polarization ]\n1 2 1 0.001", "polarization . is not supported, so mdlite cannot"),
        ("amide.itp", "[ position_restraints ]\n1 2 9 0.1 5", "no shape 9"),
        ("amide.itp", "[ virtual_sitesn ]\n7 1 6 7", "built on itself"),
        ("amide.itp", "[ virtual_sites2 ]\n7 6 4 1", "cannot be derived: bonds and angles do not determine"),
        ("amide.itp", "[ bnods ]", "Did you mean 'bonds'"),
        ("amide.itp", "[ bonds ]\n1 8 1 0.1", "Give 2: length, k"),
        ("amide.itp", "[ bonds ]\n1 8 1 0.1 345 000", "Give 2: length, k"),
        ("amide.itp", "[ bonds ]\n1 8 1 gb_99", "'gb_99' is no number, nor a macro"),
        ("amide.itp", "[ bonds ]\n1 1 1 0.1 5", "appears twice"),
        ("amide.itp", "[ virtual_sites2 ]\n7 6 4 1 0.3", "H7 has a mass"),
        ("amide.itp", "[ virtual_sites3 ]\n7 6 4 1 2", "cannot be derived: AMD has no bond .* atoms 6 1"),
        ("amide.itp", "[ bondtypes ]", "Move it before"),
        ("amide.itp", "#ifdef A", "never closed"),
        ("amide.itp", "#endif", "has no #ifdef"),
        ("amide.itp", "#if 1", "#if is not supported"),
        ("amide.itp", "#define A B\n#define B A\nA", "macros here exceed"),
        ("amide.itp", DOUBLING_MACROS + "m0", "macros here exceed"),
        ("params.itp", "CT3 CT2 CT2 C 9 0 1 1", "Keep its lines together"),
        ("params.itp", "O O O O 9 0 1 1\nO O O O 9 0 1 2\nO O O O 1 0 1 3", "already has several terms"),
        ("params.itp", "[ nonbond_params ] C O 1 0.3 2.0", "values follow"),
        ("amide.itp", "#ifdef A || B\n#endif", "takes one name"),
        ("amide.itp", "[ atoms ]\n9 C AMD C9 9 0 12", "column seems to be missing"),
        ("topol.top", "NA 0 CL 1", "on one line"),
        ("topol.top", "SOL 99999999999", "up to 50,000,000 atoms"),
        ("topol.top", "SOLV 1", "Did you mean 'SOL'"),
        ("topol.top", "[ intermolecular_interactions ]\n[ bonds ]\n1 41 1 0.3 5", "Use bond function 6"),
    ],
    ids=lambda value: value[:24],
)
def test_refusals(amides, name, text, message):
    amides.append(name, text)
    with pytest.raises(InputError, match=message):
        amides.load()


def test_molecules_out_of_order_are_refused(amides):
    amides.edit("topol.top", "AMD 2\nSOL 8", "SOL 8\nAMD 2")
    with pytest.raises(InputError, match=r"line 3 .* C1 does not match OW"):
        amides.load()


def test_molecules_of_the_same_elements_out_of_order_are_refused(amides):
    amides.edit("topol.top", "1 SOD 1 NA NA", "1 SOD 1 CS CS")
    amides.edit("topol.top", "NA 1\nCL 1", "CL 1\nNA 1")
    amides.edit("conf.gro", "NA      NA", "CS      CS")
    with pytest.raises(InputError, match=r"line 43 .* CS does not match CL"):
        amides.load()


def test_a_repulsion_of_another_power_is_refused(amides):
    amides.edit("params.itp", "0.8333", "0.8333 10")
    with pytest.raises(InputError, match="line 4: a repulsion of power 10"):
        amides.load()


def test_utf_16_is_named_as_the_cause(amides):
    (amides.folder / "params.itp").write_text("[ defaults ]", encoding="utf-16")
    with pytest.raises(InputError, match=r"params\.itp: .* UTF-16"):
        amides.load()


def test_bonded_atoms_in_one_place_are_refused(amides):
    amides.edit("conf.gro", "   2.349   0.181   2.767", "   4.988   0.331   2.764")
    with pytest.raises(InputError, match=r"line 4 .* atoms 1 and 2 .* overlap"):
        amides.load()


def test_an_excluded_pair_beyond_the_cutoff(amides):
    amides.edit("conf.gro", "   2.388   0.331", "   1.188   0.331")
    assert "beyond the cut-off" in amides.load()[1].notes[0]
    amides.edit("grompp.mdp", "reaction-field", "pme")
    with pytest.raises(InputError, match=r"line 3 .* beyond the cut-off"):
        amides.load()
    amides.edit("grompp.mdp", "= md", "= steep")
    assert "beyond the cut-off" in amides.load()[1].notes[0]


@pytest.mark.parametrize("depth", range(6))
def test_exclusions_are_the_pairs_within_nrexcl_bonds(amides, depth):
    amides.edit("amide.itp", "AMD 3", f"AMD {depth}")
    amides.append("amide.itp", "[ bonds ]\n2 8 5\n2 4 5")
    system, _ = amides.load()
    steps = np.eye(8, dtype=int)
    steps[tuple(system.links[system.links.max(axis=1) < 8].T)] = 1
    within = np.argwhere(np.triu(np.linalg.matrix_power(steps + steps.T, depth), 1))
    assert np.array_equal(system.exclusions[system.exclusions[:, 0] < 8], within)


@pytest.mark.parametrize("name", ["SOD", "Na+", "X41"])
def test_another_spelling_of_a_name_is_noted(amides, name):
    amides.edit("conf.gro", "     NA ", f"    {name} ")
    assert "differ from the topology's" in amides.load()[1].notes[0]
