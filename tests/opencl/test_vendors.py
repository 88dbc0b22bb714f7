"""What each vendor's driver is given, and Intel's real runtime, which has sub-groups and rough native functions."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pyopencl as cl
import pytest

from mdlite.backends import opencl

from .test_opencl import LIQUIDS

INTEL = "cl_intel_required_subgroup_size cl_khr_subgroup_shuffle cl_khr_subgroup_ballot"
AMD = "cl_amd_device_attribute_query"


@pytest.mark.parametrize(
    ("vendor", "kind", "extensions", "compiles", "expected"),
    [
        ("NVIDIA Corporation", "GPU", "cl_nv_device_attribute_query", True, (32, 4, True)),
        ("NVIDIA Corporation", "GPU", "cl_nv_device_attribute_query", False, (32, 1, False)),
        ("Advanced Micro Devices, Inc.", "GPU", AMD, True, (64, 4, True)),
        ("Advanced Micro Devices, Inc.", "GPU", AMD, False, (64, 1, False)),
        ("Intel(R) Corporation", "GPU", INTEL, True, (16, 4, True)),
        ("Intel(R) Corporation", "CPU", INTEL, True, (32, 1, True)),
        ("Apple", "GPU", "", True, (32, 1, False)),
    ],
)
def test_lanes_warps_and_shuffles(vendor, kind, extensions, compiles, expected, monkeypatch):
    def program(*_):
        if not compiles:
            raise cl.RuntimeError("clBuildProgram failed")

    monkeypatch.setattr(opencl, "_program", program)
    kind = getattr(cl.device_type, kind)
    dialect = opencl._dialect(SimpleNamespace(vendor=vendor, type=kind, extensions=extensions, wavefront_width_amd=64))
    assert (dialect.lanes, dialect.warps, dialect.shuffles) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lanes", "warps", "cases"),
    [(32, 1, (*LIQUIDS, "tip4p_pme")), (16, 4, ("spce_pme", "diamondoid_vacuum"))],
    ids=["as it is", "as on Intel's GPUs"],
)
def test_liquids_match_gromacs_on_intels_runtime(lanes, warps, cases, tmp_path):
    (tmp_path / "intel.icd").write_text(f"{sys.prefix}/lib/libintelocl.so\n")
    command = [sys.executable, Path(__file__).with_name("on_intel_runtime.py"), str(lanes), str(warps), *cases]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"OCL_ICD_VENDORS": str(tmp_path)})
    assert done.returncode == 0, done.stderr
    assert {tuple(line.split()[:2]) for line in done.stdout.splitlines()} == {("ok", case) for case in cases}, (
        done.stdout
    )
