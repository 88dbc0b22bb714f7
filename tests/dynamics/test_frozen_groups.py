import numpy as np
import pytest

from mdlite import InputError

from . import toys
from .toys import BOLTZMANN, constraint_error, lattice, liquid, record, simulate

ALL_AXES = True, True, True


@pytest.mark.parametrize("integrator", ["md", "sd"])
def test_frozen_atoms_never_move(backend, integrator):
    system = liquid(toys.MIXTURE)
    firsts = np.flatnonzero(system.atom_types == 0)
    system.groups.update(Whole=np.flatnonzero(system.residue_numbers <= 8), Pinned=firsts[8:16], Flat=firsts[16:24])
    simulation = simulate(
        system,
        backend,
        frozen=(("Whole", ALL_AXES), ("Pinned", ALL_AXES), ("Flat", (False, True, False))),
        integrator=integrator,
        thermostat="v-rescale",
        barostat="c-rescale",
        barostat_time_constant=1.0,
        pressure=(3000.0, 3000.0),
        drift_removal_interval=1,
    )
    start = simulation.positions
    simulation.run(150)
    held = np.zeros((len(system), 3), bool)
    held[system.groups["Whole"]] = held[system.groups["Pinned"]] = held[system.groups["Flat"], 1] = True
    moved = abs(simulation.positions - start)
    assert simulation.box[0, 0] < 0.999 * system.box[0, 0]
    assert moved[held].max() < 1e-12 < moved[~held].min()
    assert not simulation.velocities[held].any()
    assert constraint_error(system, simulation.positions) < 1e-4


@pytest.mark.parametrize(
    ("shape", "atoms", "axes", "freedom"),
    [
        (toys.WATER, [0, 1, 2], ALL_AXES, 0),
        (toys.WATER, [0], ALL_AXES, 3),  # it turns about its oxygen
        (toys.WATER, [0, 1, 2], (True, True, False), 1),  # it slides along z
        (toys.RING, [0, 1], ALL_AXES, 7),
        (toys.ATOM, [0], (False, True, False), 2),
    ],
)
def test_degrees_of_freedom(shape, atoms, axes, freedom):
    system = lattice([shape] + [toys.ATOM] * 26)
    system.groups["Held"] = np.array(atoms)
    for drift_removal_interval, removed in (0, 0), (1, 3):
        simulation = simulate(system, frozen=(("Held", axes),), drift_removal_interval=drift_removal_interval)
        energies = simulation.frame().energies
        counted = 2 * energies["Kinetic En."] / (BOLTZMANN * energies["Temperature"])
        assert counted == pytest.approx(26 * 3 + freedom - removed)


def test_what_is_left_to_move_has_the_temperature_of_the_noise():
    system = lattice(toys.MIXTURE, side=4)
    firsts = np.flatnonzero(system.atom_types == 0)
    system.groups.update(Pinned=firsts[::3], Flat=firsts[1::3])
    frozen = ("Pinned", ALL_AXES), ("Flat", (False, False, True))
    series = record(simulate(system, integrator="sd", frozen=frozen), 30_000, every=20)
    assert series["Temperature"].mean() == pytest.approx(300, rel=0.01)


def test_freezing_everything_is_refused():
    with pytest.raises(InputError, match="no atom is free"):
        simulate(lattice([toys.ATOM]), frozen=(("System", ALL_AXES),))
