"""The .csv table of energies."""

import csv
from pathlib import Path


class TableWriter:
    """The columns are the keys of the first row. Integers are exact; floats keep 12 digits."""

    def __init__(self, path: str | Path, append: bool = False) -> None:
        mode = "a" if append else "w"
        self._file = Path(path).open(mode, encoding="utf-8", errors="backslashreplace", newline="")  # noqa: SIM115
        self._writer: csv.DictWriter[str] | None = None

    def write(self, row: dict[str, float | int]) -> None:
        if self._writer is None:
            self._writer = csv.DictWriter(self._file, list(row), restval="nan", lineterminator="\n")
            if not self._file.tell():
                self._writer.writeheader()
        self._writer.writerow(
            {key: f"{value:.12g}" if isinstance(value, float) else value for key, value in row.items()}
        )
        self._file.flush()

    def close(self) -> None:
        self._file.close()
