"""The .xtc format: compressed positions. This is the only module that uses chemfiles."""

import struct
import tempfile
from pathlib import Path

import numpy as np

from mdlite.errors import SimulationError

ANGSTROMS_PER_NM = 10.0
STEP_OFFSET = 8  # bytes: the magic number and the atom count come first
LARGEST_INTEGER = 2**30  # of a position times the precision, so that differences fit 32 bits
SCRATCH_MARGIN = 2**14  # bytes: the size that chemfiles starts a file at, and then doubles


class XtcWriter:
    """`precision` is in 1/nm, and steps wrap at 2^32."""

    def __init__(self, path: str | Path, precision: float = 1000.0, append: bool = False) -> None:
        self._precision = float(precision)
        self._file = Path(path).open("ab" if append else "wb")  # noqa: SIM115

    def write(self, step: int, time: float, positions: np.ndarray, box: np.ndarray) -> None:
        if not np.abs(positions).max() * self._precision < LARGEST_INTEGER:
            raise SimulationError(f"step {step}: positions are too large for an .xtc file, or not finite.")
        record = bytearray(self._pack(positions))
        struct.pack_into(">I10f", record, STEP_OFFSET, step % 2**32, time, *np.ravel(box))
        self._file.write(record)
        self._file.flush()

    def close(self) -> None:
        self._file.close()

    def _pack(self, positions: np.ndarray) -> bytes:
        """One frame with a blank step, time and box. chemfiles pads a file until it is closed, so each has its own."""
        import chemfiles

        frame = chemfiles.Frame()
        frame.resize(len(positions))
        frame.positions[:] = np.asarray(positions, np.float64) * ANGSTROMS_PER_NM
        frame["xtc_precision"] = self._precision
        try:
            with tempfile.TemporaryDirectory(prefix="mdlite-") as folder:
                path = Path(folder, "frame.xtc")
                # chemfiles writes through a memory map, where a full disk kills the process. So try the room first.
                path.write_bytes(bytes(SCRATCH_MARGIN + 2 * 12 * len(positions)))
                path.unlink()
                with chemfiles.Trajectory(str(path), "w") as trajectory:
                    trajectory.write(frame)
                return path.read_bytes()
        except OSError as error:
            raise OSError(error.errno, f"{error.strerror}, for a scratch file in the folder TMPDIR") from None
        except chemfiles.ChemfilesError as error:
            raise OSError(str(error)) from None
