"""Far more threads than cores: their forces and bits, and how the work is shared among them."""

import os
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest

from mdlite.backends.cpu import target
from mdlite.backends.cpu.barriers import phases
from mdlite.backends.cpu.layout import BESIDE, JOINING, PLAIN
from mdlite.backends.cpu.maps import share_starts
from mdlite.engine.step import Step
from mdlite.formula import Vector
from mdlite.io.whole import Unwrapper
from mdlite.plan import Accumulator, Array, Loop, Rows, buffers_of, for_each

from .shares import in_random_order
from .systems import ROOT, case, device, evaluate, relative_error, simulate


@pytest.fixture(autouse=True)
def small_systems_get_many_shares(monkeypatch):
    monkeypatch.setattr("mdlite.backends.cpu.ATOMS_PER_THREAD", 1)
    monkeypatch.setattr("mdlite.backends.cpu.ATOMS_PER_SHARE", 1)


def buffer(simulation, name):
    executor = simulation._own_stepper.executor
    return next(executor.read(each) for each in executor._memory if each.name == name)


@pytest.mark.parametrize("threads", [5, 16, 70, 131])  # four shares each; several groups; shares that have one bit
@pytest.mark.parametrize("name", ["spce_pme", pytest.param("peptide_charmm", marks=pytest.mark.slow)])
def test_forces_match_gromacs(name, threads):
    forces = np.load(ROOT / "tests/data/cases" / name / "forces.npy")
    assert relative_error(evaluate(*case(name), "cpu", threads=threads).forces, forces) < 2e-5


@pytest.mark.parametrize("order", [4, pytest.param(5, marks=pytest.mark.slow)])
def test_planes_of_the_grid_are_split_among_more_threads_than_there_are_planes(order):
    system, settings = case("spce_pme", pme_grid=(72, 64, 20), pme_order=order)
    alone = evaluate(system, settings, "cpu")
    with in_random_order():
        team = evaluate(system, settings, "cpu", threads=70)
    assert relative_error(team.forces, alone.forces) < 1e-6
    assert team.energies == pytest.approx(alone.energies, rel=1e-6)


@pytest.mark.parametrize(("grid", "threads"), [((24, 24, 24), 5), ((24, 72, 48), 3), ((72, 64, 20), 70)])
def test_no_charge_of_an_earlier_step_stays_on_a_shares_grid(grid, threads, monkeypatch):
    monkeypatch.setattr("mdlite.backends.cpu.MOST_SHARES_PER_THREAD", 1)
    system, settings = case("spce_pme", pme_grid=grid)
    simulation, frames = simulate(system, settings, "cpu", threads=threads), []
    simulation.add_reporter(frames.append, 5, atoms=True)
    simulation.run(5)
    fresh = evaluate(replace(system, positions=frames[-1].positions), settings, "cpu")
    assert frames[-1].energies["Coul. recip."] == pytest.approx(fresh.energies["Coul. recip."], rel=1e-5)


@pytest.mark.parametrize("threads", [5, 70])
@pytest.mark.parametrize("name", ["spce_pme", pytest.param("peptide_charmm", marks=pytest.mark.slow)])
def test_no_bit_depends_on_who_takes_a_share_or_on_being_observed(name, threads):
    team = simulate(*case(name), "cpu", threads=threads)
    team.run(12)
    with in_random_order():
        shuffled = simulate(*case(name), "cpu", threads=threads)
        shuffled.add_reporter(lambda frame: None, 5)
        shuffled.run(12)
    np.testing.assert_array_equal(shuffled.velocities, team.velocities)


def test_the_pairs_of_a_slab_are_shared_evenly_and_a_threads_later_shares_are_smaller():
    """The first atoms in the search's order have the most neighbours after them, and the last have none."""
    system, settings = case("spce_pme")
    slab = replace(system, positions=Unwrapper(system)(system.positions, system.box))
    simulation = simulate(
        replace(slab, box=system.box * [1, 1, 2]), replace(settings, pme_grid=(0, 0, 0)), "cpu", threads=4
    )
    simulation.run(1)
    words = np.count_nonzero(buffer(simulation, "pruned_lists").reshape(4, 4, -1), axis=2)
    assert words.sum(axis=1).max() < 1.1 * words.sum(axis=1).mean()
    assert (np.diff(words) < 0).all()


