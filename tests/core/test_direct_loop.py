"""The CPU's pair loop without a list, against a plain sum over all pairs and images."""

from dataclasses import replace

import numpy as np
import pytest

from .reference import pair_sum
from .systems import COULOMB, PLAIN, evaluate, jittered_lattice, particles, simulate


def clump(count, side, cutoff, middle):
    """Charges about 0.15 nm apart, some of them excluded."""
    random, per_side = np.random.default_rng(count), int(np.ceil(count ** (1 / 3)))
    positions = jittered_lattice(random, per_side, np.eye(3) * 0.15 * per_side)[:count]
    pairs = np.unique(np.sort(random.integers(0, count, (3 * count, 2), np.int32)), axis=0)
    charges, exclusions = random.choice([-1.0, 1.0], count), pairs[pairs[:, 0] != pairs[:, 1]]
    system = particles(positions - positions.mean(axis=0) + middle, [side] * 3, charges, exclusions=exclusions)
    return system, replace(PLAIN, coulomb_cutoff=cutoff, vdw_cutoff=cutoff)


@pytest.mark.parametrize(
    ("count", "side", "cutoff", "middle"),
    [
        *((count, 4.0, 0.5, 2.0) for count in (2, 3, 5, 17, 33)),
        (216, 4.0, 0.33, 2.0),  # most blocks are out of reach
        (216, 4.0, 1.9, 0.0),  # cut up by the box's faces
        (216, 1.15, 0.5, 0.6),  # in reach of its images, but only just
        (216, 0.9, 0.44, 0.2),  # a liquid
        (1101, 6.0, 2.9, 3.0),  # more than one chunk
    ],
)
def test_forces_energy_and_virial(count, side, cutoff, middle):
    system, settings = clump(count, side, cutoff, middle)
    charges = system.charges * COULOMB**0.5
    expected = pair_sum(system, cutoff, lambda r, i, j, excluded: ~excluded * charges[i] * charges[j] / r)
    for threads in 1, 3:
        found = evaluate(system, settings, "cpu", threads=threads)
        np.testing.assert_allclose(found.forces, expected.forces, 0, 0.2)  # the weakest pair gives 16
        np.testing.assert_allclose(found.virial, expected.virial, 1e-4, 0.5)
        assert found.potential == pytest.approx(expected.energy, 1e-5, 0.05)


def test_a_list_is_left_out_when_it_would_hold_most_pairs():
    short, long = (simulate(*clump(512, 6.0, cutoff, 3.0), "cpu") for cutoff in (0.3, 1.0))
    assert ("Pair list:" in str(short), "Pair list:" in str(long)) == (True, False)
