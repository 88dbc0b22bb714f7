"""Run mdlite and GROMACS in turn on the same files, and compare their whole-step speed. Use a quiet machine."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import workloads
from bearing import bearing

SMALL = 1000  # atoms, below which each engine runs at its better thread count
SYSTEMS = {  # how to write the files, and the steps of a round
    "water": (workloads.water, 10_000),
    "large-water": (partial(workloads.water, copies=2), 2_000),
    "villin": (workloads.villin, 4_000),
    "diamondoid": (workloads.diamondoid, 50_000),
    "bearing": (bearing, 20_000),
    "two-atoms": (workloads.two_atoms, 500_000),
}


def call(folder: Path, program: str, words: str) -> str:
    done = subprocess.run([program, *words.split()], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{program} {words} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def slope(times: np.ndarray, energies: np.ndarray) -> float:
    """Without step 0, whose energy is that of the file's rounded coordinates."""
    return float(np.polyfit(times[1:], energies[1:], 1)[0])


def run_mdlite(folder: Path, restraints: str, threads: int) -> tuple[float, float]:
    """ns/day, and the drift in kJ/mol/ps."""
    inputs = f"conf.gro --top topol.top --mdp grompp.mdp --restraints {restraints}"
    result = json.loads(
        call(folder, sys.executable, f"-m mdlite run {inputs} --backend cpu --threads {threads} --json")
    )
    table = np.genfromtxt(folder / "md.csv", delimiter=",", names=True)
    return result["ns_per_day"], slope(table["time"], table["Conserved_En"])


def run_gromacs(folder: Path, restraints: str, threads: int, gmx: str) -> tuple[float, float]:
    """Likewise. GROMACS picks its own pair list, but keeps the given cut-off and grid."""
    call(folder, gmx, f"-nobackup grompp -r {restraints} -o gmx.tpr")
    call(folder, gmx, f"-nobackup mdrun -deffnm gmx -ntmpi 1 -ntomp {threads} -nb cpu -pme cpu -notunepme")
    speed = re.findall(r"Performance:\s+(\S+)", (folder / "gmx.log").read_text())[-1]
    words = [gmx, "-nobackup", "energy", "-f", "gmx.edr", "-xvg", "none"]
    subprocess.run(words, cwd=folder, input=b"Conserved-En.\n\n", capture_output=True, check=True)
    return float(speed), slope(*np.loadtxt(folder / "energy.xvg").T)


def race(name: str, folder: Path, options: argparse.Namespace) -> str:
    write, steps = SYSTEMS[name]
    write(folder, options.steps or steps)
    atoms = int((folder / "conf.gro").read_text().splitlines()[1])
    shared = folder, "restraint.gro" if (folder / "restraint.gro").exists() else "conf.gro"
    counts = sorted({1, options.threads}) if atoms < SMALL else [options.threads]
    engines = partial(run_mdlite, *shared), partial(run_gromacs, *shared, gmx=options.gmx)
    rounds = np.array([[max(map(engine, counts)) for engine in engines] for _ in range(options.rounds)])
    ratios = rounds[:, 0, 0] / rounds[:, 1, 0]
    speeds, drifts = np.median(rounds[..., 0], axis=0), rounds[..., 1].mean(axis=0) / atoms
    cells = [name, f"{atoms:,}", f"{np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"]
    return f"| {' | '.join([*cells, *(f'{speed:.1f}' for speed in speeds), *(f'{drift:.1e}' for drift in drifts)])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gmx", default="gmx", help="the GROMACS program; conda-forge's suits the processor")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, help="of a round; by default each system has its own")
    options = parser.parse_args()
    if not (gmx := shutil.which(options.gmx)):
        parser.error(f"{options.gmx} was not found. Install GROMACS from conda-forge, or give its path with --gmx.")
    if options.rounds < 1 or (options.steps is not None and options.steps < 200):
        parser.error("use at least 1 round of 200 steps.")
    options.gmx = str(Path(gmx).absolute())

    build = dict(re.findall(r"(?m)^([\w ]+):\s+(.*)", call(Path(), options.gmx, "--version")))
    print(f"GROMACS {build['GROMACS version']}, {build['SIMD instructions']}, {build['Precision']} precision")
    print(f"{options.threads} threads. Speeds are medians of {options.rounds} rounds; drift is in kJ/mol/ps/atom.\n")
    print("| System | Atoms | mdlite / GROMACS | mdlite ns/day | GROMACS ns/day | mdlite drift | GROMACS drift |")
    print("|---" * 7 + "|")
    for name in options.systems:
        with tempfile.TemporaryDirectory() as folder:
            print(race(name, Path(folder), options), flush=True)


if __name__ == "__main__":
    main()
