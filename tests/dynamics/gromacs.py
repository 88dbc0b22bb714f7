"""The same few steps of 707 rigid waters in mdlite and in double-precision GROMACS."""

import shutil
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyedr

import mdlite
from mdlite.io.gro import read_gro, write_gro
from tests.gmx import gmx

from .toys import CASES

WATER = CASES / "spc_reaction_field"
GROUPS = {
    "System": (0, 707),
    "Few": (0, 7),
    "Many": (7, 707),
    "Left": (0, 300),
    "Right": (300, 707),
}
STEPS = 20
BASE = {
    **{
        "coulombtype": "reaction-field",
        "rcoulomb": 0.9,
        "rvdw": 0.9,
        "vdw-modifier": "force-switch",
        "rvdw-switch": 0.7,
    },
    **{"dt": 0.002, "nsteps": STEPS, "nstcalcenergy": 1, "nstenergy": 1, "nstcomm": 5, "verlet-buffer-tolerance": 1e-5},
}


class Run(NamedTuple):
    energies: dict  # each an array over the steps
    end: object  # the last .gro file
    units: dict


def _read(prefix):
    edr = prefix.with_suffix(".edr")
    return Run(pyedr.edr_to_dict(edr), read_gro(prefix.with_suffix(".gro")), pyedr.get_unit_dictionary(edr))


def run_both(folder, changes, margin=0.0, program="gmx_d"):
    """mdlite's run, then GROMACS's. `margin` (nm) is left empty on each side of the water."""
    start = mdlite.load(WATER / "conf.gro", top=shutil.copy(WATER / "topol.top", folder))[0]
    write_gro(
        folder / "conf.gro", replace(start, positions=start.positions + margin, box=start.box + 2 * margin * np.eye(3))
    )
    (folder / "grompp.mdp").write_text("".join(f"{key} = {value}\n" for key, value in (BASE | changes).items()))
    numbers = {name: "\n".join(map(str, np.arange(3 * first, 3 * end) + 1)) for name, (first, end) in GROUPS.items()}
    (folder / "index.ndx").write_text("".join(f"[ {name} ]\n{atoms}\n" for name, atoms in numbers.items()))
    gmx(folder, "grompp -n index.ndx -maxwarn 5 -o theirs.tpr", "mdrun -nt 1 -deffnm theirs", program=program)
    inputs = {"top": folder / "topol.top", "mdp": folder / "grompp.mdp", "index": folder / "index.ndx"}
    simulation = mdlite.Simulation(*mdlite.load(folder / "conf.gro", **inputs), backend="cpu", threads=1, seed=1)
    simulation.run_to_files(folder / "ours")
    return _read(folder / "ours"), _read(folder / "theirs")
