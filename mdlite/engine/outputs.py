"""The files of a run, as reporters."""

import math
import os
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from mdlite.engine.geometry import wrapped
from mdlite.engine.reporting import Frame, Subscription
from mdlite.errors import InputError
from mdlite.io.gro import write_gro
from mdlite.io.table import TableWriter
from mdlite.io.trr import TrrWriter
from mdlite.io.whole import Unwrapper
from mdlite.io.xtc import XtcWriter
from mdlite.settings import Settings
from mdlite.system import System


def output_paths(prefix: str | Path, settings: Settings) -> dict[str, Path]:
    if os.path.basename(prefix) in ("", ".", ".."):
        raise InputError(f"the output prefix '{prefix}' names no file. Use one such as {os.path.join(prefix, 'md')}.")
    full_precision = settings.position_interval or settings.velocity_interval or settings.force_interval
    wanted = {"gro": True, "log": True, "csv": True, "xtc": settings.frame_interval, "trr": full_precision}
    return {suffix: Path(f"{prefix}.{suffix}") for suffix, written in wanted.items() if written}


class Outputs:
    """Molecules are written whole, with their first atom in the box."""

    def __init__(self, paths: dict[str, Path], system: System, settings: Settings, files: ExitStack) -> None:
        self._paths, self._system, self._settings, self._make_whole = paths, system, settings, Unwrapper(system)
        table = files.enter_context(closing(TableWriter(paths["csv"])))
        self.table = Subscription(
            lambda frame: table.write({"step": frame.step, "time": frame.time, **frame.energies}),
            settings.energy_interval or 2**63,
            atoms=False,
        )
        self.subscriptions = [self.table]
        if "xtc" in paths:
            xtc = files.enter_context(closing(XtcWriter(paths["xtc"], settings.frame_precision)))
            self.subscriptions.append(Subscription(partial(self._write_xtc, xtc), settings.frame_interval, atoms=True))
        if "trr" in paths:
            trr = files.enter_context(closing(TrrWriter(paths["trr"])))
            self._trr_intervals = settings.position_interval, settings.velocity_interval, settings.force_interval
            self.subscriptions.append(
                Subscription(partial(self._write_trr, trr), math.gcd(*self._trr_intervals), atoms=True)
            )

    def write_structure(self, system: System) -> None:
        write_gro(self._paths["gro"], replace(system, positions=self._whole(system.positions, system.box)))

    def _whole(self, positions: np.ndarray | None, box: np.ndarray) -> np.ndarray:
        assert positions is not None
        return self._make_whole(wrapped(positions, box)[0], box)

    def _write_xtc(self, writer: XtcWriter, frame: Frame) -> None:
        group = self._system.groups.get(self._settings.frame_group, slice(None))
        writer.write(frame.step, frame.time, self._whole(frame.positions, frame.box)[group], frame.box)

    def _write_trr(self, writer: TrrWriter, frame: Frame) -> None:
        due = [bool(interval) and frame.step % interval == 0 for interval in self._trr_intervals]
        if any(due):
            arrays = self._whole(frame.positions, frame.box), frame.velocities, frame.forces
            writer.write(
                frame.step, frame.time, frame.box, *(array if wanted else None for array, wanted in zip(arrays, due))
            )
