"""Pull a (5, 5) nanotube until it breaks, and plot the force: python break_nanotube.py [NM_PER_PS] [FORCEFIELD]"""

import sys
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import mdlite
from mdlite import nano

speed = float(sys.argv[1]) if sys.argv[1:] else 0.02
forcefield = sys.argv[2] if sys.argv[2:] else "lindsay-broido"
tube = nano.nanotube(5, 5, 4.0, passivate=False)
held, pulled = tube.select(lambda x, y, z: z < -1.5), tube.select(lambda x, y, z: z > 1.5)
system, settings = nano.parameterize(tube, forcefield)
system = mdlite.minimize(system, settings).system
system = replace(system, jigs=(nano.Anchor(held), nano.LinearMotor(pulled, "z", speed=speed, name="Pull")))
simulation, frames = mdlite.Simulation(system, settings, seed=1), []
steps = round(2.0 / speed / settings.time_step)  # for 2 nm
simulation.add_reporter(frames.append, every=steps // 100, atoms=True)
simulation.run(steps)

distance, work = (np.array([frame.energies[f"Pull {name}"] for frame in frames]) for name in ("distance", "work"))
force = np.diff(work) / np.diff(distance) * 1.6605e-3  # from kJ/mol/nm to nN
print(f"The force peaks at {force.max():.0f} nN, after {distance[force.argmax()]:.2f} nm.")

figure, (curve, *views) = plt.subplots(4, height_ratios=[4, 1, 1, 1], figsize=(6, 7), layout="constrained")
curve.plot((distance[1:] + distance[:-1]) / 2, force)
curve.set(xlabel="Extension (nm)", ylabel="Force (nN)", title=f"A (5, 5) nanotube, {Path(forcefield).name}, 300 K")
for view, index in zip(views, (0, force.argmax(), -1)):
    positions = frames[index].positions
    first, second = np.nonzero(np.triu(np.linalg.norm(positions[:, None] - positions, axis=2) < 0.21, 1))
    view.plot(positions[[first, second], 2], positions[[first, second], 0], color="0.3", linewidth=0.6, clip_on=False)
    view.set(xlim=(-2.3, 5.8), ylim=(-0.7, 0.7), aspect="equal")
    view.text(5.8, 0, f"{distance[index]:.2f} nm", ha="right", va="center")
    view.axis("off")
figure.savefig("break_nanotube.png", dpi=100)
