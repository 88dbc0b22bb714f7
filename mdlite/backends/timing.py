"""Where executors add up the time of each launch while someone asks for it. Otherwise they time nothing."""

from collections import defaultdict
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class LaunchTime:
    """The total of all launches with one name. On the CPU, times are means over the threads."""

    count: int = 0
    seconds: float = 0.0
    barrier_seconds: float = 0.0  # waiting for the other threads afterwards
    on_host: bool = False  # Python code, for which the device waits


@dataclass
class LaunchTimes:
    by_name: defaultdict[str, LaunchTime] = field(default_factory=lambda: defaultdict(LaunchTime))
    excess_seconds: float = 0.0  # of wall time, which a run that is not timed would not take
    round_trip_seconds: float | None = None  # of an empty launch, if that is subtracted from each

    def add(self, name: str, seconds: float, count: int = 1, barrier: float = 0.0, on_host: bool = False) -> None:
        total = self.by_name[name]
        total.count, total.on_host = total.count + count, on_host
        total.seconds, total.barrier_seconds = total.seconds + seconds, total.barrier_seconds + barrier


# Not an executor's attribute, as a run replaces its executor when the pair list grows.
LAUNCH_TIMES: ContextVar[LaunchTimes | None] = ContextVar("launch_times", default=None)
