"""The .csv table of energies."""

import csv
import math
import os
from pathlib import Path


class TableWriter:
    """The columns are the keys of the first row, or those of the file that it appends to.

    Integers are exact; floats keep 12 digits.
    """

    def __init__(self, path: str | Path, append: bool = False) -> None:
        mode = "a+" if append else "w"
        self._file = Path(path).open(mode, encoding="utf-8", errors="backslashreplace", newline="")  # noqa: SIM115
        self._columns: list[str] = []

    def write(self, row: dict[str, float | int]) -> None:
        if not self._columns:
            self._begin([*row])
        values = (row.get(column, math.nan) for column in self._columns)
        cells = [f"{value:.12g}" if isinstance(value, float) else str(value) for value in values]
        self._file.write(",".join(cells) + "\n")
        self._file.flush()

    def close(self) -> None:
        self._file.close()

    def _begin(self, columns: list[str]) -> None:
        by_heading = {name.encode(errors="backslashreplace").decode(): name for name in columns}
        if self._file.tell():
            self._file.seek(0)
            self._columns = [by_heading.get(heading, heading) for heading in next(csv.reader(self._file))]
            self._file.seek(0, os.SEEK_END)
        else:
            self._columns = [*by_heading.values()]
            csv.writer(self._file, lineterminator="\n").writerow(by_heading)
