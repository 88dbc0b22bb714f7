"""An ensemble's files: those of a run for each replica, and from rank 0 ensemble.log and walk.tsv.

No replica starts a checkpoint before all have ended the last, and each keeps two. So whenever a kill falls, there is a
step of which they all have one.
"""

import os
import re
import sys
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from mdlite.engine.stepping.replica import ReplicaSpecification
from mdlite.ensemble.exchange import Ladder
from mdlite.errors import InputError
from mdlite.io.checkpoint import Checkpoint
from mdlite.io.writing import back_up, sync, writing
from mdlite.run.cutting import Copies
from mdlite.run.files import RunFiles
from mdlite.run.log import LogWriter
from mdlite.run.safety import locked

WALK = "walk.tsv"
OPEN_FILES = 11  # for each replica, at most
_ADVICE = "Give the options that it started with, or choose another output folder."


def prefix_of(folder: str | Path, number: int) -> Path:
    return Path(folder, f"replica{number:03}")


class EnsembleFiles(ExitStack):
    """The files of the whole ensemble. It takes the folder's lock, and changes nothing until it is opened."""

    def __init__(self, folder: Path, replicas: int) -> None:
        super().__init__()
        self._folder, self._replicas, self._walk = folder, replicas, folder / WALK
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except (OSError, ValueError) as error:
            cause = "a file has that name" if isinstance(error, FileExistsError) else getattr(error, "strerror", error)
            raise InputError(f"cannot make the folder {folder}: {cause}. Choose another output folder.") from None
        if not os.access(folder, os.W_OK):
            raise InputError(f"{folder} is read-only. Choose another output folder.")
        self.enter_context(locked(folder / "ensemble"))
        self._rows = self._bytes = 0  # of the walk, so far
        self._copies = Copies()

    def read_walk(self, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """The steps and walkers of its first rows, which `open` will keep."""
        try:
            with self._walk.open("rb") as file:
                sizes = [len(line) for line in islice(file, 1 + rows) if line.endswith(b"\n")]
            if len(sizes) > rows:
                kinds = np.dtype([("step", np.int64), ("walkers", np.int16, (self._replicas,))])
                table = np.loadtxt(self._walk, kinds, skiprows=1, max_rows=rows, ndmin=1)
                if len(table) == rows and (np.sort(table["walkers"]) == np.arange(self._replicas)).all():
                    self._rows, self._bytes = rows, sum(sizes)
                    return table["step"], table["walkers"]
        except (OSError, ValueError):
            pass
        raise InputError(f"the ensemble cannot be resumed: {self._walk} lacks some of its rows. Restore it.")

    def open(self, resuming: bool, summary: str) -> None:
        if not resuming:
            found = (re.match(r"replica(\d+)[._]", path.name) for path in sorted(self._folder.iterdir()))
            surplus = [self._folder / name.string for name in found if name and int(name[1]) >= self._replicas]
            back_up(self._folder / "ensemble.log", self._walk, *surplus)
        elif self._rows:
            self._copies.cut({self._walk: self._bytes})
        self.log = self.enter_context(closing(LogWriter(self._folder / "ensemble.log")))
        self.log.write_heading(summary)

    def write_walk(self, ladder: Ladder) -> None:
        """The rows that are new. They reach the disk before the checkpoints that need them."""
        names = [] if self._rows else ["step", *ladder.names]
        table = np.column_stack([np.array(ladder.steps[self._rows :], np.int64), ladder.walk(self._rows)])
        with writing(self._walk):
            with self._walk.open("ab") as file:
                np.savetxt(file, table, "%d", "\t", header="\t".join(names), comments="")
            sync(self._walk)
        self._rows = len(ladder.steps)
        self._copies.remove_rewritten()


def lock_replicas(
    folder: Path, specifications: dict[int, ReplicaSpecification], stack: ExitStack
) -> dict[int, RunFiles]:
    if sys.platform != "win32":
        import resource

        (soft, hard), needed = resource.getrlimit(resource.RLIMIT_NOFILE), 200 + OPEN_FILES * len(specifications)
        if 0 <= hard < needed:
            raise InputError(
                f"{len(specifications):,} replicas need {needed:,} open files. Raise `ulimit -n`, or use fewer."
            )
        if 0 <= soft < needed:
            resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
    return {
        number: stack.enter_context(RunFiles(prefix_of(folder, number), specification.system, specification.settings))
        for number, specification in specifications.items()
    }


def usable_checkpoints(files: RunFiles, identity: dict[str, Any]) -> dict[int, Checkpoint]:
    """By step. `identity` is what the ensemble stores in each; None stands for anything."""
    found: dict[int, Checkpoint] = {}
    for checkpoint in files.checkpoints():
        folder, stored = files.paths["log"].parent, checkpoint.ensemble
        if stored is None:
            raise InputError(f"{files.paths['checkpoint']} is of a single run. Choose another output folder.")
        for name, value in identity.items():
            if value not in (None, stored[name]):
                raise InputError(f"the ensemble in {folder} has {name} {stored[name]}, not {value}. {_ADVICE}")
        found.setdefault(checkpoint.step, checkpoint)
    if (every := identity["exchange interval"]) and files.paths["log"].stem == prefix_of("", 0).name:
        return _within_walk(found, files.paths["log"].with_name(WALK), every) or found
    return found


def _within_walk(checkpoints: dict[int, Checkpoint], walk: Path, every: int) -> dict[int, Checkpoint]:
    """Those whose exchanges the file still has."""
    try:
        rows = walk.read_bytes().count(b"\n") - 1
    except OSError:
        return {}
    return {
        step: each
        for step, each in checkpoints.items()
        if (step - 1) // every - each.settings.first_step // every < rows
    }


def common_step(folder: Path, steps: dict[int, list[int]], start: int) -> int | None:
    """The latest of which each replica has a checkpoint, or None if none has gone past the `start`."""
    if shared := set.intersection(*map(set, steps.values())):
        return max(shared)
    if (latest := max(max(own, default=start) for own in steps.values())) == start:
        return None
    behind = min(steps, key=lambda number: max(steps[number], default=-1))
    raise InputError(
        f"the ensemble cannot be resumed: others have reached step {latest}, and {prefix_of(folder, behind)} has no "
        "checkpoint of a step that they have. Restore its files, or choose another output folder."
    )
