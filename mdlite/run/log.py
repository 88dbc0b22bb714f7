"""The .log file."""

import time
from contextlib import suppress
from pathlib import Path

from mdlite import __version__
from mdlite.engine.reporting import Frame
from mdlite.io.writing import writing


def end_of_log(path: Path) -> str:
    """Its last 64 kB, or nothing if it cannot be read."""
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 2**16))
        return file.read().decode(errors="replace")
    return ""


class LogWriter:
    """It only ever appends, so it keeps the history of a run that was resumed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with writing(path):
            self._file = path.open("ab", buffering=0)

    def write_heading(self, summary: str) -> None:
        gap = "\n" if self._file.tell() else ""
        self.write(f"{gap}mdlite {__version__}, {time.strftime('%Y-%m-%d %H:%M:%S')}\n{summary}")

    def write(self, text: object) -> None:
        rest = f"{text}\n".encode(errors="backslashreplace")  # a path may hold any bytes
        with writing(self._path):
            while rest:
                rest = rest[self._file.write(rest) :]

    def write_energies(self, frame: Frame) -> None:
        names = "Potential", "Conserved En.", "Temperature", "Pressure"
        shown = ", ".join(f"{name} {frame.energies[name]:.6g}" for name in names)
        self.write(f"Step {frame.step}, {frame.time:.12g} ps: {shown}")

    def close(self) -> None:
        self._file.close()
