"""Writes the samples of a release into the current folder. Run it with that release, and give its format's number."""

import pickle
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import mdlite
from mdlite import nano

TAG = f"format{sys.argv[1]}"
OPTIONS = {"backend": "cpu", "threads": 1, "seed": 1}

lines = (Path(mdlite.__file__).parents[1] / "inputs/water.gro").read_text().splitlines()[2:-1]
molecules = zip(lines[::3], lines[1::3], lines[2::3])
kept = [line for atoms in molecules if max(map(float, atoms[0][20:44].split())) < 1.4 for line in atoms]
Path("corner.gro").write_text("\n".join(["Some water", str(len(kept)), *kept, "1.68 1.68 1.68", ""]))
system, settings = mdlite.load("corner.gro")
Path("corner.gro").unlink()
intervals = {"energy_interval": 10, "frame_interval": 20}
settings = replace(
    settings, coulomb_cutoff=0.65, vdw_cutoff=0.65, barostat="c-rescale", barostat_interval=5, steps=37, **intervals
)
simulation = mdlite.Simulation(system, settings, **OPTIONS)
simulation.run_to_files(f"water.{TAG}")
simulation.run(20)
frame = simulation.frame()
continued = {"water_positions": frame.positions, "water_conserved": frame.energies["Conserved En."]}

system, settings = nano.parameterize(nano.nanotube(3, 3, 0.5, passivate=False), "tersoff")
settings = replace(settings, steps=35, **intervals)
Path(f"tube.{TAG}.pickle").write_bytes(pickle.dumps((system, settings)))
nano.save(f"tube.{TAG}.mdlite", system, settings)
continued["tube_potential"] = mdlite.evaluate(system, settings, backend="cpu").potential
ensemble = mdlite.Ensemble(system, settings, temperatures=[300, 305], exchange_every=10, **OPTIONS)
ensemble.run_to_files(f"ensemble.{TAG}")
ensemble.run(20)
continued |= {"ensemble_positions": [each.positions for each in ensemble.systems], "ensemble_walk": ensemble.walk}
np.savez_compressed(f"continued.{TAG}.npz", **continued)
for pattern in "*.gro", "*.log", "*.previous.checkpoint":
    for path in Path().rglob(pattern):
        path.unlink()
