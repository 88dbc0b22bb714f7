"""Averages that need the whole pressure tensor, from the same files in mdlite and in GROMACS."""

import subprocess

import numpy as np
import pyedr
import pytest

import mdlite

pytestmark = pytest.mark.slow

BLOCKS = 20
TOPOLOGY = """
[ defaults ]
1 2 no 1 1
[ atomtypes ]
Ar 18 39.948 0 A 0.3405 0.996
[ moleculetype ]
Ar 1
[ atoms ]
1 Ar 1 AR AR 1 0
[ system ]
Argon
[ molecules ]
Ar {}
"""
MDP = """
dt = 0.01
nstcalcenergy = 20
nstenergy = 20
nstlog = 0
rcoulomb = 0.85
rvdw = 0.85
vdw-modifier = force-switch
rvdw-switch = 0.75
verlet-buffer-tolerance = 1e-4
gen-vel = yes
gen-seed = 1
ld-seed = 1
tcoupl = v-rescale
nsttcouple = 10
tc-grps = System
tau-t = 1
"""


def averages(folder, cells, spacing, height, keys, names):
    """Of face-centred cubic argon in a box of this `height` (nm). For each engine, the means and their errors."""
    corners = np.indices(cells).reshape(3, -1).T
    positions = (corners[:, None] + [[0, 0, 0], [0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]]).reshape(-1, 3) * spacing
    atoms = [f"{n:5}AR      AR{n:5}{x:8.3f}{y:8.3f}{z:8.3f}" for n, (x, y, z) in enumerate(positions, 1)]
    box = f"{cells[0] * spacing} {cells[1] * spacing} {height}"
    (folder / "conf.gro").write_text("\n".join(["Argon", str(len(atoms)), *atoms, box, ""]))
    (folder / "topol.top").write_text(TOPOLOGY.format(len(atoms)))
    (folder / "grompp.mdp").write_text(MDP + "".join(f"{key} = {value}\n" for key, value in keys.items()))
    for words in "grompp -maxwarn 2 -o theirs.tpr", "mdrun -nt 1 -deffnm theirs":
        subprocess.run(["gmx", *words.split()], cwd=folder, check=True, capture_output=True)
    inputs = mdlite.load(folder / "conf.gro", top=folder / "topol.top", mdp=folder / "grompp.mdp")
    mdlite.Simulation(*inputs, backend="cpu", threads=1).run_to_files(folder / "ours")
    for engine in "ours", "theirs":
        table = pyedr.edr_to_dict(folder / f"{engine}.edr")
        settled = np.array([table[name][1:].reshape(BLOCKS + 5, -1).mean(axis=1)[5:] for name in names])
        means, errors = settled.mean(axis=1), settled.std(axis=1, ddof=1) / np.sqrt(BLOCKS)
        print(engine, *(f"{name} {mean:.6g} +- {error:.2g};" for name, mean, error in zip(names, means, errors)))
        yield means, errors


def test_liquid_argon_has_the_surface_tension_that_gromacs_gives(tmp_path):
    keys = {"nsteps": 600_000, "gen-temp": 170, "ref-t": 85}
    (ours, our_error), (theirs, their_error) = averages(tmp_path, (4, 4, 6), 0.59, 9.0, keys, ["#Surf*SurfTen"])
    error = np.hypot(our_error, their_error)
    assert error < 0.05 * theirs and abs(ours - theirs) < 3 * error


def test_a_stressed_crystal_takes_the_box_that_gromacs_gives(tmp_path):
    keys = {"nsteps": 100_000, "gen-temp": 60, "ref-t": 30, "pcoupl": "parrinello-rahman", "pcoupltype": "anisotropic"}
    keys |= {"tau-p": 5, "nstpcouple": 2, "compressibility": "4e-5 " * 6, "ref-p": "500 100 300 150 -100 50"}
    names = [f"Box-{element}" for element in ("XX", "YY", "ZZ", "YX", "ZX", "ZY")]
    (ours, our_error), (theirs, their_error) = averages(tmp_path, (4, 4, 4), 0.535, 2.14, keys, names)
    error, strains = np.hypot(our_error, their_error), theirs - ([theirs[:3].mean()] * 3 + [0] * 3)
    assert error.max() < 0.02 * abs(strains).max() and (abs(ours - theirs) < 3.5 * error).all()
