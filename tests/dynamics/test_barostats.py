from dataclasses import replace

import numpy as np
import pytest

import mdlite
from mdlite import Bath, InputError, SimulationError

from . import toys
from .toys import BAR, BOLTZMANN, NVE, lattice, liquid, record, simulate

BAROSTATS = "c-rescale", "parrinello-rahman", "berendsen"
GAS = lattice([toys.ATOM], side=4)  # at 120 bar
SQUEEZE = dict(barostat_time_constant=1.0, barostat_interval=5, pressure=(2000.0, 2000.0), compressibility=(5e-5, 5e-5))


def test_semi_isotropic_berendsen_scales_box_and_atoms_by_the_pressure_along_each_axis(backend):
    box = np.array([[2.8, 0, 0], [0.7, 2.8, 0], [-0.9, 1.1, 2.8]])
    coupling = SQUEEZE | dict(pressure=(-300.0, 900.0), compressibility=(1e-4, 2e-4), barostat_shape="semi-isotropic")
    simulation = simulate(replace(GAS, box=box), backend, barostat="berendsen", **coupling)
    simulation.velocities = simulation.velocities * [1, 2, 4]
    positions, velocities = simulation.positions, simulation.velocities
    for step in range(40):
        positions = positions + velocities * NVE.time_step
        if step % 5 == 0:
            x, y, z = GAS.masses @ velocities**2 / np.linalg.det(box) * BAR
            scale = np.exp(0.01 / 3 * np.array([1e-4 * ((x + y) / 2 + 300)] * 2 + [2e-4 * (z - 900)]))
            positions, box = positions * scale, box * scale
    simulation.run(40)
    np.testing.assert_allclose(simulation.box, box, rtol=3e-7)
    np.testing.assert_allclose(simulation.positions, positions, rtol=0, atol=2e-6)


def test_changes_below_the_precision_of_a_float_add_up():
    coupling = SQUEEZE | dict(barostat_interval=1, compressibility=(1e-8, 1e-8))
    simulation = simulate(GAS, barostat="berendsen", **coupling)
    excess = simulation.frame().energies["Pressure"] - 2000
    simulation.run(5000)
    assert simulation.box[0, 0] / GAS.box[0, 0] - 1 == pytest.approx(1e-8 * excess * 10 / 3, rel=0.01)


def test_parrinello_rahman_swings_with_the_time_constant_as_its_period():
    pressure = 0.99 * 64 * BOLTZMANN * 300 / np.linalg.det(GAS.box) * BAR
    adiabatic = 3 / (5 * pressure)
    coupling = dict(barostat_time_constant=2.0, pressure=(pressure,) * 2, compressibility=(adiabatic,) * 2)
    series = record(simulate(GAS, barostat="parrinello-rahman", **coupling), 5000, every=5)
    peaks = np.flatnonzero(np.diff(np.sign(series["Volume"] - series["Volume"].mean())) > 0)
    assert np.diff(series["time"][peaks]).mean() == pytest.approx(2.0, rel=0.01)


@pytest.mark.parametrize("shape", ["isotropic", "semi-isotropic"])
def test_c_rescale_samples_the_volumes_of_an_ideal_gas(shape):
    """They follow a gamma distribution of shape N + 1."""
    coupling = dict(barostat_time_constant=0.5, time_step=0.02, pressure=(120.0, 120.0), barostat_shape=shape)
    compressibility = (0.008, 0.008) if shape == "isotropic" else (0.012, 0.0)
    simulation = simulate(GAS, integrator="sd", barostat="c-rescale", compressibility=compressibility, **coupling)
    simulation.run(200)
    volumes = record(simulation, 30_000, every=25)["Volume"] * 120 / BAR / (BOLTZMANN * 300)
    assert volumes.mean() == pytest.approx(65, abs=1)
    assert volumes.var() == pytest.approx(65, rel=0.15)
    assert shape == "isotropic" or simulation.box[2, 2] == np.float32(GAS.box[2, 2])


@pytest.mark.slow
def test_anisotropic_c_rescale_samples_the_volumes_of_an_ideal_gas():
    coupling = dict(barostat_time_constant=0.5, time_step=0.02, pressure=(120.0, 120.0), barostat_shape="anisotropic")
    compressibility = (0.0, 0.005, 0.0, 0.0, 0.001, 0.0)
    simulation = simulate(GAS, integrator="sd", barostat="c-rescale", compressibility=compressibility, **coupling)
    simulation.run(200)
    series = record(simulation, 150_000, every=100)
    volumes = series["Volume"] * 120 / BAR / (BOLTZMANN * 300)
    assert volumes.mean() == pytest.approx(65, abs=1)
    assert volumes.var() == pytest.approx(65, rel=0.15)
    assert np.ptp(series["Box-ZX"]) > 1 and not np.ptp([series["Box-XX"], series["Box-ZZ"]])


