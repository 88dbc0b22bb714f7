"""Every geometry and type of pull coordinate, for 20 steps in water against gmx_d."""

import re
import shutil

import numpy as np
import pyedr
import pytest
from dynamics.gromacs import BASE
from dynamics.toys import CASES

import mdlite
from mdlite.io.xvg import read_xvg
from tests.gmx import gmx

pytestmark = pytest.mark.slow

PRINTING = {"pull-nstxout": 1, "pull-nstfout": 1, "pull-print-ref-value": "yes", "pull-print-components": "yes"}
# Each group is the waters within a radius (nm) of a point. The first four lie across the box's faces.
BALLS = [
    ((0.0, 0.0, 0.0), 0.4),
    ((0.7, 0.1, -0.3), 0.3),
    ((0.1, 0.8, 0.4), 0.3),
    ((-0.4, 0.1, 0.5), 0.3),
    ((0.5, 0.6, 0.75), 0.25),
]
POTENTIALS = [  # GROMACS 2022 gives NaN for a cylinder that comes after another geometry
    {"groups": "7 5", "geometry": "cylinder", "vec": "0 0 1", "dim": "N N Y", "start": "yes", "init": 0.3, "k": 900},
    {"groups": "1 2", "init": 0.5, "rate": 2, "k": 800},
    {"groups": "1 3", "dim": "Y N Y", "type": "flat-bottom", "init": 0.2, "k": 900},
    {"groups": "1 3", "type": "flat-bottom", "init": 1.2, "k": 900},
    {"groups": "2 3", "type": "flat-bottom-high", "init": 1.3, "k": 700},
    {"groups": "2 4", "type": "flat-bottom-high", "dim": "N N Y", "init": 0.1, "k": 700},
    {"groups": "3 4", "type": "constant-force", "k": -150},
    {"groups": "0 5", "origin": "0.1 2.7 0.5", "start": "yes", "init": 0.2, "k": 500},
    {"groups": "1 4", "geometry": "direction", "vec": "1 0 -2", "init": -0.3, "rate": -1, "k": 600},
    {"groups": "2 5", "geometry": "direction-periodic", "vec": "0 0 1", "dim": "N N Y", "init": 4.2, "k": 400},
    {"groups": "1 2 1 3", "geometry": "angle", "init": 40, "rate": 100, "k": 200},
    {"groups": "2 3 4 6", "geometry": "angle", "dim": "Y Y N", "type": "constant-force", "k": 30},
    {"groups": "1 3", "geometry": "angle-axis", "vec": "1 1 0", "start": "yes", "init": 20, "k": 300},
    {"groups": "2 1 1 3 3 4", "geometry": "dihedral", "init": 175, "rate": 200, "k": 20},
    {"groups": "1 2 3 5 4 6", "geometry": "dihedral", "start": "yes", "init": -10, "k": 100},
]
CONSTRAINTS = [
    {"groups": "1 2", "type": "constraint", "start": "yes", "init": 0.002, "rate": 0.5},
    {"groups": "1 3", "type": "constraint", "dim": "Y Y N", "start": "yes"},
    {"groups": "2 4", "type": "constraint", "geometry": "direction", "vec": "0 1 1", "start": "yes", "rate": -0.3},
    {"groups": "0 5", "type": "constraint", "geometry": "direction-periodic", "vec": "1 0 0", "start": "yes"},
    {"groups": "3 4", "init": 0.5, "k": 100},
]


def write_groups(path, system):
    """Also 6: one atom, and 7: a slab. Group 2 is listed backwards. Returns the groups' sizes."""
    oxygens, inverse = np.flatnonzero(system.atom_names == "OW"), np.linalg.inv(system.box)

    def arms(point):
        return (((system.positions[oxygens] - point) @ inverse + 0.5) % 1 - 0.5) @ system.box

    chosen = [np.linalg.norm(arms(point), axis=1) < radius for point, radius in BALLS]
    groups = [(oxygens[each, None] + range(3)).ravel() for each in (*chosen, abs(arms((0, 0, 0))[:, 2]) < 0.3)]
    groups.insert(5, oxygens[[np.linalg.norm(arms((0, 0.5, 0.6)), axis=1).argmin()]])
    groups[1] = groups[1][::-1]
    lines = (f"[ G{number} ]\n" + "\n".join(map(str, atoms + 1)) for number, atoms in enumerate(groups, 1))
    path.write_text("\n".join([*lines, "[ System ]", *map(str, range(1, len(system) + 1)), ""]))
    return [len(atoms) for atoms in groups]


