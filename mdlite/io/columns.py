"""Read a run's .csv table: finished or not, as it was written or as a spreadsheet saved it."""

import codecs
import csv
import io
import math
from array import array
from pathlib import Path

import numpy as np

from mdlite.errors import InputError, warn
from mdlite.io.foreign import foreign_error
from mdlite.io.text import Line, unreadable


def read_columns(path: Path) -> dict[str, np.ndarray]:
    """The columns by name, in the order of time. An empty cell is nan."""
    text = _decoded(path)
    header, line_end, body = text.replace("\r\n", "\n").replace("\r", "\n").partition("\n")
    delimiter = max(",;\t", key=header.count)
    if (last_row := body[body.rfind("\n") + 1 :]).strip():  # an editor left out the line end, or a write was cut
        if last_row.count(delimiter) < header.count(delimiter) or last_row.endswith(("-", "+", "e")):
            body = body.removesuffix(last_row)
            warn(f"{path}: the last row is incomplete, and is left out.")
        elif "\r" not in text:  # as spreadsheets write, whose files are whole
            warn(f"{path}: the last row has no line end. If the file was cut short, so is its last number.")
    if not body.strip() and (not line_end or not header or "time" in header):
        raise InputError(f"{path} has no rows yet. Wait for the run to write some.")
    decimal_comma = "." not in body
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
        raise unreadable(path, error) from None
    if b"\0" in data[:100] and (foreign := foreign_error(path)):
        raise foreign
    encoding = "utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
    return data.decode(encoding, "backslashreplace")
