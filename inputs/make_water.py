"""Make water.gro: melt a lattice of randomly turned SPC/E molecules, and equilibrate it at 300 K."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import mdlite

MOLECULES, DENSITY = 884, 997.0  # kg/m^3
MOLECULE = {"OW": (0, 0, 0), "HW1": (0.08165, 0.05774, 0), "HW2": (-0.08165, 0.05774, 0)}  # nm
SIDE = (MOLECULES * 18.0154 * 1.66053907 / DENSITY) ** (1 / 3)  # nm


def lattice() -> str:
    random = np.random.default_rng(1)
    sites = random.permutation(np.indices((10, 10, 10)).reshape(3, -1).T)[:MOLECULES] * SIDE / 10
    lines = ["SPC/E water at 300 K and 997 kg/m3", str(3 * MOLECULES)]
    for number, site in enumerate(sites, 1):
        turn = Rotation.from_quat(random.standard_normal(4))
        for name, (x, y, z) in zip(MOLECULE, site + turn.apply(list(MOLECULE.values()))):
            lines.append(f"{number:5}SOL  {name:>5}{len(lines) - 1:5}{x:8.3f}{y:8.3f}{z:8.3f}")
    return "\n".join([*lines, f"{SIDE:10.5f}" * 3, ""])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "lattice.gro").write_text(lattice())
        system, settings = mdlite.load(Path(folder, "lattice.gro"))
        mdlite.Simulation(system, replace(settings, steps=50_000), seed=1, threads=1).run_to_files(Path(folder, "md"))
        Path(__file__).with_name("water.gro").write_text(Path(folder, "md.gro").read_text())
        print(Path(folder, "md.log").read_text())