def run_both(folder, coordinates, keys, case="spc_reaction_field", weighted=True):
    """For mdlite and then GROMACS: the energies, and the two tables with their headings."""
    for name in "conf.gro", "topol.top":
        shutil.copy(CASES / case / name, folder)
    sizes = write_groups(folder / "index.ndx", mdlite.load(folder / "conf.gro", top=folder / "topol.top")[0])
    used = max(int(group) for each in coordinates for group in each["groups"].split())
    keys = BASE | PRINTING | {"pull": "yes", "pull-ngroups": used, "pull-ncoords": len(coordinates)} | keys
    keys |= {f"pull-group{number}-name": f"G{number}" for number in range(1, used + 1)}
    if weighted:  # alike within each rigid water
        keys["pull-group2-weights"] = " ".join(str(1 + atom // 3 % 3) for atom in range(sizes[1]))
    keys |= {f"pull-coord{n}-{key}": value for n, each in enumerate(coordinates, 1) for key, value in each.items()}
    (folder / "grompp.mdp").write_text("".join(f"{key} = {value}\n" for key, value in keys.items()))
    gmx(folder, "grompp -n index.ndx -maxwarn 9 -o theirs.tpr", "mdrun -nt 1 -deffnm theirs")
    inputs = {"top": folder / "topol.top", "mdp": folder / "grompp.mdp", "index": folder / "index.ndx"}
    simulation = mdlite.Simulation(*mdlite.load(folder / "conf.gro", **inputs), backend="cpu", threads=1, seed=1)
    simulation.run_to_files(folder / "ours")
    return [
        (pyedr.edr_to_dict(folder / f"{name}.edr"), *(read_xvg(folder / f"{name}_pull{kind}.xvg") for kind in "xf"))
        for name in ("ours", "theirs")
    ]


def columns(xvg):
    heading, table = xvg
    return dict(zip(heading.legends, table[:, 1:].T, strict=True))


def assert_same_energies(ours, theirs, tolerances, first=0):
    for name, tolerance in tolerances.items():
        assert ours[name][first:] == pytest.approx(theirs[name][first:], abs=tolerance), name


@pytest.mark.parametrize(
    ("case", "keys"),
    [
        ("spc_reaction_field", {"tinit": 0.01, "init-step": 5, "pull-print-com": "yes"}),
        ("tip3p_nacl_dodecahedron", {"pull-pbc-ref-prev-step-com": "yes"}),
    ],
)
def test_potentials(tmp_path, case, keys):
    keys = keys | {"pull-cylinder-r": 0.9}
    (our_energies, *ours), (their_energies, *theirs) = run_both(tmp_path, POTENTIALS, keys, case)
    tolerances = {"COM Pull En.": 0.02, "Kinetic En.": 0.2, "Pres-XX": 1.0, "Pres-YY": 1.0, "Pres-ZZ": 1.0}
    assert_same_energies(our_energies, their_energies, tolerances)
    for own, other, tolerance in zip(ours, theirs, (2e-5, 0.02)):
        assert own[0][:3] == other[0][:3]
        assert own[1][:, 0] == pytest.approx(other[1][:, 0])
        for (legend, column), wanted in zip(columns(own).items(), columns(other).values()):
            if re.fullmatch(r"\d+ g \d [XYZ]", legend):  # a centre, of which any image will do
                column = column - 2.8 * np.rint((column - wanted) / 2.8)
            assert column == pytest.approx(wanted, abs=tolerance, rel=2e-5), legend


def test_force_constants_follow_the_restraints_lambda(tmp_path):
    coordinates = [POTENTIALS[1] | {"kB": 100}, POTENTIALS[6] | {"kB": 50}, POTENTIALS[11] | {"kB": 0}]
    keys = {"free-energy": "yes", "restraint-lambdas": "0 0.3 1", "init-lambda-state": 1, "nstdhdl": 1}
    (ours, *_), (theirs, *_) = run_both(tmp_path, coordinates, keys)
    assert_same_energies(ours, theirs, {"COM Pull En.": 0.01, "dVrestraint/dl": 0.01, "Kinetic En.": 0.2})
    own, other = (read_xvg(tmp_path / f"{name}.xvg")[1] for name in ("ours", "theirs"))
    assert own == pytest.approx(other, abs=0.01)


def test_a_direction_between_two_other_groups(tmp_path):
    """By itself, since GROMACS 2022 adds an earlier coordinate's force to these groups."""
    coordinate = {"groups": "1 2 3 4", "geometry": "direction-relative", "init": 0.1, "k": 300}
    (our_energies, *ours), (their_energies, *theirs) = run_both(tmp_path, [coordinate], {})
    assert_same_energies(our_energies, their_energies, {"COM Pull En.": 0.01, "Kinetic En.": 0.2, "Pressure": 1.0})
    assert ours[0][1] == pytest.approx(theirs[0][1], abs=2e-5)


@pytest.mark.parametrize("keys", [{}, {"integrator": "md-vv", "comm-mode": "None"}])
def test_constraints(tmp_path, keys):
    """With md-vv, GROMACS leaves the starting velocities as they are, and these constraints out of the virial.

    Rounding a length of 1 nm gives a constraint force of 40 u x 2e-7 nm / dt^2 = 2 kJ/mol/nm, and so 1.5 bar.
    """
    (our_energies, *ours), (their_energies, *theirs) = run_both(
        tmp_path, CONSTRAINTS, keys | {"pull-constr-tol": 1e-10}
    )
    tolerances = {"Potential": 0.5, "Kinetic En.": 0.3, "Temperature": 0.02}
    tolerances, first = (tolerances, 1) if keys else (tolerances | {"Pres-XX": 2.0, "Pres-YZ": 2.0}, 0)
    assert_same_energies(our_energies, their_energies, tolerances, first)
    for number in "12345":
        assert columns(ours[0])[number] == pytest.approx(columns(theirs[0])[number], abs=1e-5)
        assert columns(ours[1])[number][first:] == pytest.approx(columns(theirs[1])[number][first:], abs=5)
