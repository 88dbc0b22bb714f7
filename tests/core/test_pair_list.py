from dataclasses import replace

import numpy as np
import pytest

from mdlite.engine.diagnostics.input_checks import longest_cutoff
from mdlite.engine.evaluator import SinglePoint
from mdlite.physics.list_buffer import BufferModel

from .reference import pair_sum, pairs_within
from .systems import COULOMB, PLAIN, case, device, evaluate, jittered_lattice, particles, relative_error, simulate

KINDS = ["uniform", "crowded", "tiny", "nearly empty", "flat", "on the faces"]


@pytest.fixture(autouse=True)
def always_a_list(monkeypatch):
    monkeypatch.setattr("mdlite.backends.interface.Device.small_system", 0)


def random_system(kind, seed):
    """Unit charges and random exclusions in a skewed box, with no pair very close or right at the cut-off."""
    random = np.random.default_rng([seed, KINDS.index(kind)])
    lengths = random.uniform(*{"tiny": (0.9, 1.4), "nearly empty": (5, 25)}.get(kind, (2, 4)), 3)
    skew = random.choice([-0.5, 0.0, 0.5, *random.uniform(-0.5, 0.5, 3)], (3, 3))
    box = (np.eye(3) + np.tril(skew, -1)) * lengths
    cutoff = min(1.3, longest_cutoff(box) * random.uniform(0.8, 0.999))
    count = random.integers(*{"tiny": (1, 40), "nearly empty": (2, 30)}.get(kind, (150, 400)))
    fractions = random.uniform(0, 1, (count, 3))
    if kind in ("crowded", "nearly empty"):  # a clump across a corner of the box
        fractions = random.normal(0, 0.3, (count, 3)) @ np.linalg.inv(box)
    elif kind == "flat":
        fractions[:, random.integers(3)] = 0.25
    elif kind == "on the faces":
        fractions[np.arange(count), random.integers(0, 3, count)] = random.choice([0, 1, -1e-9, 1 - 1e-9], count)
    positions = (fractions + random.integers(-2, 3, (count, 3))) @ box

    _, second, vectors = pairs_within(positions, box, cutoff + 1e-4)
    distances = np.linalg.norm(vectors, axis=1)
    positions = np.delete(positions, second[(distances < 0.08) | (distances > cutoff - 1e-4)], axis=0)
    close = np.stack(pairs_within(positions, box, cutoff)[:2], axis=1).astype(np.int32)
    exclusions = close[random.uniform(size=len(close)) < random.choice([0, 0.02, 0.5])]
    system = particles(positions, box, random.choice([-1.0, 1.0], len(positions)), exclusions=exclusions)
    return system, replace(PLAIN, coulomb_cutoff=cutoff, vdw_cutoff=cutoff)


def check_every_pair(system, settings, forces):
    charges, cutoff = system.charges * COULOMB**0.5, settings.coulomb_cutoff
    expected = pair_sum(system, cutoff, lambda r, i, j, excluded: ~excluded * charges[i] * charges[j] / r)
    assert abs(forces - expected.forces).max() < 0.1 * abs(charges).min() ** 2 / cutoff**2  # of the weakest pair


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", KINDS)
def test_every_pair_is_found_once(backend, kind, seed):
    system, settings = random_system(kind, seed)
    check_every_pair(system, settings, evaluate(system, settings, backend, threads=1 + seed % 3).forces)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", KINDS)
def test_a_runs_wider_list_counts_no_pair_twice(backend, kind, seed):
    """Its radius may be past half the box, so that it holds several images of one atom."""
    system, settings = random_system(kind, seed)
    forces = simulate(system, replace(settings, drift_removal_interval=0), backend).frame().forces
    check_every_pair(system, settings, forces)


@pytest.mark.parametrize("change", ["translation", "lattice shifts", "another cell", "reordering"])
def test_results_do_not_depend_on_how_a_system_is_written(backend, change):
    random, box = np.random.default_rng(0), np.array([[2.4, 0, 0], [0.8, 2.3, 0], [-1.1, 0.9, 2.2]])
    charges, tables = random.uniform(-1, 1, 216), {"c6": np.array([[1e-3]]), "c12": np.array([[1e-6]])}
    system, order = particles(jittered_lattice(random, 6, box), box, charges, **tables), np.arange(216)
    if change == "translation":
        other = replace(system, positions=system.positions + np.array([0.77, -13.1, 4.02]))
    elif change == "lattice shifts":
        other = replace(system, positions=system.positions + random.integers(-500, 500, (216, 3)) @ box)
    elif change == "another cell":
        other = replace(system, box=np.array([[1, 0, 0], [2, 1, 0], [-1, 3, 1]]) @ box)
    else:
        order = random.permutation(216)
        other = replace(system, positions=system.positions[order], charges=charges[order])
    settings = replace(PLAIN, epsilon_rf=0.0, coulomb_shift=True)
    before, after = evaluate(system, settings, backend), evaluate(other, settings, backend)
    assert after.potential == pytest.approx(before.potential, rel=2e-6)
    assert relative_error(after.forces, before.forces[order]) < 5e-6
    assert relative_error(after.virial, before.virial) < 1e-5


def missed_energy_rate(backend, system, settings):
    """kJ/mol/ps/atom: what the lists lack at the last step before each pruning, against a fresh search."""
    simulation, fresh, missed = (
        simulate(system, settings, backend),
        SinglePoint(system, settings, device(backend), "auto"),
        [],
    )
    lifetime = simulation._stepper.status.policies[0].prune_interval
    for step in range(lifetime - 1, 100, lifetime):
        simulation.run(step - simulation.step)
        frame = simulation.frame()
        exact = fresh(frame.positions).energies
        missed.append(sum(frame.energies[term] - exact[term] for term in ("Coulomb (SR)", "LJ (SR)")))
    return abs(np.mean(missed)) / (lifetime * settings.time_step * len(system))


# The rounding of water's energy sums alone reads as about 2e-4.
@pytest.mark.parametrize(
    ("name", "tolerance"),
    [
        *((name, tolerance) for name in ("spce_pme", "spc_reaction_field") for tolerance in (0.005, 0.001)),
        *(("argon_dispcorr", tolerance) for tolerance in (0.005, 0.0005)),
    ],
)
def test_the_buffer_meets_its_tolerance(backend, name, tolerance):
    assert missed_energy_rate(backend, *case(name, buffer_tolerance=tolerance)) < tolerance


def test_lists_without_a_buffer_would_miss_the_tolerance(backend, monkeypatch):
    monkeypatch.setattr(BufferModel, "buffers", lambda self, lifetimes, *_: np.zeros(len(lifetimes)))
    assert missed_energy_rate(backend, *case("spc_reaction_field")) > 0.005
