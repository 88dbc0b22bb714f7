"""A hybrid chain in a little water as GROMACS files, and what `gmx_d` makes of them."""

from types import SimpleNamespace

import numpy as np
import pyedr

import mdlite
from mdlite.io.xvg import read_xvg
from tests.gmx import gmx

BOX = np.array([2.1, 2.0, 2.3])
TOPOLOGY = """
[ defaults ]
1 2 yes 0.5 0.8
[ atomtypes ]
C  12.0 0 A 0.33 0.45
N  14.0 0 A 0.31 0.70
E  12.0 0 A 0.33 0.45
H   3.0 0 A 0.00 0.00
D  12.0 0 A 0.00 0.00
OW 16.0 0 A 0.315 0.64
[ bondtypes ]
C C 1 0.150 90000
C N 1 0.146 80000
C D 1 0.148 90000
E N 1 0.144 85000
[ dihedraltypes ]
X C C X 9 0 1.0 3
X C N X 9 30 2.5 3
[ moleculetype ]
CHAIN 3
[ atoms ]
1 C 1 MOL C1 1  0.3 12 B(C -0.2 12)
2 C 1 MOL C2 1 -0.3 12
3 C 1 MOL C3 1  0.1 12 B(N -0.4 MASS)
4 C 1 MOL C4 1  0.2 12
5 D 1 MOL C5 1  0.0 12 B(C 0.25 12)
6 C 1 MOL C6 1 -0.2 12 B(E -0.2 12)
7 C 1 MOL C7 1  0.0 12 B(N 0.0 12)
8 N 1 MOL N8 1 -0.5 14 B(D 0.0 14)
9 H 1 MOL H9 1  0.4  3 B(H 0.0 MASS)
[ bonds ]
1 2 1
2 3 1
3 4 2 0.150 4e6 B(0.147 5e6)
4 5 3 0.150 300 15 B(0.148 200 17)
5 6 1 0.152 70000 B(0.150 70000)
6 7 1
7 8 1
8 9 1 0.148 60000 B(0.151 50000)
2 7 6 0.5 100 B(0.6 300)
1 8 10 0.3 0.5 0.7 50 B(0.4 0.6 0.9 20)
[ pairs ]
1 4 1
2 5 1 0.3 0.2 B(0.28 0.4)
3 6 1
4 7 1
5 8 1
6 9 1
[ angles ]
1 2 3 1 110 300 B(115 400)
2 3 4 2 112 350 B(118 450)
3 4 5 5 111 300 0.24 9000 B(107 200 0.25 4000)
4 5 6 9 0.5 500 B(0.4 900)
5 6 7 1 112 300
6 7 8 1 112 300
7 8 9 1 112 300
[ dihedrals ]
1 2 3 4 9
2 3 4 5 1 20 0 2 B(50 4 2)
3 4 5 6 3 1 2 3 -1 0.5 0.2 B(2 1 0 1 -0.5 0)
4 5 6 7 2 160 20 B(175 40)
5 6 7 8 5 1 2 3 0.4 B(3 1 0 0)
6 7 8 9 4 180 3 2 B(170 1 2)
[ position_restraints ]
4 1 100 200 0 B(300 0 50)
[ dihedral_restraints ]
1 3 5 7 1 60 10 5 B(40 20 9)
[ angle_restraints ]
1 2 8 9 1 40 5 1 B(70 8 1)
[ moleculetype ]
SOL 2
[ atoms ]
1 OW 1 SOL OW  1 -0.8
2 H  1 SOL HW1 1  0.4
3 H  1 SOL HW2 1  0.4
[ settles ]
1 1 0.1 0.16
[ exclusions ]
1 2 3
2 3
[ system ]
hybrid
[ molecules ]
CHAIN 1
SOL 64
"""
USUAL = {
    **{"rcoulomb": 0.8, "rvdw": 0.8, "coulombtype": "PME", "DispCorr": "EnerPres", "continuation": "yes"},
    **{"dt": 0.001, "nstlist": 1, "rlist": 0.99, "verlet-buffer-tolerance": -1, "comm-mode": "None"},
    **{"nstfout": 1, "nstcalcenergy": 1, "nstenergy": 1, "nstdhdl": 1},
    **{"free-energy": "yes", "init-lambda-state": 2, "calc-lambda-neighbors": -1, "sc-alpha": 0.5},
    **{"coul-lambdas": "0 1 0.3 0.8 1", "vdw-lambdas": "0.1 0.3 0 1 0.9", "bonded-lambdas": "0 0.2 0.7 0.8 1"},
    **{"restraint-lambdas": "0 0.5 0.25 1 1", "mass-lambdas": "0 0.3 0.6 0.9 1"},
}
ONE_LAMBDA = "coul-lambdas=|vdw-lambdas=|bonded-lambdas=|restraint-lambdas=|mass-lambdas=|fep-lambdas=0.1 0.3 0.45 0.9"
MIDWAY = "vdw-lambdas=0.1 0.3 0.55 0.7 0.9"  # grompp allows it only with a soft core for Coulomb, or with none at all
GROWTH = f"{MIDWAY}|sc-coul=yes|init-lambda-state=-1|constraints=h-bonds"
GAPSYS = f"{MIDWAY}|sc-function=gapsys|sc-alpha=0|sc-gapsys-scale-linpoint-q=0.25"
# GROMACS 2022's dH/dlambda of these terms is not the derivative of its own energies.
MISDIFFERENTIATED = "3 4 2 ", "4 5 6 9 ", "1 2 8 9 1 "
COUPLED = "couple-moltype=CHAIN|couple-lambda0=vdw-q|couple-lambda1=none"


