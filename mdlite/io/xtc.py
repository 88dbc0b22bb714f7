"""The .xtc format: compressed positions. This is the only module that uses chemfiles."""

import errno
import os
import shutil
import struct
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from mdlite.errors import SimulationError

ANGSTROMS_PER_NM = 10.0
STEP_OFFSET = 8  # bytes: the magic number and the atom count come first
LARGEST_INTEGER = 2**30  # of a position times the precision, so that differences fit 32 bits
HEADER, COMPRESSED_HEADER = 56, 92  # bytes; the longer ends with the length of the rest, which is padded to words
MOST_UNCOMPRESSED = 9  # atoms
SCRATCH_BYTES = 2**20  # a scratch file is replaced past this size, which takes milliseconds


class XtcWriter:
    """`precision` is in 1/nm, and steps wrap at 2^32."""

    def __init__(self, path: str | Path, precision: float = 1000.0, append: bool = False) -> None:
        import chemfiles  # slow, and needed only here

        self._chemfiles, self._precision = chemfiles, float(precision)
        self._scratch, self._used = ExitStack(), 0
        self._file = Path(path).open("ab" if append else "wb")  # noqa: SIM115

    def write(self, step: int, time: float, positions: np.ndarray, box: np.ndarray) -> None:
        if not np.abs(positions).max() * self._precision < LARGEST_INTEGER:
            raise SimulationError(f"step {step}: positions are too large for an .xtc file, or not finite.")
        record = bytearray(self._pack(positions))
        struct.pack_into(">I10f", record, STEP_OFFSET, step % 2**32, time, *np.ravel(box))
        self._file.write(record)
        self._file.flush()

    def close(self) -> None:
        self._scratch.close()
        self._file.close()

    def _pack(self, positions: np.ndarray) -> bytes:
        """One frame with a blank step, time and box. chemfiles pads a file until it is closed, so it gets another."""
        frame = self._chemfiles.Frame()
        frame.resize(len(positions))
        np.multiply(positions, ANGSTROMS_PER_NM, frame.positions, dtype=np.float64)
        frame["xtc_precision"] = self._precision
        try:
            if not self._used or self._used > SCRATCH_BYTES:
                self._open_scratch()
            # chemfiles writes through a memory map, where a full disk kills the process.
            if shutil.disk_usage(tempfile.gettempdir()).free < SCRATCH_BYTES + 24 * len(positions):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            self._trajectory.write(frame)
        except (OSError, self._chemfiles.ChemfilesError) as error:
            number, cause = getattr(error, "errno", None), getattr(error, "strerror", error)
            raise OSError(number, f"{cause}, for a scratch file in the folder TMPDIR") from None
        if len(positions) <= MOST_UNCOMPRESSED:
            record = self._packed.read(HEADER + 12 * len(positions))
        else:
            record = self._packed.read(COMPRESSED_HEADER)
            record += self._packed.read(-(-int.from_bytes(record[-4:]) // 4) * 4)
        self._used += len(record)
        return record

    def _open_scratch(self) -> None:
        """It is removed while open, so that a kill leaves nothing behind."""
        self._scratch.close()
        with tempfile.TemporaryDirectory(prefix="mdlite-", ignore_cleanup_errors=True) as folder:
            path, self._used = Path(folder, "frames.xtc"), 0
            self._trajectory = self._scratch.enter_context(self._chemfiles.Trajectory(str(path), "w"))
            self._packed = self._scratch.enter_context(path.open("rb", buffering=0))
