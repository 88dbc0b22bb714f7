"""GROMACS's cases on the only OpenCL device, which is Intel's: python on_intel_runtime.py LANES WARPS CASE..."""

import sys
from pathlib import Path

from mdlite.backends import open_device
from mdlite.backends.interface import Request
from mdlite.engine.evaluator import SinglePoint
from mdlite.validation.references import compare, load_case

lanes, warps, *cases = sys.argv[1:]
device = open_device("opencl", Request(1000))
assert "Intel" in device.description and device.dialect.shuffles, device.description
device.dialect = device.dialect._replace(lanes=int(lanes), warps=int(warps))
for case in cases:
    folder = Path(__file__).parents[1] / "data" / "cases" / case
    system, settings = load_case(folder)
    for finding in compare(SinglePoint(system, settings, device, "builtin")(system.positions), folder):
        print("ok" if finding.holds else "FAILED", case, finding)
