from dataclasses import replace

import numpy as np
import pytest

import mdlite
from mdlite import InputError
from mdlite.io.gro import read_gro

from . import toys
from .toys import NVE, lattice, liquid, simulate

GAS = lattice([toys.ATOM], side=4)
RATES = (0.2, 0.0, -0.1, 1.0, -0.9, 0.8)  # nm/ps
BOX_RATES = np.array([[0.2, 0, 0], [1.0, 0, 0], [-0.9, 0.8, -0.1]])


def test_free_atoms_fly_straight_on_through_a_deforming_box(backend):
    """As in GROMACS 2024 and later, only the box is moved."""
    simulation = simulate(GAS, backend, deformation=RATES)
    velocities, thermal = simulation.velocities, simulation.frame().energies["Kinetic En."]
    flow = GAS.positions @ BOX_RATES / 2.8
    assert toys.kinetic_energy(GAS, velocities - flow) == pytest.approx(thermal, rel=1e-3)
    simulation.run(500)
    np.testing.assert_allclose(simulation.box, GAS.box + BOX_RATES, atol=1e-6)
    np.testing.assert_allclose(simulation.velocities, velocities, atol=1e-3)
    np.testing.assert_allclose(simulation.positions, GAS.positions + velocities, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("case", ["liquid", "tip4p_pme"])
def test_a_box_that_tilts_too_far_takes_other_vectors_and_the_forces_follow(backend, case):
    system, settings = (liquid([toys.ATOM, toys.HYDROXYL], 7), NVE) if case == "liquid" else toys.load_case(case)
    side, rates = system.box[0, 0], np.array([0, 0, 0, 3.0, -2.8, 2.9])
    settings = replace(settings, deformation=tuple(rates * side), add_flow=True, barostat="no", thermostat="v-rescale")
    simulation, frames = simulate(system, backend, settings), []
    simulation.add_reporter(frames.append, 1, atoms=True)
    simulation.run(103)
    assert abs(np.tril(simulation.box, -1)).max() < 0.501 * side and simulation.box[1, 0] < 0 > simulation.box[2, 1]
    assert abs(np.diff([frame.positions for frame in frames], axis=0)).max() < 0.1
    for frame in frames[82::3]:
        fresh = mdlite.evaluate(
            replace(system, positions=frame.positions, box=frame.box), settings, backend="cpu", threads=1
        )
        assert np.linalg.norm(frame.forces - fresh.forces) < 2e-3 * np.linalg.norm(fresh.forces)


@pytest.mark.slow
def test_the_last_structure_holds_the_flow_at_its_own_positions(tmp_path):
    simulation = simulate(GAS, deformation=RATES, steps=600)
    simulation.run_to_files(tmp_path / "md")
    end = read_gro(tmp_path / "md.gro")
    assert abs(end.positions - simulation.positions).max() > 1
    onward = simulate(replace(GAS, positions=end.positions, velocities=end.velocities, box=end.box), deformation=RATES)
    relative = simulation.velocities - simulation.positions @ np.linalg.solve(simulation.box, BOX_RATES)
    thermal = toys.kinetic_energy(GAS, relative - relative.mean(axis=0))
    assert onward.frame().energies["Kinetic En."] == pytest.approx(thermal, rel=2e-3)


@pytest.mark.slow
def test_a_barostat_holds_the_other_axes_of_a_stretched_box():
    coupling = dict(barostat="berendsen", barostat_shape="semi-isotropic", barostat_time_constant=0.2)
    coupling |= dict(pressure=(200.0, 0.0), compressibility=(5e-3, 0.0), barostat_interval=5, integrator="sd")
    simulation = simulate(GAS, deformation=(0, 0, 0.1, 0, 0, 0), **coupling)
    series = toys.record(simulation, 5000, every=10)
    assert series["Box-Z"] == pytest.approx(2.8 + 0.1 * series["time"], abs=1e-5)
    assert (series["Pres-XX"] + series["Pres-YY"])[100:].mean() / 2 == pytest.approx(200, rel=0.05)


def test_a_barostat_and_a_deformation_cannot_share_an_element():
    with pytest.raises(InputError, match="Set its compressibility to 0"):
        simulate(GAS, barostat="berendsen", deformation=RATES)
    with pytest.raises(InputError, match="no box to deform"):
        simulate(replace(GAS, box=np.zeros((3, 3))), deformation=RATES)
