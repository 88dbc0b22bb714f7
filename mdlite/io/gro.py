"""The .gro format: names, positions, velocities and a box, in fixed columns."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from mdlite import limits
from mdlite.errors import InputError, warn
from mdlite.io.fixed_width import read_decimals, read_names
from mdlite.io.foreign import foreign_error
from mdlite.io.text import Line, is_number, read_text
from mdlite.io.writing import write_lines
from mdlite.system import System

LABEL_WIDTH = 20  # residue number, residue name, atom name and atom number
BOX_ORDER = ([0, 1, 2, 0, 0, 1, 1, 2, 2], [0, 1, 2, 1, 2, 0, 2, 0, 1])  # vector and axis of each number
LINES_AT_ONCE = 20_000
LOOSE_LABELS = re.compile(r"\s*(-?\d{1,9})\s*([^\s\d]\S*)\s+(\S+)\s+\d+(?=\s)")
NUMBER = re.compile(r"-?\d+\.\d{5}(?=\d{4}\.)|\S+?(?=-\d+\.|\s|$)")  # a minus or a box length may touch the one before


@dataclass(frozen=True)
class Configuration:
    path: Path
    title: str
    residue_numbers: np.ndarray
    residue_names: np.ndarray
    atom_names: np.ndarray
    positions: np.ndarray
    velocities: np.ndarray | None
    box: np.ndarray  # zeros for vacuum
    line_numbers: Sequence[int] = ()  # of each atom, then of the box; by default those of a .gro file

    def __len__(self) -> int:
        return len(self.positions)

    def error(self, atom: int, message: str) -> InputError:
        return InputError(f"{self._line(atom).place} (atom {atom + 1}): {message}")

    def box_error(self, message: str) -> InputError:
        return self._line(len(self)).error(message)

    def _line(self, index: int) -> Line:
        return Line(self.path, self.line_numbers[index] if self.line_numbers else index + 3, "")


def read_gro(path: Path) -> Configuration:
    """The first frame of a file. Atoms that were pasted in without velocities are at rest."""
    try:
        return _first_frame(path)
    except InputError as error:
        raise foreign_error(path) or error from None


def _first_frame(path: Path) -> Configuration:
    title, header, body = [*read_text(path).split("\n", 2), "", ""][:3]
    if not (title + header).strip():
        raise InputError(f"{path}: the file is empty, or starts with blank lines. Check the path, or remove them.")
    second = Line(path, 2, header)
    if not re.match(r"\s*[-+]?\d+(\s|;|$)", header):
        raise second.error(f"'{header[:80]}' is no count. Put one line of title first, then the number of atoms.")
    count = second.atom_count(re.split(r"[\s;]", header.strip())[0])
    data = body.replace("\xa0", " ").encode("ascii", "replace").rstrip()
    del body
    if (found := data.count(b"\n") + bool(data)) <= count:
        raise Line(path, found + 2, "").error(
            f"the file ends here, but line 2 promises {count} atoms and a box. Correct the count or restore the file."
        )
    lines = io.BytesIO(data)
    starts = range(0, count, LINES_AT_ONCE)
    blocks = [_atoms(path, start + 3, list(islice(lines, min(LINES_AT_ONCE, count - start)))) for start in starts]
    *columns, velocities, moving = map(np.concatenate, zip(*blocks))
    box = next(Line(path, number, text.decode()) for number, text in enumerate(lines, count + 3) if text.strip())
    if found > 2 * count + 3:
        warn(f"{path} holds more than one frame. Only the first is read.")
    residue_numbers, residue_names, atom_names, positions = columns
    labels = residue_numbers.astype(np.int64), residue_names, atom_names
    return Configuration(path, title.strip(), *labels, positions, velocities if moving.any() else None, _box(box))


def write_gro(path: str | Path, system: System, *, keep: bool = False) -> None:
    """Write the usual 3 decimals, and 4 for velocities. Numbers wrap at 100,000. `keep` backs up an earlier file."""
    write_lines(path, _lines(system), keep=keep)


def _lines(system: System) -> Iterator[str]:
    blocks = {3: system.positions} if system.velocities is None else {3: system.positions, 4: system.velocities}
    extremes = (f"{value:8.{decimals}f}" for decimals, block in blocks.items() for value in (block.min(), block.max()))
    width = max(map(len, extremes))  # beyond 8 only if a number would not fit
    layout = "%5d%-5.5s%5.5s%5d" + "".join(f"%{width}.{decimals}f" * 3 for decimals in blocks)
    numbers = np.fmod(system.residue_numbers, 100_000), np.arange(1, len(system) + 1) % 100_000
    columns = [numbers[0], system.residue_names, system.atom_names, numbers[1]]
    columns += [column for block in blocks.values() for column in block.T]
    box = system.box[BOX_ORDER]
    yield from (" ".join(system.title.splitlines()), f"{len(system):5d}")
    for start in range(0, len(system), 10_000):  # Python's numbers take much memory
        yield from (layout % row for row in zip(*(column[start : start + 10_000].tolist() for column in columns)))
    yield "".join(f" {value:9.5f}" for value in (box if box[3:].any() else box[:3]))


def _atoms(path: Path, first_number: int, lines: list[bytes]) -> tuple[np.ndarray, ...]:
    """Residue numbers, residue and atom names, positions, velocities, and whether each line has one.

    The lines that are laid out like the first are read together, and any others one by one.
    """
    points = [match.start() for match in re.finditer(rb"\.", lines[0][LABEL_WIDTH:200])]
    width = points[1] - points[0] if len(points) > 2 and points[0] < points[1] - points[0] <= 40 else 8
    place = points[0] % width if points else 4
    table = np.array(lines, f"S{LABEL_WIDTH + 6 * width}").view(np.uint8).reshape(len(lines), -1)
    cells = table[:, LABEL_WIDTH:].reshape(-1, 6, width)
    residue_numbers, numbered = read_decimals(table[:, :5], point=5)
    positions, placed = read_decimals(cells[:, :3], place)
    velocities, valid = read_decimals(cells[:, 3:], points[3] % width if len(points) > 3 else place)
    moving = cells[:, 3:].max(axis=(1, 2)) > ord(" ")
    residue_names, atom_names = read_names(table[:, 5:10]), read_names(table[:, 10:15])
    for row in np.flatnonzero(~(numbered & placed.all(axis=1) & (valid.all(axis=1) | ~moving))).tolist():
        line = Line(path, first_number + row, lines[row].decode())
        residue_numbers[row], residue_names[row], atom_names[row], values = _loose_atom(line)
        positions[row], velocities[row], moving[row] = values[:3], values[3:] or 0, len(values) > 3
    return residue_numbers, residue_names, atom_names, positions, velocities, moving


def _loose_atom(line: Line) -> tuple[int, str, str, list[float]]:
    """A line that is out of its columns is read by its spaces. A comment or an element may end it."""
    text = line.text.partition(";")[0]
    if match := LOOSE_LABELS.match(text):
        (number, residue, name), rest = match.groups(), text[match.end() :]
    elif re.fullmatch(r"[ \w*]{4}[\w*]", text[15:LABEL_WIDTH]):
        number, residue, name, rest = text[:5].strip(), text[5:10].strip(), text[10:15].strip(), text[LABEL_WIDTH:]
    else:
        raise line.error(
            f"this is not atom {line.number - 2}. Write a residue's number and name and an atom's name and number in "
            "5 columns each, then x, y and z. Or correct the number of atoms on line 2."
        )
    words = NUMBER.findall(rest)
    if words and words[-1].isalpha() and len(words[-1]) <= 2:
        words.pop()
    values = [line.real(word) for word in words]
    if len(values) not in (3, 6) or "." not in words[0]:
        raise line.error(
            f"atom {line.number - 2} needs x, y and z, and three velocities or none, but the line stops early or "
            "is out of its columns. Complete it, and write the numbers as %8.3f."
        )
    return int(number) if number.removeprefix("-").isdecimal() else 0, residue, name, values  # some writers overflow


def _box(line: Line) -> np.ndarray:
    words = NUMBER.findall(line.text.partition(";")[0])
    if len(words) not in (3, 9) or not all(map(is_number, words)):
        raise line.error("expected a box of 3 or 9 numbers. Correct this line, or the number of atoms on line 2.")
    return checked_box(line, words)


def checked_box(line: Line, words: list[str]) -> np.ndarray:
    """From the numbers on a line, in the order that .gro and .g96 files share."""
    if len(words) not in (3, 9):
        raise line.error("expected a box of 3 or 9 numbers. Correct this line.")
    box = np.zeros((3, 3))
    box[BOX_ORDER] = [line.real(word) for word in words] + [0.0] * (9 - len(words))
    if box.any() and box.diagonal().min() < 1e-5:
        raise line.error("the box has no volume. Give three positive lengths, for example with gmx editconf.")
    if np.abs(box).max() > limits.BOX_LENGTH:
        raise line.error(f"the box is past the limit of {limits.BOX_LENGTH:,} nm. For vacuum, use pbc = no.")
    if np.triu(box, 1).any():
        raise line.error("the 4th, 5th and 7th box numbers must be 0. Put the first vector along x, the second in xy.")
    return box
