"""Replica exchange in water on one core, on two MPI ranks and on two threads. Use a quiet machine."""

import argparse
import filecmp
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import workloads

LAYOUTS = {"1 rank, 1 thread": (1, 1), "2 ranks, 1 thread each": (2, 1), "1 rank, 2 threads": (1, 2)}
LADDER = "--temperatures 300,304,308,312 --exchange-every 100 --seed 1"


def throughput(folder: Path, ranks: int, threads: int, launcher: str) -> float:
    """The ns/day of all replicas together."""
    inputs = f"conf.gro --top topol.top --mdp grompp.mdp {LADDER} --output {ranks}x{threads}"
    words = [sys.executable, *f"-m mdlite ensemble {inputs} --backend cpu --threads {threads} --json".split()]
    words = [*shlex.split(launcher), "-n", str(ranks), *words] if ranks > 1 else words
    as_root = dict.fromkeys(("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"), "1")
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, env=os.environ | as_root)
    if done.returncode:
        sys.exit(f"{shlex.join(words)} failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout)["total_ns_per_day"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launcher", default="mpirun --oversubscribe --bind-to none")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=4000, help="of a round")
    options = parser.parse_args()
    if min(options.rounds, options.steps) < 1:
        parser.error("use at least 1 round of 1 step.")

    with tempfile.TemporaryDirectory() as name:
        workloads.water(folder := Path(name), options.steps)
        speeds = np.array(
            [[throughput(folder, *each, options.launcher) for each in LAYOUTS.values()] for _ in range(options.rounds)]
        )
        tables = [path.name for path in (folder / "1x1").glob("*.?sv")]
        print(f"4 replicas of 2,652 atoms, {options.steps:,} steps. Medians of {options.rounds} rounds.\n")
        print("| Layout | ns/day in all | Over one core | Same tables |\n" + "|---" * 4 + "|")
        for (layout, (ranks, threads)), own in zip(LAYOUTS.items(), speeds.T):
            ratios = own / speeds[:, 0]
            same = filecmp.cmpfiles(folder / "1x1", folder / f"{ranks}x{threads}", tables, shallow=False)[0] == tables
            gain = f"{np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"
            print(f"| {layout} | {np.median(own):.1f} | {gain} | {'yes' if same else 'no'} |")


if __name__ == "__main__":
    main()
