"""All the files of one prefix, apart from the loop that drives the run.

    with RunFiles(prefix, system, settings) as files:  # takes the lock, and changes nothing
        checkpoint = next(files.checkpoints(), None) if resume else None  # changes nothing
        files.open(checkpoint, summary)  # cuts back, or backs up
        ...  # give files.subscriptions their frames, and call files.write_checkpoint now and then
        files.write_structure(system)

A checkpoint at a step covers the frames before that step, so the last row of a run that is extended leaves no trace.
"""

import logging
import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from mdlite.engine.reporting import Subscription
from mdlite.errors import InputError, SimulationError, warn
from mdlite.io.centering import center_group
from mdlite.io.checkpoint import Checkpoint, DamagedCheckpoint, read_checkpoint, write_checkpoint
from mdlite.io.gro import write_gro
from mdlite.io.whole import Unwrapper
from mdlite.io.writing import back_up, replacing, sync, writing
from mdlite.physics.strain import image_velocities
from mdlite.run.changes import refuse_changes
from mdlite.run.cutting import Copies
from mdlite.run.log import LogWriter, end_of_log
from mdlite.run.outputs import GROWING, Outputs, close_quietly, growing_suffixes
from mdlite.run.safety import locked, prefixed, with_suffix
from mdlite.settings import Settings
from mdlite.system import System

NEWEST, PREVIOUS = "checkpoint", "previous.checkpoint"
CHECKED_BYTES = 2**20  # at the end of an output; reading all of a long trajectory would take minutes

log = logging.getLogger("mdlite")


def output_paths(prefix: str | Path, system: System, settings: Settings) -> dict[str, Path]:
    """By suffix. The checkpoints come first, so that a kill during backups leaves none without its outputs."""
    return prefixed(prefix, [PREVIOUS, NEWEST, "gro", "log", *growing_suffixes(system, settings)])


def write_structure(path: Path, system: System, unwrapper: Unwrapper, settings: Settings | None = None) -> None:
    """A .gro file of whole molecules. Another that is there, from before the run was resumed, is kept."""
    positions, velocities = unwrapper.in_box(system.positions, system.box), system.velocities
    if settings and any(settings.deformation) and velocities is not None:
        velocities = image_velocities(velocities, positions - system.positions, system.box, settings)
    write_gro(path, replace(system, positions=positions, velocities=velocities), keep=True)


def newest_readable(path: Path) -> tuple[Path, Checkpoint]:
    """A run's checkpoint, or the one before it if that is damaged or missing."""
    previous = path.with_suffix(f".{PREVIOUS}")
    try:
        return path, read_checkpoint(path)
    except InputError as error:
        if not previous.exists() or (path.exists() and not isinstance(error, DamagedCheckpoint)):
            raise
    return previous, read_checkpoint(previous)


