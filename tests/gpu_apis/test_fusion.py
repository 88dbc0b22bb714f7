"""Fewer launches, and the same bits."""

from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from core.systems import case, simulate
from stand_ins import installed

from mdlite.backends.gpu import fusion
from mdlite.backends.gpu.fusion import Fusion
from mdlite.formula import Vector
from mdlite.plan import Array, HostCall, Rows, for_each
from mdlite.plan.dependencies import levels, needs

from .plans import DIALECTS, plain_steps
from .systems import chains, water

CUDA = DIALECTS["cuda"]
slow = pytest.mark.slow


def names_after_fusion(launches, replicas=1):
    return [launch.name for launch in Fusion(CUDA, 16, replicas)(launches)]


def test_a_step_of_water_is_six_launches_and_its_longest_chain_five():
    two, three = (Fusion(CUDA, 16, 1)(plain_steps(*water(), CUDA, count)) for count in (2, 3))
    mesh = ["fourier_planes", "fourier", "fourier_planes"]
    step = ["end_step+spread", "pair_forces", *mesh, "collect+move_waters"]
    assert [launch.name for launch in three[len(two) - 1 : -1]] == step
    assert max(levels(needs(three))) - max(levels(needs(two))) == 5


def test_a_step_of_a_small_system_is_two_launches():
    names = names_after_fusion(plain_steps(*case("diamondoid_vacuum"), CUDA, 3))
    assert names[-3:] == ["end_step+direct_pairs+terms", "move_atoms", "end_step"]


def test_collect_keeps_its_launch_if_the_groups_would_not_fit_on_the_device():
    assert "collect" in names_after_fusion(plain_steps(*water(), CUDA, 1), replicas=100)


@pytest.fixture
def step():
    """A step's launches up to `collect`, and the buffers of its `pack` and `collect`."""
    launches = plain_steps(*water(), CUDA, 1)
    pack, collect = (next(each for each in launches if each.name == name) for name in ("pack", "collect"))
    forces = launches[launches.index(pack) : launches.index(collect) + 1]
    return SimpleNamespace(launches=forces, **pack.given | collect.given)


def test_positions_are_packed_again_unless_a_map_has_changed_them(step):
    shift = for_each("shift", step.atoms, lambda atom: step.positions.store(atom, Vector(1.0, 2.0, 3.0)))
    on_host = HostCall("shift", print, (step.positions,))
    resort = for_each("resort", step.atoms, lambda atom: step.atom_slots.__setitem__(atom, atom))
    for between, packs in (shift, 1), (on_host, 2), (resort, 2):
        assert names_after_fusion([*step.launches, between, *step.launches]).count("pack") == packs


def test_collect_joins_only_a_launch_that_takes_each_force_and_moves_no_other_atom(step):
    kept, others = Rows("kept", step.atoms), Array("others", step.atoms, np.int32)

    def take(atom):
        kept.store(atom, step.forces.take(atom))

    def move_own(atom):
        step.positions.store(atom, step.forces.take(atom))

    def move_other(atom):
        step.positions.store(others[atom], step.forces.take(atom))

    def peek_at_other(atom):
        kept.store(atom, step.forces.take(atom) + step.forces.peek(others[atom]))

    def joins(function, items=step.atoms):
        return names_after_fusion([*step.launches, for_each("next", items, function)])[-1] == "collect+next"

    assert joins(take) and joins(move_own)
    assert not joins(take, step.atoms - 1) and not joins(move_other) and not joins(peek_at_other)


def protein():
    """One launch moves its waters, its ions and its constrained groups, which take different numbers of forces."""
    return case("peptide_charmm")


@pytest.mark.parametrize(
    ("machine", "make"),
    [
        ("nvidia", water),
        pytest.param("nvidia", chains, marks=slow),
        pytest.param("radeon", water, marks=slow),
        pytest.param("opencl", protein, marks=slow),
    ],
)
def test_fusion_changes_no_bit(machine, make, monkeypatch):
    def last_frame(backend):
        simulation = simulate(*make(), backend)
        simulation.run(13)
        return simulation.frame()

    monkeypatch.setattr(fusion, "RESIDENT_WARPS", 1000)
    with nullcontext(SimpleNamespace(backend=machine)) if machine == "opencl" else installed(machine) as driver:
        fused = last_frame(driver.backend)
        monkeypatch.setattr(Fusion, "__call__", lambda self, launches: launches)
        apart = last_frame(driver.backend)
    np.testing.assert_array_equal(fused.positions, apart.positions)
    np.testing.assert_array_equal(fused.velocities, apart.velocities)
    assert fused.energies == apart.energies
