"""The processor that kernels are compiled for, and how many of its cores to use."""

import os
import subprocess
import sys
from pathlib import Path

import llvmlite.binding as llvm

from mdlite.errors import InputError

# The same two variables steer numba, so that one setting holds all kernels to, say, AVX2.
NAME = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
FEATURES = os.environ.get("NUMBA_CPU_FEATURES", "" if NAME == "generic" else llvm.get_host_cpu_features().flatten())

_features = FEATURES.split(",")
_native_lanes = 16 if "+avx512f" in _features else 8 if "+avx" in _features else 4
_lanes = os.environ.get("MDLITE_LANES") or str(_native_lanes)
if _lanes not in ("4", "8", "16"):
    raise InputError(f"MDLITE_LANES is {_lanes}. Set it to 4, 8 or 16, or unset it.")
LANES = int(_lanes)  # floats in a vector; any width runs on any processor
IS_X86 = llvm.get_process_triple().startswith("x86")


def performance_cores() -> int:
    """The physical performance cores that this process may use."""
    if sys.platform == "darwin":
        # Intel Macs have no performance levels; -i leaves out what is unknown.
        query = ["/usr/sbin/sysctl", "-in", "hw.perflevel0.physicalcpu", "hw.physicalcpu"]
        return int(subprocess.run(query, capture_output=True, text=True, check=True).stdout.split()[0])
    if sys.platform != "linux":
        return max(1, (os.cpu_count() or 1) // 2)
    allowed = os.sched_getaffinity(0)
    allowed = (allowed - _listed_cpus(Path("/sys/devices/cpu_atom/cpus"))) or allowed  # Intel's efficiency cores
    topology = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    cores = len({min(_listed_cpus(Path(topology.format(cpu))), default=cpu) for cpu in allowed})
    quota = Path("/sys/fs/cgroup/cpu.max")  # a container's share: "max 100000" or "200000 100000"
    share, period = quota.read_text().split() if quota.exists() else ("max", "")
    return cores if share == "max" else max(1, min(cores, int(share) // int(period)))


def _listed_cpus(path: Path) -> set[int]:
    """Read a list such as 0-3,8."""
    spans = [span.split("-") for span in path.read_text().strip().split(",") if span] if path.exists() else []
    return {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)}
