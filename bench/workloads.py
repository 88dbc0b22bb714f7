"""The benchmarks' input files, made from the tests' reference cases."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

import mdlite
from mdlite.io.gro import write_gro

CASES = Path(__file__).parents[1] / "tests/data/cases"
OUTPUT = {"nstcalcenergy": 100, "nstenergy": 100, "nstlog": 1000, "nstxout-compressed": 1000}


def water(folder: Path, steps: int, copies: int = 1) -> None:
    """SPC/E with PME: 2,652 atoms, repeated `copies` times along each axis."""
    source = CASES / "spce_pme"
    _copy(source, folder, {"nsteps": steps} | {f"fourier-n{axis}": 28 * copies for axis in "xyz"})
    topology = (source / "topol.top").read_text()
    (folder / "topol.top").write_text(topology.replace("SOL 884", f"SOL {884 * copies**3}"))

    system = mdlite.load(source / "conf.gro")[0]
    molecules = system.positions.reshape(-1, 3, 3)
    side = system.box.diagonal()
    whole = (molecules - side * np.rint((molecules - molecules[:, :1]) / side)).reshape(-1, 3)
    shifts = np.indices((copies,) * 3).reshape(3, -1).T * side
    tiled = {
        name: np.concatenate([getattr(system, name)] * len(shifts))
        for name in ("velocities", "masses", "atom_names", "residue_names")
    }
    positions = (shifts[:, None] + whole).reshape(-1, 3)
    numbers = np.arange(len(positions)) // 3 + 1
    write_gro(
        folder / "conf.gro",
        replace(system, positions=positions, box=system.box * copies, residue_numbers=numbers, **tiled),
    )


def villin(folder: Path, steps: int) -> None:
    """A restrained protein in TIP3P water: 6,679 atoms."""
    _copy(CASES / "villin_amber_posres", folder, {"nsteps": steps})


def _copy(source: Path, folder: Path, changes: dict[str, int]) -> None:
    """At constant volume, with the same output for every system."""
    shutil.copytree(source, folder, dirs_exist_ok=True)
    keys = dict(re.findall(r"(?m)^(\S+)\s*=\s*(.*)", (source / "grompp.mdp").read_text()))
    keys |= OUTPUT | changes | {"pcoupl": "no"}
    (folder / "grompp.mdp").write_text("".join(f"{key} = {value}\n" for key, value in keys.items()))
