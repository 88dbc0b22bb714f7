from dataclasses import replace

import numpy as np
import pytest

import mdlite
from mdlite import InputError

from . import toys
from .toys import BOLTZMANN, CASES, lattice, liquid, record, simulate


def momenta(system, group):
    atoms = system.groups[group]
    masses, positions, velocities = system.masses[atoms], system.positions[atoms], system.velocities[atoms]
    return masses @ velocities, masses @ np.cross(positions - np.average(positions, 0, masses), velocities)


def test_a_group_loses_its_momentum_and_other_atoms_keep_theirs(backend):
    simulation = simulate(
        lattice([toys.ATOM], side=4), backend, drift_removal_interval=5, drift_removal_groups=("Odd",)
    )
    simulation.velocities += [0.3, 0.0, -0.1]
    before = simulation.system
    simulation.run(3)
    assert abs(momenta(simulation.system, "Odd")[0]).max() < 1e-3
    assert momenta(simulation.system, "Even")[0] == pytest.approx(momenta(before, "Even")[0], rel=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("integrator", ["md", "md-vv"])
def test_molecules_far_from_the_origin_stop_turning(backend, integrator):
    rings = lattice([toys.HINGE], side=2)
    random = np.random.default_rng(0).normal(0, 0.3, rings.positions.shape)
    system = replace(rings, box=np.zeros((3, 3)), positions=rings.positions + 500, velocities=random)
    removal = dict(drift_removal_interval=5, drift_removal_groups=("Even", "Odd"), drift_removal_mode="angular")
    simulation = simulate(system, backend, integrator=integrator, continuation=True, **removal)
    assert abs(momenta(simulation.system, "Odd")[1]).max() > 1
    series = record(simulation, 13, every=1)
    for group in "Even", "Odd":
        assert abs(np.array(momenta(simulation.system, group))).max() < 5e-3
    freedom = 2 * series["Kinetic En."] / series["Temperature"] / BOLTZMANN
    assert freedom == pytest.approx(8 * 7 - 2 * 6)


@pytest.mark.slow
def test_the_conserved_energy_accounts_for_the_removal():
    series = record(simulate(liquid(), drift_removal_interval=50, drift_removal_groups=("Even", "Odd")), 4000, every=25)
    assert np.ptp(series["Conserved En."]) < 0.05 * np.ptp(series["Total Energy"])


def test_a_held_group_cannot_lose_its_rotation():
    with pytest.raises(InputError, match="nothing holds them"):
        simulate(liquid(), drift_removal_interval=5, drift_removal_mode="angular", frozen=(("Odd", (True,) * 3),))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("comm-grps = Water SOL", r"\(comm-grps\): atom 1 \(SOL\) is in 2 of these groups"),
        ("comm-grps = Water MEMB", r"\(comm-grps\): there is no group 'MEMB'"),
        ("acc-grps = Ions\naccelerate = 1 0 0", r"\(acc-grps\): there is no group 'Ions'"),
    ],
)
def test_groups_must_exist_and_be_apart(line, message, tmp_path):
    (tmp_path / "md.mdp").write_text(line)
    folder = CASES / "spc_reaction_field"
    with pytest.raises(InputError, match=message):
        mdlite.Simulation(*mdlite.load(folder / "conf.gro", top=folder / "topol.top", mdp=tmp_path / "md.mdp"))
