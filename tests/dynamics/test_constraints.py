from dataclasses import replace

import numpy as np
import pytest

from mdlite import Bath, InputError, SimulationError
from mdlite.lambdas import FreeEnergy
from mdlite.system import Interactions, StateB

from . import toys
from .toys import BAR, BOLTZMANN, NVE, constraint_error, kinetic_energy, lattice, record, simulate


def shake(system, positions, moves, free=True):
    """The corrections to the moves, and the sum of r . impulse, by Newton's method in FP64."""
    (pairs, lengths), mobility = toys.all_constraints(system), free / system.masses[:, None] * np.ones(3)
    incidence = np.zeros((len(pairs), len(system)))
    np.put_along_axis(incidence, pairs, [[-1, 1]], axis=1)
    old, multipliers = incidence @ positions, np.zeros(len(pairs))
    response = incidence[:, :, None] * old[:, None, :] * mobility
    for _ in range(8):
        new = incidence @ (positions + moves + np.tensordot(multipliers, response, 1))
        slopes = 2 * np.einsum("ia,ik,jak->ij", incidence, new, response, optimize=True)
        multipliers -= np.linalg.solve(slopes, (new**2).sum(axis=1) - lengths**2)
    return np.tensordot(multipliers, response, 1), multipliers @ (old**2).sum(axis=1)


def assert_follows_shake(system, simulation, free=True):
    positions, velocities, time_step = simulation.positions, simulation.velocities, NVE.time_step
    pressures = record(simulation, 20, every=1)["Pressure"]
    for pressure in pressures[:-1]:
        corrections, virial = shake(system, positions, velocities * time_step, free)
        earlier, velocities = velocities, velocities + corrections / time_step
        positions = positions + velocities * time_step
        twice_kinetic = kinetic_energy(system, earlier) + kinetic_energy(system, velocities)
        expected = (twice_kinetic + virial / time_step**2) / (3 * np.linalg.det(system.box)) * BAR
        assert pressure == pytest.approx(expected, rel=5e-3)
    np.testing.assert_allclose(simulation.positions, positions, rtol=0, atol=1e-5)
    np.testing.assert_allclose(simulation.velocities, velocities, rtol=0, atol=5e-4)


def test_every_shape_moves_and_presses_as_exact_constraints_make_it(backend):
    system = lattice(toys.EVERY_SHAPE)  # those at the origin straddle the boundary
    assert_follows_shake(system, simulate(system, backend))


def test_frozen_ends_of_constraints_act_as_infinite_masses(backend):
    system = lattice(toys.MIXTURE)
    firsts = np.flatnonzero(system.atom_types == 0)
    system.groups.update(Pinned=firsts[::3], Flat=firsts[1::3])
    free = np.ones((len(system), 3), bool)
    free[firsts[::3]] = free[firsts[1::3], 2] = False
    frozen = ("Pinned", (True, True, True)), ("Flat", (False, False, True))
    assert_follows_shake(system, simulate(system, backend, frozen=frozen), free)


def test_higher_order_and_more_iterations_are_more_accurate():
    system = lattice([toys.RING])

    def error(order, iterations):
        simulation = simulate(system, time_step=0.01, lincs_order=order, lincs_iterations=iterations)
        simulation.run(10)
        return constraint_error(system, simulation.positions)

    assert max(error(4, 0), error(1, 2)) < error(1, 0) / 5
    assert error(8, 2) < 1e-6


def test_with_sd_an_ideal_gas_presses_by_its_molecules_not_its_atoms():
    simulation = simulate(lattice(toys.MIXTURE, side=4), integrator="sd", baths=(Bath(time_constant=0.05),))
    series = record(simulation, 20_000, every=10)
    assert series["Pressure"].mean() == pytest.approx(64 * BOLTZMANN * 300 / series["Volume"][0] * BAR, rel=0.02)
    assert series["Temperature"].mean() == pytest.approx(300, rel=0.01)


def test_a_rough_start_is_constrained(backend):
    system = lattice(toys.MIXTURE)
    rough = system.positions + np.random.default_rng(2).normal(0, 0.005, system.positions.shape)
    assert constraint_error(system, rough) > 0.1
    assert constraint_error(system, simulate(replace(system, positions=rough), backend).positions) < 1e-5


@pytest.mark.parametrize(("hydrogen", "in_state_b"), [(1.0, False), (4.0, False), (4.0, True)])
def test_small_clusters_get_all_the_sweeps_that_their_masses_need(hydrogen, in_state_b):
    """Heavy hydrogens on a light carbon couple the bonds of a methyl group eight times as strongly."""
    light, changes = lattice([toys.HYDROXYL, toys.METHYL]), {}
    masses = np.select([light.masses == 1, light.masses == 12], [hydrogen, 15 - 3 * hydrogen], light.masses)
    system = replace(light, masses=masses)
    if in_state_b:
        system = replace(light, state_b=StateB(np.arange(len(light)), masses, light.charges, light.atom_types))
        changes = {"free_energy": FreeEnergy(initial_lambda=1.0)}
    simulation = simulate(system, time_step=0.01, **changes)
    simulation.run(10)
    assert constraint_error(system, simulation.positions) < 2e-6


@pytest.mark.parametrize("atom", [2, 7], ids=["cluster", "network"])
def test_a_failed_constraint_stops_the_run_at_its_last_good_step(backend, atom):
    system = lattice(toys.MIXTURE)
    simulation = simulate(system, backend)
    simulation.run(3)
    positions, velocities = simulation.positions, simulation.velocities
    velocities[atom] = 150 * np.cross(positions[atom] - positions[atom - 1], [0, 0, 10])
    simulation.velocities = velocities
    with pytest.raises(SimulationError, match=rf"constraint failed at step 3: atoms .*\b{atom + 1}\b"):
        simulation.run(10)
    assert simulation.step == 3
    np.testing.assert_allclose(simulation.positions, positions, rtol=0, atol=1e-9)


def test_contradictory_constraints_are_refused():
    system = lattice([toys.TRIANGLE])
    impossible = Interactions(system.constraints.atoms, np.tile([[0.1], [0.1], [0.3]], (27, 1)))
    with pytest.raises(InputError, match="cannot be constrained"):
        simulate(replace(system, constraints=impossible))


def test_a_constraint_listed_twice_counts_once():
    system = lattice(toys.MIXTURE)
    atoms, lengths = system.constraints.atoms, system.constraints.parameters
    twice = replace(system, constraints=Interactions(np.vstack([atoms, atoms[:, ::-1]]), np.vstack([lengths] * 2)))
    assert simulate(twice).frame().energies == simulate(system).frame().energies


def test_semi_heavy_water_stays_rigid():
    system = lattice([toys.WATER._replace(masses=[16, 1, 2])])
    simulation = simulate(system)
    simulation.run(100)
    assert constraint_error(system, simulation.positions) < 1e-5
