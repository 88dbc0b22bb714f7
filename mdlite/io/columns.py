"""Read a run's .csv table: finished or not, as it was written or as a spreadsheet saved it."""

import codecs
import csv
import io
import math
from array import array
from pathlib import Path

import numpy as np

from mdlite.errors import InputError
from mdlite.io.text import Line


def read_columns(path: Path) -> dict[str, np.ndarray]:
    """The columns by name, in the order of time. An empty cell is nan."""
    text = _decoded(path)
    if "\r" not in text:  # only spreadsheets end a whole file without a line end, and theirs are CR LF
        text = text[: text.rfind("\n") + 1]
    header, _, body = text.replace("\r\n", "\n").replace("\r", "\n").partition("\n")
    if not body.strip() and (not header or "time" in header):
        raise InputError(f"{path} has no rows yet. Wait for the run to write some.")
    delimiter, decimal_comma = max(",;\t", key=header.count), "." not in body
    rows, numbers = csv.reader(io.StringIO(f"{header}\n{body}"), delimiter=delimiter), array("d")
    try:
        places = {name.strip(): place for place, name in enumerate(next(rows)) if name.strip()}
        if "time" not in places:
            raise InputError(f"{path}, line 1: there is no column 'time'. Give a .csv file that a run wrote.")
        last = max(places.values())
        for row in filter(any, rows):
            if len(row) <= last:
                raise csv.Error(f"the row has {len(row)} cells, and the header {last + 1}")
            for place in places.values():
                cell = row[place].replace(",", ".") if decimal_comma else row[place]
                try:
                    numbers.append(float(cell) if cell else math.nan)
                except ValueError:
                    raise csv.Error(f"'{cell[:80]}' is not a plain number") from None
    except csv.Error as error:
        raise Line(path, rows.line_num, "").error(f"{error}. Mend or delete the row.") from None
    table = np.reshape(numbers, (-1, len(places)))
    return dict(zip(places, table[np.argsort(table[:, list(places).index("time")], kind="stable")].T))


def _decoded(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    return data.decode("utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig", "replace")
