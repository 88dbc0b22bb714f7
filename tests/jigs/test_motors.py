import csv
from dataclasses import replace

import numpy as np
import pytest
from dynamics.toys import record

import mdlite
from mdlite import nano
from mdlite.nano import Anchor, LinearMotor, RotaryMotor, Spring
from tests.jigs.parts import FIRST, SECOND, VACUUM, cages, center, inertia, simulate


def turn_of(system, positions):
    """Of the first cage about z, within a turn."""
    before, after = ((each[FIRST] - center(system, FIRST, each)) @ [1, 1j, 0] for each in (system.positions, positions))
    return np.angle(system.masses[FIRST] @ (after * before.conj()))


def braked(motor, box=0.0):
    """A spring between the cages takes up the motor's work."""
    return cages(motor, Spring([0], 300.0, other=[8]), Anchor(SECOND), box=box)


def test_a_rigid_rotor_under_torque(backend):
    system = cages(RotaryMotor(FIRST, "z", torque=5.0), RotaryMotor(SECOND, [0, 0, -2], torque=2.0, name="Idler"))
    series = record(simulate(system, backend), 3000, 500)
    for name, atoms, torque in ("Motor 1", FIRST, 5.0), ("Idler", SECOND, 2.0):
        angle = torque * series["time"] * (series["time"] + 0.001) / (2 * inertia(system, atoms))
        assert series[f"{name} angle"] == pytest.approx(angle, rel=2e-3, abs=1e-6)
        assert series[f"{name} torque"] == pytest.approx(torque)
        assert series[f"{name} work"] == pytest.approx(torque * series[f"{name} angle"], abs=1e-4)


@pytest.mark.parametrize(
    "motor",
    [
        RotaryMotor(FIRST, "z", speed=3.0),
        RotaryMotor(FIRST, "z", torque=150.0),
        RotaryMotor([3], "z", speed=1.0, center=(0.5, 0, 0)),
        LinearMotor(FIRST, [1, 1, 0], speed=0.5),
        LinearMotor([2, 3], "x", force=200.0),
    ],
)
def test_work_is_the_energy_gained(motor):
    series = record(simulate(braked(motor), draw_temperature=20), 800, 50)
    gain = series["Total Energy"] - series["Total Energy"][0]
    assert gain.max() > 20
    assert abs(series["Motor 1 work"] - gain).max() < 0.003 * gain.max()
    assert np.ptp(series["Conserved En."]) < 0.003 * gain.max()


def test_a_set_speed_holds_against_a_load(backend):
    system = braked(LinearMotor(FIRST, "x", speed=0.2))
    simulation = simulate(replace(system, jigs=(system.jigs[0], Spring(FIRST, 300.0))), backend)
    series = record(simulation, 2000, 500)
    assert series["Motor 1 distance"] == pytest.approx(0.2 * series["time"], abs=2e-3)
    assert series["Motor 1 force"][1:] == pytest.approx(300 * series["Motor 1 distance"][1:], rel=2e-3)


def test_a_motor_at_a_set_speed_does_not_cool_its_atoms():
    system = cages(RotaryMotor([0, 2, 4], "z", speed=0.0), Anchor([1, 3, 7]))
    series = record(simulate(system, draw_temperature=300), 20_000, 2000)
    assert abs(series["Motor 1 work"]).max() < 0.01 * series["Kinetic En."].mean()


def test_a_warm_free_rotor_has_no_friction():
    system = cages(RotaryMotor(FIRST, "z", speed=10.0))
    series = record(simulate(system, draw_temperature=50), 50_000, 100)
    assert abs(np.polyfit(series["Motor 1 angle"][10:], series["Motor 1 work"][10:], 1)[0]) < 2e-4


def test_the_angle_stays_exact_over_many_turns():
    system = cages(RotaryMotor(FIRST, "z", speed=10.0, angle=2e6 * np.pi))
    simulation = simulate(system)
    simulation.run(200_000)
    angle = simulation.jigs[0].angle
    assert angle - 2e6 * np.pi == pytest.approx(2000, abs=2e-3)
    assert abs(np.exp(1j * angle) - np.exp(1j * turn_of(system, simulation.positions))) < 2e-6


def test_motors_follow_their_atoms_through_periodic_boundaries():
    system = cages(RotaryMotor(FIRST, "z", speed=2.0), LinearMotor(FIRST, "x", speed=-1.0), box=2.0)
    simulation = simulate(system)
    simulation.run(9000)
    rotary, linear = simulation.jigs
    assert (rotary.angle, linear.distance) == pytest.approx((18, -9), abs=1e-3)
    assert center(simulation.system, FIRST)[0] - center(system, FIRST)[0] == pytest.approx(linear.distance, abs=1e-6)
    assert linear.work == pytest.approx(system.masses[FIRST].sum() / 2, rel=3e-3)


