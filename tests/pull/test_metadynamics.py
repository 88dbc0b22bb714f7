import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from core.systems import ROOT
from dynamics.toys import record
from gpu_apis.test_one_launch import assert_one_dispatch_agrees_with_the_cpu

import mdlite
from mdlite import bias, nano
from mdlite.io.checkpoint import read_checkpoint
from mdlite.pulling import Measure, PullCoordinate, PullGroup
from tests.jigs.parts import FIRST, SECOND, VACUUM, cages

from .systems import LANGEVIN, PHI, THERMAL, butane, series, simulate, torsion

ENDS = bias.distance(0, 3)
ANGLES = np.radians(np.arange(-180, 180, 10))


def in_one_dimension(**options):
    return bias.with_metadynamics(butane(), PHI, **{"width": 0.25, "interval": 10, "bias_factor": 6} | options)


def in_two_dimensions(interval=10):
    options = {"width": (0.25, 0.015), "bounds": (None, (0.25, 0.42)), "interval": interval, "bias_factor": 6}
    return bias.with_metadynamics(butane(), PHI, ENDS, **options)


def gaussians(points, centers, widths):
    """(points, centres). The first variable is an angle."""
    gaps = points[:, None] - centers
    gaps[..., 0] = (gaps[..., 0] + math.pi) % math.tau - math.pi
    return np.exp(-0.5 * ((gaps / widths) ** 2).sum(axis=-1))


@pytest.mark.parametrize(
    ("make", "backend"),
    [
        (in_one_dimension, "cpu"),
        (in_two_dimensions, "cpu"),
        pytest.param(in_two_dimensions, "opencl", marks=pytest.mark.slow),
    ],
)
def test_the_bias_is_the_sum_of_tempered_gaussians(make, backend):
    system = make()
    simulation, widths, heights = simulate(system, backend=backend), system.metadynamics.widths, np.zeros(0)
    *centers, last = series(simulation, 2000, 10, "metadynamics")
    for number, center in enumerate(centers):
        so_far = gaussians(center[None], np.reshape(centers[:number], (number, len(widths))), widths) @ heights
        heights = np.append(heights, np.exp(-so_far / (5 * THERMAL)))
    assert np.ptp(np.cos(centers)[:, 0]) > 1  # it has left the first well
    energy = simulation.frame().energies["Metadynamics"]
    assert energy == pytest.approx(gaussians(last[None], centers, widths) @ heights, abs=0.02)
    *lines, found = bias.profile(simulation.system)
    points = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1).reshape(-1, len(lines))
    wanted = -6 / 5 * gaussians(points, centers, widths) @ heights
    assert found.ravel() == pytest.approx(wanted - wanted.min(), abs=0.03)


def test_the_conserved_energy_leaves_out_the_hills():
    """Which also shows that the forces are the bias's derivatives."""
    settings = replace(VACUUM, time_step=0.00025, draw_temperature=300)
    columns = record(simulate(in_two_dimensions(interval=40), settings), 12_000, 400)
    assert np.ptp(columns["Total Energy"]) > 200
    assert np.ptp(columns["Conserved En."]) < 0.4


def test_a_variable_may_leave_its_bounds():
    system = bias.with_metadynamics(
        butane(), bias.center([0, 1, 2, 3], "x"), width=0.01, bounds=(0.1, 0.3), interval=10
    )
    simulation = simulate(system, replace(LANGEVIN, accelerations=(("System", (5.0, 0, 0)),)))
    assert series(simulation, 2000, 1000, "metadynamics")[-1] > 10
    assert np.isfinite(bias.profile(simulation.system)).all()


def test_no_bit_depends_on_batches_probes_or_stops(tmp_path):
    def outcome(simulation):
        simulation.run(500 - simulation.step)
        return simulation.positions.tobytes(), simulation.system.metadynamics.coefficients.tobytes()

    def interrupt(frame):
        if frame.step == 130:
            raise KeyboardInterrupt

    wanted, disturbed = outcome(simulate(in_two_dimensions())), simulate(in_two_dimensions(), batch_steps=7)
    disturbed.add_reporter(interrupt, 13)
    with pytest.raises(KeyboardInterrupt):
        disturbed.run(500)
    disturbed.frame()  # takes a step that adds a hill, and undoes it
    disturbed.save_checkpoint(tmp_path / "a.checkpoint")
    assert outcome(disturbed) == wanted
    resumed = simulate(in_two_dimensions())
    resumed.load_checkpoint(tmp_path / "a.checkpoint")
    assert outcome(resumed) == wanted
    with pytest.raises(mdlite.InputError, match=r"metadynamics\.height was 1"):
        other = in_two_dimensions()
        simulate(replace(other, metadynamics=replace(other.metadynamics, height=2.0))).load_checkpoint(
            tmp_path / "a.checkpoint"
        )


