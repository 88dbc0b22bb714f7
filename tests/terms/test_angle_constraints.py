from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import mdlite

GROMOS = Path(__file__).parent / "data/gromos"


@pytest.mark.slow
def test_the_coupled_triangles_of_h_angles_hold(tmp_path, backend):
    """The NH3 group gives the coupling an eigenvalue of 2.4, on which plain sweeps diverge."""
    text = (GROMOS / "grompp.mdp").read_text()
    (tmp_path / "a.mdp").write_text("\n".join(line for line in text.splitlines() if not line.startswith("constraints")))
    with (tmp_path / "a.mdp").open("a") as file:
        file.write("\nconstraints = h-angles\n")
    system, settings = mdlite.load(GROMOS / "conf.gro", top=GROMOS / "topol.top", mdp=tmp_path / "a.mdp")
    settings = replace(settings, time_step=0.002, continuation=False)
    simulation = mdlite.Simulation(system, settings, backend=backend, threads=1, seed=1)
    simulation.run(100)
    bonds = np.diff(simulation.positions[system.constraints.atoms], axis=1)[:, 0]
    bonds -= np.rint(bonds / system.box.diagonal()) * system.box.diagonal()
    assert np.linalg.norm(bonds, axis=1) == pytest.approx(system.constraints.parameters[:, 0], rel=1e-5)
