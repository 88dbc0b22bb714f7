"""Many-body potentials and a user term in CUDA's and Metal's spelling, on the stand-ins for their drivers."""

import math
from dataclasses import replace

import ase.build
import numpy as np
import pytest
from gpu_apis.plans import DIALECTS, launches_of
from gpu_apis.test_compilers import assert_compile
from gpu_apis.test_one_launch import assert_one_dispatch_agrees_with_the_cpu
from stand_ins import installed

import mdlite
from mdlite import nano

from .made_up import alloy
from .reference import from_ase
from .test_potentials import applied, assert_matches_lammps


@pytest.mark.slow
@pytest.mark.parametrize("machine", ["nvidia", "metalcompute"])
def test_a_batch_is_one_dispatch_and_agrees_with_the_cpu(machine):
    system, settings = nano.parameterize(from_ase(ase.build.molecule("C60")), "tersoff")
    system = mdlite.with_term(system, "bond", lambda r: 100 * math.tanh(r) if r > 0.1 else 0, [0, 30])
    system = replace(system, velocities=np.tile([5.0, 0, 0], (60, 1)))  # the lists go stale within the batch
    settings = replace(settings, thermostat="no", drift_removal_interval=0)
    assert_one_dispatch_agrees_with_the_cpu(machine, system, settings, distance=1e-6, rel=2e-5, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("machine", ["nvidia", "m1"])
@pytest.mark.parametrize("suffix", [".tersoff", ".sw", ".eam.fs"])
def test_each_potential_matches_lammps(suffix, machine, tmp_path):
    with installed(machine) as driver:
        assert_matches_lammps(suffix, tmp_path, driver.backend)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".tersoff", ".sw", ".eam.fs"])
def test_nvidias_compiler_takes_each_potential(suffix, tmp_path):
    launches = launches_of(*applied(alloy(suffix), tmp_path, suffix), DIALECTS["cuda"])
    ours = [launch for launch in launches if launch.name.endswith(("_neighbours", "_cells", "_embed", "_forces"))]
    assert len({launch.name for launch in ours}) >= 4
    assert_compile(ours, "sm_75")