def test_bits_do_not_depend_on_batches_or_on_looking(backend):
    system, results = braked(RotaryMotor(FIRST, "z", speed=3.0), box=2.5), []
    for batch_steps, every in (50, 1000), (7, 3):
        simulation = simulate(system, backend, batch_steps, draw_temperature=100)
        simulation.add_reporter(lambda frame: None, every)
        for _ in range(0, 120, min(every, 120)):
            simulation.run(min(every, 120))
            jigs = simulation.jigs
        results.append((simulation.positions.tolist(), jigs, simulation.frame().energies))
    assert results[0] == results[1]


def test_settings_change_between_runs():
    motor = RotaryMotor(FIRST, "z", speed=2.0)
    system = cages(motor)
    simulation = simulate(system)
    simulation.run(1000)
    simulation.jigs = [replace(motor, speed=None, torque=0.0)]
    simulation.run(500)
    assert simulation.jigs[0].angle == pytest.approx(3.0, abs=2e-3)
    simulation.jigs = [replace(motor, speed=-1.0)]
    simulation.run(1000)
    assert (simulation.jigs[0].speed, simulation.jigs[0].angle) == pytest.approx((-1.0, 2.0), abs=2e-3)
    with pytest.raises(mdlite.InputError, match="'axis' cannot change"):
        simulation.jigs = [replace(motor, axis="x")]
    with pytest.raises(mdlite.InputError, match="keeps its kinds"):
        simulation.jigs = []


def test_a_part_that_tips_over_is_reported():
    system = cages(RotaryMotor(FIRST, "z", torque=0.0))
    simulation = simulate(replace(system, velocities=np.cross([3.0, 0, 0], system.positions)))
    with pytest.raises(mdlite.SimulationError, match="Motor 1 have tipped"):
        simulation.run(1000)


def test_moving_the_atoms_is_no_work():
    simulation = simulate(cages(LinearMotor(FIRST, "x", force=10.0)))
    simulation.run(100)
    (before,) = simulation.jigs
    simulation.positions = np.add(simulation.positions, [3, 0, 0])
    (after,) = simulation.jigs
    assert after.distance == pytest.approx(before.distance + 3)
    assert after.work == pytest.approx(before.work, rel=0.03)  # the one step that led up to the jump is lost


def test_a_saved_system_goes_on_where_it_stopped(tmp_path):
    simulation = simulate(cages(RotaryMotor(FIRST, "z", torque=50.0), Spring(FIRST, 10.0), Anchor(SECOND)))
    simulation.run(300)
    settings = replace(VACUUM, steps=300, baths=(mdlite.Bath(FIRST, internal=True),))
    nano.save(tmp_path / "part.mdlite", simulation.system, settings)
    system, loaded = mdlite.load(tmp_path / "part.mdlite")
    assert (system.jigs, loaded) == (simulation.jigs, settings)
    mdlite.Simulation(system, replace(VACUUM, steps=300), backend="cpu", threads=1).run_to_files(tmp_path / "md")
    *_, last = csv.DictReader((tmp_path / "md.csv").read_text().splitlines())
    simulation.run(300)
    for name in "angle", "work":
        assert float(last[f"Motor 1 {name}"]) == pytest.approx(getattr(simulation.jigs[0], name), rel=1e-3)


def test_without_time_a_set_load_is_a_potential_and_a_set_speed_holds():
    system = cages(RotaryMotor(FIRST, [1, 2, 2], torque=30.0))
    forces = mdlite.evaluate(system, VACUUM, backend="cpu", threads=1).forces
    assert forces.sum(axis=0) == pytest.approx(0, abs=1e-3)
    assert np.cross(system.positions, forces).sum(axis=0) @ [1, 2, 2] / 3 == pytest.approx(30, rel=1e-4)
    for motor, shift in (LinearMotor(FIRST, "x", force=50.0), 0.5), (LinearMotor(FIRST, "x", speed=1.0), 0.0):
        system = cages(motor, Spring(FIRST, 100.0))
        relaxed = mdlite.minimize(system, replace(VACUUM, force_tolerance=0.01), backend="cpu", threads=1).system
        assert center(relaxed, FIRST) - center(system, FIRST) == pytest.approx([shift, 0, 0], abs=1e-3)
