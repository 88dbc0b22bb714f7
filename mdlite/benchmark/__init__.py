"""Measure ns/day and µs/step, and the time of each kernel."""

from mdlite.benchmark.measurement import Measurement
from mdlite.benchmark.profile import profiled
from mdlite.benchmark.report import Report
from mdlite.benchmark.sweeps import sweep

__all__ = ["Measurement", "Report", "profiled", "sweep"]