class RunFiles(ExitStack):
    def __init__(self, prefix: str | Path, system: System, settings: Settings) -> None:
        """`system` is as the run started. The seed of `settings` is None unless the user chose it."""
        super().__init__()
        self._prefix, self._system, self._settings = prefix, system, settings
        self.paths = output_paths(prefix, system, settings)
        if settings.frame_center:
            center_group(system, settings)  # an unknown name is refused before any file moves
        self._growing = {suffix: self.paths[suffix] for suffix in growing_suffixes(system, settings)}
        if settings.frame_interval and settings.frame_group not in ("System", *system.groups):
            warn(f"there is no group '{settings.frame_group}' in System.groups, so the trajectory holds all atoms.")
        elif settings.frame_interval and not len(system.groups.get(settings.frame_group, system)):
            raise settings.error("frame_group", "this group is empty. Choose another, or write no .xtc file.")
        self._newest: Checkpoint | None = None  # as read from its file
        self.checkpoint_step: int | None = None  # of the last one on the disk
        self._sizes: dict[Path, int] = {}  # of the outputs at that checkpoint
        self._copies = Copies()
        self.enter_context(locked(prefix))

    def checkpoints(self) -> Iterator[Checkpoint]:
        """The checkpoints that the run can go on from, the newest first. If all are unusable, it is an InputError."""
        faults, found = list[str](), False
        for suffix in NEWEST, PREVIOUS:
            if not (path := self.paths[suffix]).exists():
                continue
            try:
                checkpoint = read_checkpoint(path)
            except DamagedCheckpoint:
                faults.append(f"{path} is damaged")
                continue
            refuse_changes(path, checkpoint, self._system, self._settings)
            if mismatch := self._mismatch(checkpoint):
                faults.append(f"{mismatch} when {path} was written")
                continue
            if faults:
                log.warning("%s, so the run goes on from %s.", faults[0], path)
            self._newest, found = checkpoint if suffix == NEWEST else self._newest, True
            yield checkpoint
        if faults and not found:
            raise InputError(
                f"the run cannot be resumed: {'; '.join(faults)}. Restore its files, "
                "or start a new run from a sound checkpoint: name it as CONF, with another prefix."
            )

    def open(self, checkpoint: Checkpoint | None, summary: str) -> None:
        """Go on from one of `checkpoints()`, or else start afresh. `summary` heads the log."""
        if checkpoint:
            self._cut_back(checkpoint)
        else:
            back_up(*self.paths.values())
        self._newest, self._unwrapper = None, Unwrapper(self._system)
        self.log = LogWriter(self.paths["log"])
        self.callback(close_quietly, self.log)
        self.push(self._log_other_error)
        self.log.write_heading(f"{summary}\n{self._choices()}")
        self._outputs = self.enter_context(Outputs(self._growing, self._system, self._settings, self._unwrapper))
        self.table, self.subscriptions = self._outputs.table, [*self._outputs.subscriptions]
        if self._settings.log_interval:
            self.subscriptions.append(Subscription(self.log.write_energies, self._settings.log_interval, atoms=False))

    def write_checkpoint(self, checkpoint: Checkpoint) -> None:
        """The outputs must hold all frames before its step, and no others. They reach the disk before it does."""
        outputs = {}
        for suffix, path in self._growing.items():
            with writing(path):
                sync(path)
                outputs[suffix] = _mark(path, path.stat().st_size)
        with replacing(self.paths[NEWEST], keep_as=self.paths[PREVIOUS]) as draft:
            write_checkpoint(draft, replace(checkpoint, outputs=outputs))
        self.checkpoint_step = checkpoint.step
        self._sizes = {self._growing[suffix]: size for suffix, (size, _) in outputs.items()}
        self._copies.remove_rewritten()

    def write_structure(self, system: System) -> None:
        """Write the final .gro file, and log the frames after the last checkpoint, which a resumed run may cut."""
        write_structure(self.paths["gro"], system, self._unwrapper, self._settings)
        self._copies.remove_rewritten()
        with suppress(OSError):
            if endings := [ending for path, size in self._sizes.items() if (ending := _ending(path, size))]:
                self.log.write(f"After the checkpoint: {'; '.join(endings)}")

    def after_breakdown(self, error: SimulationError, step: int, system: System) -> SimulationError:
        """Write the last good step. Returns the error to raise."""
        try:
            write_structure(self.paths["gro"], system, self._unwrapper, self._settings)
            advice = f"{self.paths['gro']} holds the last good frame, at the start of step {step}."
            self._outputs.write_coordinates(step, system)
        except SimulationError as other:
            advice = f"Writing the last good frame failed too: {other}"
        for path in self._growing.values():  # other programs reject an empty file
            with suppress(OSError):
                if not path.stat().st_size:
                    path.unlink()
        return self._logged(error, advice)

    def after_failure(self, error: SimulationError) -> SimulationError:
        """Log a failure of the device or the disk, without using either again. Returns the error to raise."""
        if self.checkpoint_step is None:
            return self._logged(error, "No step is lost.")
        return self._logged(error, f"--resume goes on from the checkpoint at step {self.checkpoint_step}.")

    def _logged(self, error: SimulationError, advice: str) -> SimulationError:
        error = type(error)(f"{error}\n{advice}")
        with suppress(SimulationError):
            self.log.write(f"Error: {error}")
        return error

    def _log_other_error(self, _: object, error: BaseException | None, __: object) -> None:
        """Log an error that is not mdlite's own, such as a lack of memory or a reporter's exception."""
        if error and not isinstance(error, SimulationError):
            self.after_failure(SimulationError(f"{type(error).__name__}: {error}".removesuffix(": ")))

    def _marked(self, checkpoint: Checkpoint) -> list[tuple[Path, tuple[int, int]]]:
        """The outputs of which the checkpoint has a size and a checksum, also those that are no longer written."""
        marks = checkpoint.outputs
        return [(with_suffix(self._prefix, suffix), marks[suffix]) for suffix in GROWING if suffix in marks]

    def _mismatch(self, checkpoint: Checkpoint) -> str:
        for path, mark in self._marked(checkpoint):
            if not mark[0]:
                continue
            if not path.exists():
                return f"{path} is missing, and held {mark[0]:,} bytes"
            if path.stat().st_size < mark[0]:
                return f"{path} is shorter than the {mark[0]:,} bytes that it held"
            if _mark(path, mark[0]) != mark:
                return f"{path} differs from what it held"
        return ""

    def _cut_back(self, checkpoint: Checkpoint) -> None:
        # A newest checkpoint that was passed over must not push out the good one.
        if checkpoint is not self._newest:
            back_up(self.paths[NEWEST])
        back_up(*(path for suffix, path in self._growing.items() if suffix not in checkpoint.outputs))
        self._sizes = {path: size for path, (size, _) in self._marked(checkpoint) if path.exists()}
        recorded = end_of_log(self.paths["log"]) if checkpoint is self._newest else ""
        ours = [path for path, size in self._sizes.items() if recorded and _ending(path, size) in recorded]
        self._copies.cut({path: size for path, size in self._sizes.items() if path not in ours})
        for path in ours:
            with writing(path):
                os.truncate(path, self._sizes[path])
        self.checkpoint_step = checkpoint.step

    def _choices(self) -> str:
        settings = self._settings
        steps = f"{settings.steps:,} ({settings.steps * settings.time_step:g} ps)"
        energies = f"every {settings.energy_interval} steps" if settings.energy_interval else "at the end"
        frames = f"a frame every {settings.frame_interval}" if settings.frame_interval else "no frames"
        written = ", ".join(str(path) for suffix, path in self.paths.items() if suffix != PREVIOUS)
        return (
            f"{'Steps:':15}{'without end' if settings.steps < 0 else steps}\n"
            f"{'Output:':15}energies {energies}, {frames}; {written}"
        )


def _mark(path: Path, size: int) -> tuple[int, int]:
    with path.open("rb") as file:
        return size, zlib.crc32(file.read(size - file.seek(max(0, size - CHECKED_BYTES))))


def _ending(path: Path, start: int) -> str:
    """What identifies the bytes from `start` on, if there are any."""
    checksum = 0
    with path.open("rb") as file:
        file.seek(start)
        while block := file.read(CHECKED_BYTES):
            checksum = zlib.crc32(block, checksum)
        return f"{path.suffix} {file.tell() - start:,} bytes, CRC-32 {checksum:08x}" if file.tell() > start else ""