def _positions(random, overlaps):
    """A zigzag along z, 0.98 nm long. With `overlaps`, one water is nearly on its eighth atom and one on its fifth."""
    along = np.arange(9)
    chain = np.column_stack([0.085 * (along % 2), random.normal(0, 0.012, 9), 0.1225 * along]) + np.array([0, 0, 0.6])
    sites = (np.indices((4, 4, 4)).reshape(3, -1).T + random.uniform(0.4, 0.6, (64, 3))) / 4 * BOX
    if overlaps:
        sites[:2] = chain[[7, 4]] + np.array([[0.1, 0.17, 0.05], [-0.2, -0.1, 0]])
    shape = np.array([[0, 0, 0], [0.08, 0.06, 0], [-0.08, 0.06, 0]])
    return np.concatenate([chain, *(site + shape @ np.linalg.qr(random.normal(size=(3, 3)))[0] for site in sites)])


def load(folder, keys="", new_mass="", tilt=0.0, unperturbed=MISDIFFERENTIATED):
    """`keys` are separated by |. With couple-moltype the chain has no B state of its own, and a run has no overlaps."""
    random, names = np.random.default_rng(2), [*(f"C{n}" for n in range(1, 8)), "N8", "H9", *["OW", "HW1", "HW2"] * 64]
    positions, velocities = _positions(random, "nsteps" not in keys), random.normal(0, 0.3, (len(names), 3))
    rows = (
        f"{1:5}{'MOL':5}{name:>5}{number + 1:5}" + "".join(f"{x:11.6f}" for x in xyz) + "".join(f"{x:11.7f}" for x in v)
        for number, (name, xyz, v) in enumerate(zip(names, positions, velocities))
    )
    box = " ".join(map(str, [*BOX, 0, 0, tilt, 0, tilt, tilt]))
    (folder / "conf.gro").write_text("\n".join(["hybrid", str(len(names)), *rows, box, ""]))
    text = (folder / "conf.gro").read_text().splitlines()
    text[5] = text[5][:20] + f"{float(text[5][20:31]) + 0.05:11.6f}" + text[5][31:]
    (folder / "restraint.gro").write_text("\n".join([*text, ""]))

    lines = []
    for line in TOPOLOGY.splitlines():
        if "all-bonds" in keys and line.startswith("4 5 3 "):  # grompp would take Morse's beta for the length in B
            line = "4 5 1"
        a, _, b = line.removesuffix(")").partition("B(")
        dropped = not b or "couple-moltype" in keys or line.startswith(unperturbed)
        lines.append(a if dropped else a + b.replace("MASS", new_mass or a.split()[-1]))
    (folder / "topol.top").write_text("\n".join([*lines, ""]))
    given = USUAL | dict(pair.split("=") for pair in keys.split("|") if pair)
    (folder / "grompp.mdp").write_text("".join(f"{key} = {value}\n" for key, value in given.items()))
    files = {"top": "topol.top", "mdp": "grompp.mdp", "restraints": "restraint.gro"}
    return mdlite.load(folder / "conf.gro", **{option: folder / name for option, name in files.items()})


def gromacs(folder):
    """The energies and foreign energies at each step, and the forces and virial at the last."""
    gmx(folder, "grompp -r restraint.gro -maxwarn 30", "mdrun -nt 1 -notunepme", "traj -f traj.trr -of -fp -xvg none")
    energies, (heading, table) = pyedr.edr_to_dict(folder / "ener.edr"), read_xvg(folder / "dhdl.xvg")
    return SimpleNamespace(
        energies=energies,
        heading=heading,
        table=table,
        foreign=table[:, 1:][:, [" to " in legend for legend in heading.legends]],
        forces=np.loadtxt(folder / "force.xvg", ndmin=2)[-1, 1:].reshape(-1, 3),
        virial=np.array([[energies[f"Vir-{row}{column}"][-1] for column in "XYZ"] for row in "XYZ"]),
    )
