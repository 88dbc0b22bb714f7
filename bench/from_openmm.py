"""What OpenMM's route costs.

python bench/from_openmm.py prepare   # `mdlite prepare` of villin without hydrogens, with no compiled kernels and with
python bench/from_openmm.py speed     # villin from GROMACS's files, against the same files through OpenMM
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from openmm import app

import mdlite
from mdlite.openmm import from_openmm
from mdlite.openmm.values import box_vectors

CASE = Path(__file__).parents[1] / "tests/data/cases/villin_amber_posres"


def time_prepare(threads: int) -> None:
    pdb = app.PDBFile(str(Path(app.__file__).parent / "data/test.pdb"))
    model = app.Modeller(pdb.topology, pdb.positions)
    model.delete([atom for atom in pdb.topology.atoms() if atom.residue.index >= 35 or atom.element.symbol == "H"])
    with tempfile.TemporaryDirectory() as folder:
        app.PDBFile.writeFile(model.topology, model.positions, f"{folder}/villin.pdb")
        command = [sys.executable, "-m", "mdlite", "prepare", f"{folder}/villin.pdb", "--threads", str(threads)]
        for cache in "empty", "filled":
            start, environment = time.perf_counter(), os.environ | {"MDLITE_CACHE": f"{folder}/cache"}
            subprocess.run([*command, "--output", f"{folder}/{cache}.mdlite"], env=environment, check=True)
            print(f"With the cache {cache}: {time.perf_counter() - start:.0f} s")


def compare_speed(threads: int, steps: int, rounds: int) -> None:
    read, settings = mdlite.load(CASE / "conf.gro", top=CASE / "topol.top")
    top = app.GromacsTopFile(str(CASE / "topol.top"), periodicBoxVectors=box_vectors(read.box))
    converted, its_own = from_openmm(top.createSystem(app.PME, constraints=app.HBonds), top.topology, read.positions)
    converted = replace(converted, velocities=read.velocities)
    cases = {
        "from GROMACS's files": (read, settings),
        "converted, with the same settings": (converted, settings),
        "converted, with OpenMM's conventions": (converted, its_own),
    }
    runs = {name: mdlite.Simulation(*case, backend="cpu", threads=threads, seed=1) for name, case in cases.items()}
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(rounds + 1):  # the first warms up
        for name, simulation in runs.items():
            start = time.perf_counter()
            simulation.run(steps)
            times[name].append((time.perf_counter() - start) / steps * 1e6)
    for name, (_, *each) in times.items():
        print(f"{name:40}{statistics.median(each):8.0f} µs/step ({min(each):.0f} to {max(each):.0f})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["prepare", "speed"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    if given.what == "prepare":
        time_prepare(given.threads)
    else:
        compare_speed(given.threads, given.steps, given.rounds)
