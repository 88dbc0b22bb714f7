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


def diamondoid(folder: Path, steps: int) -> None:
    """148 atoms in a box so large that all pairs are within the cut-off."""
    _copy(CASES / "diamondoid_vacuum", folder, {"nsteps": steps})


def two_atoms(folder: Path, steps: int) -> None:
    """The cost of a step itself, so output is rare."""
    _copy(CASES / "diamondoid_vacuum", folder, {"nsteps": steps} | dict.fromkeys(OUTPUT, 10_000))
    sections = {
        "defaults": "1 2",
        "atomtypes": "N 14.007 0 A 0.33 0.3",
        "moleculetype": "N2 1",
        "atoms": "1 N 1 N2 N1 1\n2 N 1 N2 N2 1",
        "bonds": "1 2 1 0.11 500000",
        "system": "Nitrogen",
        "molecules": "N2 1",
    }
    (folder / "topol.top").write_text("".join(f"[ {name} ]\n{lines}\n" for name, lines in sections.items()))
    atoms = [
        f"    1N2      N{number}{number:5}{x:8.3f}   5.000   5.000{speed:8.4f}{speed:8.4f}  0.0000"
        for number, x, speed in ((1, 5.0, 0.3), (2, 5.11, -0.3))
    ]
    (folder / "conf.gro").write_text("\n".join(["Nitrogen", "2", *atoms, "10 10 10", ""]))


def _copy(source: Path, folder: Path, changes: dict[str, int]) -> None:
    """At constant volume, with the same output for every system."""
    shutil.copytree(source, folder, dirs_exist_ok=True)
    keys = dict(re.findall(r"(?m)^(\S+)\s*=\s*(.*)", (source / "grompp.mdp").read_text()))
    keys |= OUTPUT | changes | {"pcoupl": "no"}
    (folder / "grompp.mdp").write_text("".join(f"{key} = {value}\n" for key, value in keys.items()))
