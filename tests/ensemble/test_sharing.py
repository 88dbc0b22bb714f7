"""A replica's bits must not depend on which others share its launches."""

import re
from dataclasses import replace

import numpy as np
import pytest
from core.systems import PLAIN, evaluate, jittered_lattice, particles, relative_error, simulate
from jigs.parts import FIRST, SECOND, VACUUM, cages

import mdlite
from mdlite import nano
from mdlite.engine.step import Step, StepPlan
from mdlite.ensemble.specifications import own_seed
from mdlite.jigs import RotaryMotor, Spring

from .helpers import NPT, NVT, bits, ensemble, fluid


@pytest.fixture
def partial_searches(monkeypatch):
    counted, batch = [], StepPlan.batch
    monkeypatch.setattr(
        StepPlan,
        "batch",
        lambda self, steps, *more: counted.append(Step.SEARCH_SOME in steps[0]) or batch(self, steps, *more),
    )
    return counted


def heating(small_water):
    """The less motion they start with, the sooner their lists go stale."""
    system, settings = small_water
    systems = [replace(system, velocities=system.velocities * factor) for factor in (0, 1, 0.3)]
    return systems, replace(settings, thermostat="no", draw_velocities=False)


def test_a_stale_list_in_one_replica_changes_no_bit_of_the_others(small_water, partial_searches):
    systems, settings = heating(small_water)
    together = ensemble(systems, settings)
    found = bits(together, 130)
    assert any(partial_searches)
    assert found == bits(ensemble(systems, settings, threads=3), 1, 60, 69)  # each alone
    for frame, system in zip(together.frames(), together.systems):
        assert relative_error(frame.forces, evaluate(system, settings, "cpu").forces) < 1e-3


def test_a_list_that_overflows_in_one_replica_changes_no_bit_of_the_others(log):
    random = np.random.default_rng(0)
    positions = jittered_lattice(random, 9, 6 * np.eye(3))
    collapsing = particles(positions, [6, 6, 6], random.normal(0, 0.05, 729), velocities=(3 - positions) * 2)
    systems = [replace(collapsing, velocities=collapsing.velocities * -0.1), collapsing]
    found = bits(ensemble(systems, PLAIN), 220)
    assert re.search("overflowed after step [1-9]", log.text)
    assert found == bits(ensemble(systems, PLAIN, threads=2), 220)


def test_a_replica_too_hot_for_the_common_lifetimes_gets_searches_of_its_own(log, partial_searches):
    random = np.random.default_rng(1)
    positions = jittered_lattice(random, 7, 6 * np.eye(3))
    calm = particles(positions, [6, 6, 6], random.normal(0, 0.05, 343), velocities=random.normal(0, 0.1, (343, 3)))
    bullet = replace(calm, velocities=np.vstack([[60, 25, 10], calm.velocities[1:]]) * 0.6)
    together = ensemble([calm, bullet], PLAIN)
    found = bits(together, 107)
    lifetimes = [re.findall(rf"replica {number}: searched every (\d+)", log.text)[0] for number in (0, 1)]
    assert int(lifetimes[1]) < int(lifetimes[0]) and any(partial_searches)
    assert found == bits(ensemble([calm, bullet], PLAIN, threads=2), 107)
    assert relative_error(together.frames()[1].forces, evaluate(together.systems[1], PLAIN, "cpu").forces) < 1e-4


@pytest.mark.parametrize("settings", [NVT, NPT], ids=["nvt", "npt"])
def test_exchange_does_not_depend_on_the_sharing_or_on_pauses(settings):
    options = dict(temperatures=[300, 305, 310, 315], exchange_every=15)
    whole, cut = ensemble(fluid(7), settings, **options), ensemble(fluid(7), settings, threads=3, **options)
    steps = []
    cut.add_reporter(lambda replica, frame: replica == 2 and steps.append(frame.step), 5, atoms=True)
    assert bits(whole, 120) == bits(cut, 15, 0, 44, 61)
    assert steps == list(range(0, 121, 5))
    assert np.array_equal(whole.walk, cut.walk) and len(whole.walk) == 8 and whole.acceptance.max() > 0


def test_each_replica_is_the_run_that_its_own_seed_and_temperature_give():
    settings = replace(NVT, integrator="sd")
    run = ensemble(fluid(), settings, temperatures=[200, 400], exchange_every=0)
    for number, (kelvin, found) in enumerate(zip([200, 400], bits(run, 50))):
        own = replace(settings, baths=(mdlite.Bath(temperature=kelvin),), draw_temperature=kelvin)
        alone = simulate(fluid(), own, "cpu", seed=own_seed(1, number))
        alone.run(50)
        assert found[0] == alone.positions.tobytes()


def test_seeds_differ_between_replicas_and_between_ensembles():
    settings = replace(NVT, thermostat="no", draw_seed=5)
    assert len({frame.velocities.tobytes() for frame in ensemble(fluid(), settings, replicas=3).frames()}) == 3
    assert len({own_seed(seed, number) for seed in range(30) for number in range(30)}) == 900


def test_replicas_with_nothing_random_in_them_get_a_warning(log):
    ensemble(replace(fluid(), velocities=np.zeros((125, 3))), replace(NVT, thermostat="no"), replicas=2)
    assert "will be identical" in log.text


def test_a_sweep_of_jig_settings_shares_a_plan_and_other_designs_get_their_own():
    sweep = [cages(RotaryMotor(FIRST, "z", speed=speed), Spring(SECOND, 100.0 * speed)) for speed in (1, 2, 3)]
    designs = [sweep[0], cages(RotaryMotor(SECOND, "z", speed=-1)), *sweep[1:]]
    run = ensemble(designs, VACUUM)
    assert [batch.numbers for batch in run._driver.batches] == [[0, 2, 3], [1]]
    run.run(500)
    assert [system.jigs[0].angle for system in run.systems] == pytest.approx([0.5, -0.5, 1.0, 1.5], abs=2e-3)
    for design, frame in zip(designs, run.frames()):
        alone = simulate(design, VACUUM, "cpu")
        alone.run(500)
        assert frame.energies == alone.frame().energies


def test_tersoffs_own_lists_follow_an_exchange():
    system, settings = nano.parameterize(nano.nanotube(5, 5, 1.0, passivate=False), "tersoff")
    options = dict(temperatures=[1000, 1020, 1040], exchange_every=10)
    together = ensemble(system, settings, **options)
    assert bits(together, 100) == bits(ensemble(system, settings, threads=3, **options), 100)
    assert together.acceptance.min() > 0
    for frame, moved in zip(together.frames(), together.systems):
        assert relative_error(frame.forces, evaluate(moved, settings, "cpu").forces) < 1e-4


@pytest.mark.parametrize("threads", [1, 2])
def test_a_replica_that_blows_up_is_named(small_water, threads):
    system, settings = small_water
    run = ensemble([system, replace(system, velocities=system.velocities * 40)], settings, threads=threads)
    with pytest.raises(mdlite.SimulationError, match=r"^replica 1: .* step \d"):
        run.run(100)
    assert all(np.isfinite(each.positions).all() for each in run.systems)


def test_a_reporter_cannot_reach_into_the_running_ensemble():
    run = ensemble(fluid(), NVT, replicas=2)
    run.add_reporter(lambda *_: run.systems, 5)
    with pytest.raises(mdlite.SimulationError, match="must use its frame"):
        run.run(10)