def test_files_keep_the_bias_and_the_restraints(tmp_path):
    simulation = simulate(in_one_dimension(), bias.with_restraint(LANGEVIN, ENDS, 0.3, 500, kind="flat-bottom"))
    simulation.run(300)
    system, energies = simulation.system, simulation.frame().energies
    nano.save(tmp_path / "a.mdlite", system, simulation.settings)
    simulation.save_checkpoint(tmp_path / "a.checkpoint")
    copies = [mdlite.load(tmp_path / name) for name in ("a.mdlite", "a.checkpoint")]
    for kept, settings in [*copies, pickle.loads(pickle.dumps((system, simulation.settings)))]:
        assert settings.pull == simulation.settings.pull
        assert np.array_equal(bias.profile(kept), bias.profile(system))
        for found in simulate(kept, settings).frame(), mdlite.evaluate(kept, settings, backend="cpu", threads=1):
            for name in "Metadynamics", "COM Pull En.":
                assert found.energies[name] == pytest.approx(energies[name], abs=1e-4)


def test_a_stored_bias_goes_on_as_its_release_would_have():
    """The sample is the checkpoint of the test above. Its coefficients have a meaning only on the same grid."""
    path = ROOT / "tests/checkpoints/stored/biased.format2.checkpoint"
    simulation = simulate((stored := read_checkpoint(path)).system, stored.settings)
    simulation.load_checkpoint(path)
    simulation.run(25)
    energies = simulation.frame().energies
    assert (energies["Metadynamics"], energies["Potential"]) == pytest.approx((1.4343, 23.6359), abs=2e-3)


@pytest.mark.slow
def test_metadynamics_finds_the_torsion_potential():
    simulation = simulate(in_one_dimension(height=0.5, interval=100, width=0.15))
    simulation.run(6_000_000)
    errors = bias.profile(simulation.system, ANGLES)[1] - torsion(ANGLES)
    assert abs(errors - errors.mean()).max() < 0.5


@pytest.mark.slow
@pytest.mark.parametrize("machine", ["nvidia", "metalcompute"])
def test_a_batch_is_one_dispatch_and_agrees_with_the_cpu(machine):
    first, second = PullGroup(tuple(FIRST), follows_center=True), PullGroup(tuple(SECOND))
    pull = (
        PullCoordinate(
            Measure("cylinder", (first, second), vector=(0, 0, 1), cylinder_radius=0.4), "umbrella", 1, 1, 500
        ),
        PullCoordinate(Measure("distance", (first, second), (True, True, False)), "constraint", 0.1, 0.2),
    )
    system = bias.with_metadynamics(cages(), bias.dihedral(0, FIRST, SECOND, 9), width=0.2, interval=3)
    settings = replace(VACUUM, pull=pull, draw_temperature=300)
    assert_one_dispatch_agrees_with_the_cpu(machine, system, settings, distance=2e-6, rel=2e-4, abs=0.01)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bias.with_metadynamics(butane(), ENDS, width=0.1), "bounds of distance"),
        (lambda: bias.with_metadynamics(butane(), [PHI, PHI], width=0.1), "one or two variables"),
        (lambda: bias.with_metadynamics(butane(), PHI, PHI, width=0.001), "the limit is 250,000"),
        (lambda: bias.with_metadynamics(butane(), PHI, ENDS, width=0.1, bounds=(0, 1)), "bounds of dihedral"),
        (lambda: bias.with_metadynamics(in_one_dimension(), PHI, width=0.1), "already"),
        (lambda: in_one_dimension(width=(1, 2)), "positive width"),
        (lambda: in_one_dimension(bias_factor=1), "above 1"),
        (lambda: simulate(in_one_dimension(), replace(LANGEVIN, baths=(mdlite.Bath(temperature=0),))), "above 0 K"),
        (lambda: mdlite.Ensemble(in_one_dimension(), LANGEVIN, temperatures=[300, 310], exchange_every=9), "metadyn"),
        (lambda: bias.profile(butane()), "no metadynamics"),
        (lambda: bias.profile(in_two_dimensions(), [0], [0.5]), "known only from 0.25 to 0.42"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(mdlite.InputError, match=message):
        make()
