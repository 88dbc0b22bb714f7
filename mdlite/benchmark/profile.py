"""The time of each kernel of a run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from mdlite.backends.timing import LAUNCH_TIMES, LaunchTimes
from mdlite.benchmark.table import aligned
from mdlite.simulation import Simulation


@dataclass(frozen=True)
class KernelTime:
    name: str
    launches_per_step: float
    microseconds_per_step: float  # on the CPU, the mean over the threads
    barrier_microseconds_per_step: float  # likewise: the wait for the slowest of them afterwards
    share: float  # of the whole step, with that wait
    on_host: bool  # a library's Python call, and so part of the host's share


@dataclass
class Profile:
    """`str` gives a table, and `as_dict` something that `json` can write."""

    steps: int = 0
    microseconds_per_step: float = 0.0  # of wall time, less what the timing itself took
    host_share: float = 0.0  # of that, in which the device waits for the host
    round_trip_microseconds: float | None = None  # subtracted from each launch on a GPU
    kernels: list[KernelTime] = field(default_factory=list)  # the slowest first

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        if not self.kernels:
            return "No steps were taken, so there is no profile."
        rows = [["Kernel", "Launches/step", "µs/step", "+ barrier", "Share"]]
        for each in self.kernels:
            barrier = f"{each.barrier_microseconds_per_step:.3f}" if each.barrier_microseconds_per_step else ""
            numbers = f"{each.launches_per_step:.3f}", f"{each.microseconds_per_step:.3f}", barrier, f"{each.share:.1%}"
            rows.append([each.name + (" (host)" if each.on_host else ""), *numbers])
        host = self.host_share * self.microseconds_per_step
        rows.append(["Waiting for the host", "", f"{host:.3f}", "", f"{self.host_share:.1%}"])
        launches = f"{sum(kernel.launches_per_step for kernel in self.kernels):.3f}"
        rows.append([f"All, {self.steps:,} steps", launches, f"{self.microseconds_per_step:.3f}", "", "100.0%"])
        lines = [aligned(rows)]
        if self.round_trip_microseconds is not None:
            lines.append(
                f"Each launch was waited for alone, and an empty one's {self.round_trip_microseconds:.1f} µs was "
                "subtracted.\nSo the gaps between launches are left out, and the run was slower than usual."
            )
        return "\n".join(lines)

    def _fill(self, times: LaunchTimes, steps: int, wall_seconds: float) -> None:
        per_step, named = 1e6 / steps, times.by_name
        work = {name: max(each.seconds, 0.0) for name, each in named.items()}  # a round trip's noise can exceed it
        host = wall_seconds - times.excess_seconds - sum(each.seconds + each.barrier_seconds for each in named.values())
        total = max(host, 0.0) + sum(work[name] + each.barrier_seconds for name, each in named.items())
        for name, each in named.items():
            own = work[name] * per_step, each.barrier_seconds * per_step
            self.kernels.append(KernelTime(name, each.count / steps, *own, sum(own) / (total * per_step), each.on_host))
        self.kernels.sort(key=lambda kernel: -kernel.share)
        self.steps, self.microseconds_per_step = steps, total * per_step
        self.host_share = max(host, 0.0) / total + sum(kernel.share for kernel in self.kernels if kernel.on_host)
        self.round_trip_microseconds = times.round_trip_seconds and times.round_trip_seconds * 1e6


@contextmanager
def profiled(simulation: Simulation) -> Iterator[Profile]:
    """Time each kernel that runs in the block, which changes no bit of the run. The result is filled in at its end.

        with profiled(simulation) as profile:
            simulation.run(1000)
        print(profile)  # or json.dumps(profile.as_dict())

    Whatever else this thread does in the block counts as the host's time. Run no other simulation in it.
    """
    profile, times, first = Profile(), LaunchTimes(), simulation.step
    token, began = LAUNCH_TIMES.set(times), time.perf_counter()
    try:
        yield profile
    finally:
        LAUNCH_TIMES.reset(token)
        if simulation.step > first:
            profile._fill(times, simulation.step - first, time.perf_counter() - began)
