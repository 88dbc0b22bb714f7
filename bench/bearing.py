"""GROMACS files of a 600-atom bearing: a (5, 5) nanotube in a (10, 10) one whose ends are restrained."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from mdlite import nano
from mdlite.io.gro import write_gro
from mdlite.nano.forcefields import bare_system
from mdlite.physics.constants import BOLTZMANN

LENGTH = 2.4  # nm: twenty rings of atoms
BOX = np.array([4.0, 4.0, 5.0])  # nm: no periodic image is within reach of the pair list

# The carbon of tests/data/cases/nanotube_water: Morse bonds, cosine angles and twofold torsions.
FORCE_FIELD = """\
[ defaults ]
1 2 yes 0.5 0.8333

[ atomtypes ]
CG 6 12.011 0.0 A 0.3851 0.4396

[ bondtypes ]
CG CG 3 0.1418 478.9 21.867

[ angletypes ]
CG CG CG 2 120.0 562.2

[ dihedraltypes ]
X CG CG X 1 180.0 3.14 2
"""
PARAMETERS = {
    "integrator": "md",
    "dt": 0.001,
    "continuation": "yes",
    "nstcalcenergy": 100,
    "nstenergy": 100,
    "nstlog": 1000,
    "nstxout-compressed": 1000,
    "coulombtype": "Cut-off",
    "rcoulomb": 1.2,
    "vdw-modifier": "Potential-shift",
    "rvdw": 1.2,
    "comm-mode": "None",
    "tcoupl": "V-rescale",
    "tc-grps": "System",
    "tau-t": 0.1,
    "ref-t": 300,
}


def bearing(folder: Path, steps: int) -> None:
    """Write conf.gro, topol.top and grompp.mdp. The restraints hold to conf.gro: give grompp `-r conf.gro`."""
    rotor, sleeve = (nano.nanotube(n, n, LENGTH, passivate=False) for n in (5, 10))
    system = bare_system((rotor + sleeve).moved(BOX / 2))
    velocities = np.random.default_rng(1).normal(0, np.sqrt(BOLTZMANN * 300 / 12.011), (len(system), 3))
    folder.mkdir(parents=True, exist_ok=True)
    write_gro(folder / "conf.gro", replace(system, box=np.diag(BOX), velocities=velocities, title="Nanotube bearing"))

    ends = sleeve.select(lambda x, y, z: abs(z) > abs(z).max() - 0.01)
    restraints = _section("position_restraints", [(atom,) for atom in ends], "1 1000 1000 1000")
    closing = "[ system ]\nNanotube bearing\n\n[ molecules ]\nRotor 1\nSleeve 1\n"
    sections = [FORCE_FIELD, _molecule("Rotor", rotor), _molecule("Sleeve", sleeve), restraints, closing]
    (folder / "topol.top").write_text("\n".join(sections))
    keys = PARAMETERS | {"nsteps": steps}
    (folder / "grompp.mdp").write_text("".join(f"{key} = {value}\n" for key, value in keys.items()))


def _molecule(name: str, tube: nano.Structure) -> str:
    bonds, neighbours = tube.bonds.tolist(), [[] for _ in range(len(tube))]
    for first, second in bonds:
        neighbours[first].append(second)
        neighbours[second].append(first)
    angles = [(a, b, c) for b, around in enumerate(neighbours) for a, c in combinations(around, 2)]
    dihedrals = [(a, b, c, d) for b, c in bonds for a in neighbours[b] for d in neighbours[c] if a != c and d != b]
    pairs = sorted({(min(a, d), max(a, d)) for a, _, _, d in dihedrals})
    atoms = "".join(f"{number} CG 1 MOL C {number} 0.0\n" for number in range(1, len(tube) + 1))
    terms = ("bonds", bonds, "3"), ("pairs", pairs, "1"), ("angles", angles, "2"), ("dihedrals", dihedrals, "1")
    return "\n".join([f"[ moleculetype ]\n{name} 3\n", f"[ atoms ]\n{atoms}", *(_section(*term) for term in terms)])


def _section(name: str, rows: list, ending: str) -> str:
    return f"[ {name} ]\n" + "".join(f"{' '.join(str(atom + 1) for atom in row)} {ending}\n" for row in rows)
