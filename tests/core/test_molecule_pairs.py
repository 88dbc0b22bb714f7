"""The CPU's tiles of whole solvent molecules, against a plain sum over all pairs."""

from dataclasses import replace

import numpy as np
import pytest

from mdlite.backends.cpu.cluster_loops import ClusterLoops
from mdlite.backends.cpu.molecules import solvated_pieces
from mdlite.engine.diagnostics.input_checks import longest_cutoff

from .reference import pair_sum, pairs_within
from .systems import COULOMB, PLAIN, case, evaluate, particles, relative_error, simulate

C6, C12 = (np.outer(*[np.array(roots)] * 2) for roots in ([0.02, 0, 0.01], [2e-5, 0, 1e-5]))


@pytest.fixture
def pieces(monkeypatch):
    """What each system was cut into."""
    found = []

    def always_a_list(device, problem):
        found.append(solvated_pieces(problem))
        return ClusterLoops(problem, device.shares, 1)

    monkeypatch.setattr("mdlite.backends.cpu.CpuDevice.loops", always_a_list)
    return found


def solution(seed, size, spread, periodic=True):
    """Solvent of `size` atoms, ions and chains in a skewed box. Each atom lies in an image of its own."""
    random = np.random.default_rng(seed)
    box = (np.eye(3) + np.tril(random.uniform(-0.5, 0.5, (3, 3)), -1)) * random.uniform(1.2, 3.5, 3)
    cutoff = min(1.2, longest_cutoff(box) * random.uniform(0.8, 0.999))
    lengths = random.choice([size, 1, 2, 11], 120, p=[0.9, 0.04, 0.04, 0.02])
    molecules = np.repeat(np.arange(len(lengths)), lengths)
    positions = (random.uniform(size=(len(lengths), 3)) @ box)[molecules] + random.normal(
        0, spread, (len(molecules), 3)
    )
    first, second, vectors = pairs_within(positions, box, cutoff + 1e-4)
    distances = np.linalg.norm(vectors, axis=1)
    unfit = (
        (distances < 0.03) | (distances > cutoff - 1e-4) | (distances < 0.1) & (molecules[first] != molecules[second])
    )
    kept = ~np.isin(molecules, molecules[second[unfit]])
    positions, molecules = positions[kept], molecules[kept]

    starts = np.diff(molecules, prepend=-1) != 0
    types = np.where(lengths[molecules] == size, ~starts, random.integers(0, 3, len(molecules))).astype(np.int32)
    exclusions = np.argwhere(np.triu(molecules[:, None] == molecules, 1)).astype(np.int32)
    positions += random.integers(-2, 3, positions.shape) @ box * periodic
    charges = random.choice([-1.0, 1.0], len(positions))
    system = particles(positions, box * periodic, charges, exclusions=exclusions, atom_types=types, c6=C6, c12=C12)
    return system, replace(PLAIN, coulomb_cutoff=cutoff, vdw_cutoff=cutoff, drift_removal_interval=0)


def plain_sum(system, settings):
    charges, types = system.charges * COULOMB**0.5, system.atom_types

    def potential(r, i, j, excluded):
        return ~excluded * (
            charges[i] * charges[j] / r + C12[types[i], types[j]] / r**12 - C6[types[i], types[j]] / r**6
        )

    box = system.box if system.box.any() else 50 * np.eye(3)
    return pair_sum(replace(system, box=box), settings.coulomb_cutoff, potential)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("periodic", [True, False])
@pytest.mark.parametrize(("size", "spread"), [(3, 0.06), (3, 1.0), (4, 0.06)])
def test_every_pair_is_found_once_on_the_cpu(pieces, size, spread, periodic, seed):
    system, settings = solution(seed, size, spread, periodic)
    expected, found = plain_sum(system, settings), evaluate(system, settings, "cpu", threads=1 + seed % 3)
    assert pieces[-1].size == size
    weakest = COULOMB / settings.coulomb_cutoff**2
    assert abs(found.forces - expected.forces).max() < 0.1 * weakest
    assert relative_error(found.virial, expected.virial) < 1e-4


@pytest.mark.parametrize("seed", range(3))
def test_a_runs_wider_list_counts_no_pair_twice_on_the_cpu(pieces, seed):
    system, settings = solution(seed, 3, 0.06)
    forces = simulate(system, settings, "cpu").frame().forces
    assert pieces[-1].size == 3
    assert abs(forces - plain_sum(system, settings).forces).max() < 0.1 * COULOMB / settings.coulomb_cutoff**2


@pytest.mark.parametrize("fewest_narrowed", [0, 10**6])
def test_a_water_may_have_more_neighbours_than_a_chunk_holds(pieces, fewest_narrowed, monkeypatch):
    """Some 240, against 192. The reference is the loop over clusters of any four atoms."""
    monkeypatch.setattr("mdlite.backends.cpu.cluster_loops.FEWEST_NARROWED", fewest_narrowed)
    water = case("spce_pme", coulomb_cutoff=1.45, vdw_cutoff=1.45)
    found = evaluate(*water, "cpu")
    monkeypatch.setattr("mdlite.backends.cpu.molecules.LEAST_SOLVENT", 2.0)
    expected = evaluate(*water, "cpu")
    assert pieces[0] and not pieces[-1]
    assert relative_error(found.forces, expected.forces) < 1e-5
    assert relative_error(found.virial, expected.virial) < 1e-4
    assert found.energies == pytest.approx(expected.energies, rel=1e-5)


@pytest.mark.parametrize(("seed", "size", "spread"), [(0, 3, 0.06), (1, 3, 1.0), (2, 4, 0.06)])
def test_a_narrow_list_is_shorter_and_gives_the_same_bits(pieces, seed, size, spread, monkeypatch):
    def forces_and_words():
        simulation = simulate(*solution(seed, size, spread), "cpu", threads=1 + seed)
        forces, stepper = simulation.frame().forces, simulation._stepper
        words = stepper.executor.read(stepper.plan.forces.pair_list.loops._pruned.words)
        return forces.tobytes(), np.count_nonzero(words)

    expected, wide = forces_and_words()
    monkeypatch.setattr("mdlite.backends.cpu.cluster_loops.FEWEST_NARROWED", 0)
    found, narrow = forces_and_words()
    assert found == expected and narrow < 0.9 * wide
