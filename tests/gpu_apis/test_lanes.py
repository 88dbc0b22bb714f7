"""The kernels at the narrowest width."""

from dataclasses import replace

import pytest
from core.systems import device, relative_error
from stand_ins import installed

from mdlite.engine.stepping.trial import Trial

from .systems import water


@pytest.mark.slow
def test_sixteen_lanes_in_groups_of_one_warp():
    """As on Intel's GPUs, where a warp is no wider than a cluster."""
    system, settings = water()

    def last_frame(opened):
        return Trial(system, replace(settings, buffer_tolerance=1e-7), opened, "builtin").frames(6, 6, atoms=True)[-1]

    with installed("m1", lanes=16) as driver:
        narrow = device(driver.backend)
        narrow.dialect = narrow.dialect._replace(lanes=16, warps=1, shuffles=True)
        found = last_frame(narrow)
    expected = last_frame(device("cpu", 1))
    assert relative_error(found.forces, expected.forces) < 1e-5
    assert found.energies == pytest.approx(expected.energies, rel=2e-5, abs=0.05)