@pytest.mark.parametrize("threads", [2, 16, 70])
@pytest.mark.parametrize("scattered", [False, True])
def test_sums_over_layers_follow_additions_that_move_from_atom_to_atom(threads, scattered):
    count, random = 2005, np.random.default_rng(1)
    targets, forces, taken = Array("targets", count, np.int32), Accumulator("forces", count, True), Rows("taken", count)
    add = for_each("add", count, lambda item: forces.add(targets[item], Vector(1.0, 2.0, 3.0)))
    take = for_each("take", count, lambda atom: taken.store(atom, forces.take(atom)))
    executor = device("cpu", threads).load(buffers_of([add, take]))
    for shift in 0, 700, 700, 0:
        atoms = (np.arange(count) + shift + random.integers(0, count if scattered else 5, count)) % count
        executor.write(targets, atoms)
        executor.run([add, take])
        np.testing.assert_array_equal(executor.read(taken)[:, :3], np.outer(np.bincount(atoms, None, count), [1, 2, 3]))
    masks = executor._memory[forces][0][1].view(np.uint64)[:, 1]
    assert scattered or max(bin(mask).count("1") for mask in masks.tolist()) <= 4  # those of earlier steps are gone


@pytest.mark.parametrize("threads", [1, 3])
def test_a_last_vector_that_is_not_full_touches_no_later_row(threads):
    forces, rows, last = Accumulator("forces", 50, True), Rows("rows", 50), Array("last", 50)

    def take(atom):
        total = rows[atom] + forces.take(atom)
        rows.store(atom, total)
        last[atom] = total.x  # the spare lanes store this too

    launches = [for_each("add", 50, lambda atom: forces.add(atom, Vector(1.0))), for_each("take", 37, take)]
    executor = device("cpu", threads).load(buffers_of(launches))
    executor.write(rows, np.outer(np.arange(50), [1, 0, 0, 0]))
    executor.run(launches)
    assert executor.read(rows)[:, 0].tolist() == [*range(1, 38), *range(37, 50)]
    assert executor.read(last).tolist() == [*range(1, 38), *[0] * 13]
    layers = executor.read(forces)[:, :, 0]
    assert (layers[0] + layers[2:].sum(axis=0)).tolist() == [0] * 37 + [1] * 13


def vectors_of_shares(counts, costs, shares):
    values = Array("values", 1)
    clear = for_each("clear", 0, lambda item: values.__setitem__(item, 0.0))
    maps = [replace(clear, items=count * target.LANES, cost=cost) for count, cost in zip(counts, costs)]
    starts = share_starts(maps, shares)
    assert not starts[:, 0].any()
    return np.diff(starts)


def test_short_maps_go_to_few_shares_by_their_cost():
    assert vectors_of_shares([59, 9], [1, 6], 4).tolist() == [[29, 30, 0, 0], [0, 0, 4, 5]]


def test_long_maps_and_those_of_unknown_cost_go_to_all_shares():
    assert vectors_of_shares([401, 81], [1, 6], 4).tolist() == [[101, 100, 100, 100], [20, 20, 20, 21]]
    assert vectors_of_shares([60, 8], [0, 0], 4).tolist() == [[15] * 4, [2] * 4]


@pytest.mark.parametrize("seed", range(20))
def test_every_vector_of_a_map_goes_to_one_share(seed):
    random = np.random.default_rng(seed)
    counts, costs = (2 ** random.uniform(0, 11, 6)).astype(int), random.integers(1, 999, 6)
    taken = vectors_of_shares(counts.tolist(), costs.tolist(), int(random.integers(1, 130)))
    assert taken.min() >= 0
    assert taken.sum(axis=1).tolist() == counts.tolist()


def test_the_mesh_runs_beside_the_pairs_and_joins_them_at_a_barrier_that_it_needs_anyway():
    pairs, grid, gathered = (Array(name, 1) for name in ("pairs", "grid", "gathered"))
    launches = [
        Loop("pairs", {"pairs": pairs}, changes={"pairs": "add"}, beside=True),
        Loop("spread", {"grid": grid}),
        Loop("transform", {"grid": grid}),
        Loop("gather", {"grid": grid, "gathered": gathered}, changes={"gathered": "add"}),
        Loop("collect", {"pairs": pairs, "gathered": gathered}, changes={"gathered": "add"}),
    ]
    assert phases(launches) == {0: BESIDE, 1: PLAIN, 2: JOINING, 3: PLAIN}


def test_a_step_with_pme_has_six_barriers():
    plan = simulate(*case("spce_pme"), "cpu", threads=5)._own_stepper.plan
    one, two = (sum(kind != BESIDE for kind in phases(plan.batch([Step.PLAIN] * steps)).values()) for steps in (1, 2))
    assert two - one == 6


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux pins threads")
@pytest.mark.parametrize(("threads", "pinned"), [(3, [{2, 3}, {4, 5}]), (2, [])])
def test_workers_stay_on_their_cores_only_if_the_team_has_them_all(monkeypatch, threads, pinned):
    asked, earlier = [], set(threading.enumerate())
    monkeypatch.setattr(target, "_physical_cores", lambda cpus: [{0, 1}, {2, 3}, {4, 5}])
    monkeypatch.setattr(os, "sched_setaffinity", lambda _, cpus: asked.append(cpus))
    executor = device("cpu", threads).load([])
    workers = set(threading.enumerate()) - earlier
    del executor
    for worker in workers:
        worker.join(30)
    assert sorted(asked, key=min) == pinned