@pytest.mark.slow
@pytest.mark.parametrize("barostat", ["parrinello-rahman", "berendsen"])
def test_the_conserved_energy_accounts_for_the_work_of_a_shear(barostat):
    coupling = dict(pressure=(9e3, 3e3, 6e3, 2e3, -3e3, 1e3), compressibility=(2e-5,) * 6, barostat_shape="anisotropic")
    simulation = simulate(liquid(), barostat=barostat, barostat_time_constant=1.0, barostat_interval=1, **coupling)
    series = record(simulation, 200, every=10)
    assert np.ptp(series["Conserved En."]) < 0.03 * np.ptp(series["Total Energy"])


@pytest.mark.parametrize("barostat", BAROSTATS)
def test_the_conserved_energy_accounts_for_the_work(backend, barostat):
    coupling = SQUEEZE | dict(pressure=(12000.0, 12000.0), compressibility=(2e-5, 2e-5), barostat_interval=2)
    simulation = simulate(
        liquid([toys.HYDROXYL]),
        backend,
        barostat=barostat,
        thermostat="v-rescale",
        baths=(Bath(time_constant=1e6),),
        dispersion_correction="energy-and-pressure",
        **coupling,
    )
    series = record(simulation, 300, every=10)
    assert np.ptp(series["Conserved En."]) < 0.05 * np.ptp(series["Total Energy"])


def test_forces_follow_a_shrinking_box():
    """The pair list, the mesh and the virtual sites all have to keep up."""
    system, settings = toys.load_case("tip4p_pme")
    settings = replace(settings, pressure=(2e4, 2e4), barostat_time_constant=0.5, barostat_interval=5)
    simulation = simulate(system, settings=settings)
    simulation.run(97)
    frame, fresh = simulation.frame(), mdlite.evaluate(simulation.system, settings, backend="cpu", threads=1)
    assert frame.box[0, 0] < 0.97 * system.box[0, 0]
    assert frame.energies["Potential"] == pytest.approx(fresh.potential, rel=1e-5)
    assert np.linalg.norm(frame.forces - fresh.forces) < 1e-4 * np.linalg.norm(fresh.forces)


def test_fast_shrinking_renews_the_pair_list():
    coupling = SQUEEZE | dict(pressure=(2e4, 2e4), barostat_interval=1, barostat_time_constant=0.5)
    system = replace(lattice([toys.ATOM], side=6, spacing=0.52, epsilon=1.0), velocities=np.zeros((216, 3)))
    settings = replace(NVE, barostat="berendsen", **coupling)
    simulation = simulate(system, settings=settings)
    simulation.run(140)  # at rest, so only the box brings the third neighbours from 0.9 nm to within the cut-off
    fresh = mdlite.evaluate(simulation.system, settings, backend="cpu", threads=1)
    assert simulation.box[0, 0] / 6 * np.sqrt(3) < 0.76
    assert simulation.frame().energies["Potential"] == pytest.approx(fresh.potential, rel=1e-6)


def test_a_box_below_twice_the_cutoff_stops_the_run(backend):
    coupling = SQUEEZE | dict(pressure=(1e5, 1e5))
    simulation = simulate(GAS, backend, barostat="berendsen", **coupling)
    with pytest.raises(SimulationError, match="less than twice the cut-off"):
        simulation.run(300)
    assert 1.6 <= simulation.frame().box[0, 0] < 1.63


def test_an_absurd_pressure_stops_the_run(backend):
    simulation = simulate(GAS, backend, barostat="berendsen", **SQUEEZE | dict(pressure=(-1e9, -1e9)))
    with pytest.raises(SimulationError, match="barostat blew up at step 0"):
        simulation.run(10)


def test_c_rescale_needs_a_temperature():
    with pytest.raises(InputError, match="needs a temperature"):
        simulate(GAS, barostat="c-rescale")


@pytest.mark.parametrize(
    ("barostat", "time_constant", "interval"),  # as grompp 2026 chooses them
    [("berendsen", 0.5, 10), ("berendsen", 2, 25), ("berendsen", 5, 100), ("parrinello-rahman", 5, 10)],
)
def test_the_log_states_the_default_interval(barostat, time_constant, interval):
    simulation = simulate(GAS, barostat=barostat, barostat_time_constant=time_constant)
    assert f"{barostat} every {interval} steps" in str(simulation)


@pytest.mark.parametrize(
    "methods",
    [dict(integrator="sd", barostat="c-rescale"), dict(thermostat="nose-hoover", barostat="parrinello-rahman")],
    ids=["stochastic", "deterministic"],
)
def test_batches_and_observations_change_no_bit(backend, methods):
    system = liquid(toys.MIXTURE)
    coupling = SQUEEZE | methods | dict(pressure=(1e4, 1e4), barostat_shape="semi-isotropic")
    plain, chopped = simulate(system, backend, **coupling), simulate(system, backend, batch_steps=7, **coupling)
    plain.run(60)
    chopped.add_reporter(lambda frame: None, 3)
    for steps in 10, 1, 49:
        chopped.run(steps)
        chopped.frame()
    assert plain.box[0, 0] < 0.99 * system.box[0, 0]  # enough to have made a list stale
    np.testing.assert_array_equal(chopped.positions, plain.positions)
    assert chopped.frame().energies == plain.frame().energies
