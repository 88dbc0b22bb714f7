"""Groups that are empty, or frozen along one axis."""

from dataclasses import replace

import numpy as np
import pytest

import mdlite
from mdlite.run.files import RunFiles

from .systems import simulate


@pytest.mark.slow
def test_water_that_is_frozen_along_one_axis_runs_whichever_way_it_lies(small_water):
    """Among so many, some bonds lie almost along that axis."""
    system, settings = small_water
    simulation = simulate(system, replace(settings, frozen=(("System", (False, False, True)),)), "cpu")
    simulation.run(500)
    waters = simulation.positions.reshape(-1, 3, 3)
    bonds = waters[:, 1:] - waters[:, :1]
    bonds -= np.rint(bonds / system.box.diagonal()) * system.box.diagonal()
    assert abs(simulation.positions[:, 2] - system.positions[:, 2]).max() < 2e-7  # the box is rounded
    assert abs(np.linalg.norm(bonds, axis=2) - 0.1).max() < 0.002
    assert simulation.frame().energies["Temperature"] == pytest.approx(320, abs=60)  # the box was cut, and settles


@pytest.mark.slow
@pytest.mark.parametrize("empty_first", [False, True])
def test_an_empty_group_changes_no_temperature(small_water, empty_first):
    system, settings = small_water
    system = replace(system, groups=system.groups | {"Empty": np.zeros(0, np.int32)})
    baths = [mdlite.Bath("System"), mdlite.Bath("Empty")]
    simulation = simulate(system, replace(settings, baths=tuple(baths[::-1] if empty_first else baths)), "cpu")
    alone = simulate(system, settings, "cpu")
    for tolerance in 0.3, 30:  # K; the groups' random numbers follow their order
        assert simulation.frame().energies["Temperature"] == pytest.approx(
            alone.frame().energies["Temperature"], abs=tolerance
        )
        simulation.run(100), alone.run(100)


def test_an_empty_group_cannot_be_a_trajectory(small_water, tmp_path):
    system = replace(small_water[0], groups={"Empty": np.zeros(0, np.int32)})
    with pytest.raises(mdlite.InputError, match="this group is empty"):
        RunFiles(tmp_path / "md", system, replace(small_water[1], frame_group="Empty"))
