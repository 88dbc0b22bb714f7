"""A sweep's results with the machine that gave them: as a table, as JSON, and beside an earlier sweep."""

import json
import math
import platform
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mdlite import __version__, limits
from mdlite.backends.cpu import target
from mdlite.benchmark import comparison, curves
from mdlite.benchmark.measurement import COULOMB_NAMES, Case, Measurement
from mdlite.benchmark.profile import KernelTime, Profile
from mdlite.benchmark.table import aligned, figure
from mdlite.errors import InputError
from mdlite.io.text import read_text
from mdlite.io.writing import replacing

FORMAT, FORMAT_VERSION = "mdlite bench", 1


def this_machine() -> dict[str, dict[str, str]]:
    """A GPU is described by each measurement on it."""
    cores, memory = target.performance_cores(), limits.MEMORY / 2**30
    hardware = {
        "processor": target.NAME,
        "lanes": str(target.LANES),
        "cores": str(cores),
        "memory": f"{memory:.0f} GiB",
    }
    software = {"mdlite": __version__, "system": platform.platform(), "python": platform.python_version()}
    return {"hardware": hardware, "software": software | {name: version(name) for name in ("numpy", "numba")}}


class Report:
    """`str` gives the table. By default, the measurements are taken to be this machine's."""

    def __init__(
        self, measurements: Iterable[Measurement] = (), machine: Mapping[str, Mapping[str, str]] | None = None
    ) -> None:
        self.measurements, self.machine = list(measurements), machine or this_machine()

    def __str__(self) -> str:
        measured = self._measured()
        rows = [["System", "Coulomb", "Run on", "Atoms", "µs/step", "Spread", "ns/day", "ns/step/atom"]]
        for each in measured:
            case, time = each.case, each.microseconds_per_step
            spread = "" if math.isnan(each.spread) else f"±{each.spread:.1%}"
            numbers = figure(time), spread, figure(each.ns_per_day), figure(1000 * time / case.atoms)
            rows.append([case.system, COULOMB_NAMES[case.coulomb], case.method, f"{case.atoms:,}", *numbers])
        notes = [*dict.fromkeys(each.device for each in measured), *map(str, curves.crossings(measured))]
        notes += [f"{'Failed' if each.failed else 'Not run'}: {each}" for each in self.measurements if each.error]
        profiles = [f"{each.case}\n{each.profile}" for each in measured if each.profile]
        return "\n\n".join(filter(None, [*profiles, aligned(rows, left=3), "\n".join(notes)]))

    def compared_with(self, old: "Report") -> str:
        """A table of the combinations' changes, and every difference in machine or settings that may explain them."""
        notes = [
            f"The {topic} differs: {'; '.join(found)}."
            for topic in self.machine
            if (found := list(comparison.differences(old.machine.get(topic, {}), self.machine[topic])))
        ]
        return "\n".join([comparison.compared(old.measurements, self.measurements), *notes])

    def plot(self, path: str | Path) -> None:
        """µs/step against atoms. It needs matplotlib."""
        from mdlite.benchmark.plot import draw

        path = Path(path) if Path(path).suffix else Path(f"{path}.png")
        with replacing(path) as draft:
            draw(self._measured()).savefig(draft, dpi=150, format=path.suffix[1:])

    def as_json(self) -> str:
        entries = [asdict(each) | _speeds(each) for each in self.measurements]
        whole = {"format": FORMAT, "version": FORMAT_VERSION, **self.machine, "measurements": entries}
        return json.dumps(whole, indent=1, allow_nan=False)

    @classmethod
    def read(cls, path: str | Path) -> "Report":
        """What `as_json` gave."""
        text = read_text(Path(path))
        try:
            whole = json.loads(text)
            if whole["format"] != FORMAT:
                raise KeyError("format")
            if whole["version"] == FORMAT_VERSION:
                machine = {topic: _texts(whole[topic]) for topic in ("hardware", "software")}
                return cls(map(_measurement, whole["measurements"]), machine)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            cause = f"no valid {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{path}: not a result of mdlite bench ({cause}). Give a .json that it wrote.") from None
        raise InputError(
            f"{path}: this is version {whole['version']} of the format, and this mdlite reads {FORMAT_VERSION}. "
            "Upgrade mdlite, or measure again."
        )

    def _measured(self) -> list[Measurement]:
        return [each for each in self.measurements if each.rounds]


def _speeds(each: Measurement) -> dict[str, float | None]:
    """For other programs; they follow from the rounds."""
    speeds = {name: getattr(each, name) for name in ("microseconds_per_step", "ns_per_day", "spread")}
    return {name: None if math.isnan(value) else value for name, value in speeds.items()}


def _texts(stored: dict[str, Any]) -> dict[str, str]:
    return {name: str(value) for name, value in stored.items()}


def _measurement(entry: dict[str, Any]) -> Measurement:
    case, rounds, profile = Case(**entry["case"]), tuple(map(float, entry["rounds"])), entry["profile"]
    if not all(0 < time < math.inf for time in rounds):
        raise KeyError("rounds")
    hash(case), str(case)  # either fails if a value is of the wrong kind
    profile = profile and Profile(**profile | {"kernels": [KernelTime(**kernel) for kernel in profile["kernels"]]})
    details = str(entry["device"]), _texts(entry["settings"]), profile, str(entry["error"]), bool(entry["failed"])
    return Measurement(case, rounds, int(entry["steps"]), float(entry["time_step"]), *details)
