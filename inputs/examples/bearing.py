"""Spin one nanotube inside another, and plot the friction. Usage: python bearing.py [STEPS]"""

import sys
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np

import mdlite
from mdlite import nano

design = nano.nanotube(5, 5, length=2.0) + nano.nanotube(10, 10, length=2.0)
system, settings = nano.parameterize(design, "uff")
rotor, sleeve = design.select(part=0), design.select(part=1)
jigs = nano.RotaryMotor(rotor, "z", speed=6.0), nano.Anchor(design.select(lambda x, y, z: abs(z) > 0.85, part=1))
system = replace(mdlite.minimize(system, settings).system, jigs=jigs)
baths = mdlite.Bath(rotor, 300, internal=True), mdlite.Bath(sleeve, 300)
simulation, rows = mdlite.Simulation(system, replace(settings, baths=baths), seed=1), []
simulation.add_reporter(lambda frame: rows.append([frame.energies[f"Motor 1 {key}"] for key in ("angle", "work")]), 100)
simulation.run(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)

angle, work = np.transpose(rows[len(rows) // 10 :])  # without the start, whose work goes into the spin
torque = np.polyfit(angle, work, 1)[0]
print(title := f"Friction torque: {torque:.2f} kJ/mol at 6 rad/ps and 300 K")
plt.plot(angle / (2 * np.pi), work - work[0])
plt.gca().set(xlabel="Turns", ylabel="Work against friction (kJ/mol)", title=title)
plt.savefig("bearing.png")
