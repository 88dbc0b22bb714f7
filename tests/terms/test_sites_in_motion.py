from dataclasses import replace

import numpy as np
import pytest

import mdlite
from mdlite.physics.virtual_sites import with_sites_placed


@pytest.mark.slow
def test_sites_follow_their_parents_across_the_boundary_and_energy_is_kept(chains, backend):
    system, settings = chains
    terms = {name: listed for name, listed in system.terms.items() if name != "position_restraint"}
    system = replace(system, terms=terms, velocities=np.tile([3.0, -4.0, 5.0], (len(system), 1)))
    settings = replace(settings, barostat="no", drift_removal_interval=0, time_step=0.0002)
    simulation, totals = mdlite.Simulation(system, settings, backend=backend, threads=1, seed=1), []
    simulation.add_reporter(lambda frame: totals.append(frame.energies["Total Energy"]), 100)
    simulation.run(3000)
    assert simulation.positions == pytest.approx(with_sites_placed(system, simulation.positions), abs=1e-6)
    assert np.ptp(totals) < 0.5  # kJ/mol, of some hundreds that change hands
