"""A small polar fluid as GROMACS files, and what `gmx_d` makes of it."""

from types import SimpleNamespace

import numpy as np
import pyedr

import mdlite
from tests.gmx import gmx

BOX = np.array([2.1, 2.0, 2.3])
TOPOLOGY = """
[ defaults ]
1 {rule}
[ atomtypes ]
A 16.0 0 A 0.31 0.65
B 12.0 0 A 0.22 0.30
H  4.0 0 A 0.00 0.00
I 23.0 0 A 0.26 0.40
W 12.0 0 A 0.34 0.36
[ nonbond_params ]
{listed}
[ moleculetype ]
ABH 2
[ atoms ]
1 A 1 ABH A 1 -0.7
2 B 1 ABH B 1  0.4
3 H 1 ABH H 1  0.3
[ bonds ]
1 2 1 0.12 50000
1 3 1 0.10 50000
2 3 1 0.15 50000
[ moleculetype ]
ION 0
[ atoms ]
1 I 1 ION I 1 {ion}
[ system ]
fluid
[ molecules ]
ABH 62
ION 2
"""
USUAL = {
    **{"rcoulomb": 0.9, "rvdw": 0.9, "coulombtype": "PME", "continuation": "yes", "dt": 0.001, "nstlist": 1},
    **{"nstfout": 1, "nstxout": 1, "nstcalcenergy": 1, "nstenergy": 1},
}
WALLS = "pbc=xy|nwall=2|wall-atomtype=W B|wall-density=30 45"


def load(folder, keys, rule=2, listed="", ion=0.0, lift=0.0, tilt=0.0):
    """`keys` are separated by |. The atoms keep 0.2 nm from the faces along z, unless they are lifted."""
    random = np.random.default_rng(1)
    sites = (np.indices((4, 4, 4)).reshape(3, -1).T + random.uniform(0.4, 0.6, (64, 3))) / 4 * (BOX - [0, 0, 0.3])
    shape = np.array([[0, 0, 0], [0.12, 0, 0], [0.01, 0.1, 0]])
    molecules = [site + shape @ np.linalg.qr(random.normal(size=(3, 3)))[0] for site in sites[:62]]
    positions = np.concatenate([*molecules, sites[62:]]) + np.array([0, 0, 0.15 + lift])
    velocities, names = random.normal(0.1, 0.3, positions.shape), [*"ABH" * 62, *"II"]
    rows = (
        f"{1:5}{'MOL':5}{name:>5}{number + 1:5}" + "".join(f"{x:8.3f}" for x in xyz) + "".join(f"{x:8.4f}" for x in v)
        for number, (name, xyz, v) in enumerate(zip(names, positions, velocities))
    )
    box = " ".join(map(str, [*BOX, 0, 0, tilt, 0, tilt, tilt]))
    (folder / "conf.gro").write_text("\n".join(["fluid", str(len(names)), *rows, box, ""]))
    (folder / "topol.top").write_text(TOPOLOGY.format(rule=rule, listed=listed, ion=ion))
    given = USUAL | dict(pair.split("=") for pair in keys.split("|"))
    (folder / "grompp.mdp").write_text("".join(f"{key} = {value}\n" for key, value in given.items()))
    return mdlite.load(folder / "conf.gro", top=folder / "topol.top", mdp=folder / "grompp.mdp")


def gromacs(folder):
    """The energies at each step, and the forces, positions and virial at the last."""
    gmx(folder, "grompp -maxwarn 5", "mdrun -nt 1 -notunepme")
    gmx(folder, "traj -f traj.trr -of forces.xvg -ox positions.xvg -fp -nopbc -xvg none")
    forces, positions = (
        np.loadtxt(folder / f"{name}.xvg", ndmin=2)[-1, 1:].reshape(-1, 3) for name in ("forces", "positions")
    )
    energies = pyedr.edr_to_dict(folder / "ener.edr")
    virial = np.array([[energies[f"Vir-{row}{column}"][-1] for column in "XYZ"] for row in "XYZ"])
    return SimpleNamespace(energies=energies, forces=forces, positions=positions, virial=virial)
