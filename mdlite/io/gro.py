"""The .gro format: names, positions, velocities and a box, in fixed columns."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mdlite.errors import InputError
from mdlite.io import limits
from mdlite.io.text import Line, is_number, read_text
from mdlite.system import System

LABEL_WIDTH = 20  # residue number, residue name, atom name and atom number
BOX_ORDER = ([0, 1, 2, 0, 0, 1, 1, 2, 2], [0, 1, 2, 1, 2, 0, 2, 0, 1])  # vector and axis of each number


@dataclass(frozen=True)
class Configuration:
    path: Path
    title: str
    residue_numbers: np.ndarray
    residue_names: np.ndarray
    atom_names: np.ndarray
    positions: np.ndarray
    velocities: np.ndarray | None
    box: np.ndarray

    def __len__(self) -> int:
        return len(self.positions)

    def error(self, atom: int, message: str) -> InputError:
        return _atom_error(self.path, atom, message)


def read_gro(path: Path) -> Configuration:
    """The first frame of a file."""
    title, _, body = read_text(path).partition("\n")
    header, _, body = body.partition("\n")
    count = _atom_count(Line(path, 2, header))
    lines = body.rstrip().encode("ascii", "replace").split(b"\n", count + 1)[: count + 1]
    if len(lines) <= count:
        raise Line(path, len(lines) + 2, "").error(
            f"the file ends here, but line 2 promises {count} atoms and a box. Correct the count or restore the file."
        )
    box_line = Line(path, count + 3, lines.pop().decode())
    width = _column_width(path, lines[0])
    lengths = np.array([len(line.rstrip()) for line in lines]) - LABEL_WIDTH
    moving = lengths > 3 * width
    cut = lengths <= np.where(moving, 5 * width, 2 * width)
    if cut.any():
        raise _atom_error(path, int(cut.argmax()), "the line stops early. Complete it, or correct the count on line 2.")

    layout = np.dtype([("labels", "S5", 4), ("numbers", f"S{width}", 6)])
    table = np.array(lines, f"S{layout.itemsize}").view(layout)
    labels, numbers = table["labels"], table["numbers"]
    numbers[~moving, 3:] = b"0"  # atoms pasted in without velocities are at rest
    return Configuration(
        path,
        title.strip(),
        residue_numbers=_numbers(path, labels[:, :1], np.int64)[:, 0],
        residue_names=np.char.strip(labels[:, 1]).astype(str),
        atom_names=np.char.strip(labels[:, 2]).astype(str),
        positions=_numbers(path, numbers[:, :3], np.float64),
        velocities=_numbers(path, numbers[:, 3:], np.float64) if moving.any() else None,
        box=_box(box_line),
    )


def write_gro(path: str | Path, system: System) -> None:
    """Write the usual 3 decimals, and 4 for velocities. Numbers wrap at 100,000."""
    blocks = {3: system.positions} if system.velocities is None else {3: system.positions, 4: system.velocities}
    extremes = (f"{value:8.{decimals}f}" for decimals, block in blocks.items() for value in (block.min(), block.max()))
    width = max(map(len, extremes))  # beyond 8 only if a number would not fit
    layout = "%5d%-5.5s%5.5s%5d" + "".join(f"%{width}.{decimals}f" * 3 for decimals in blocks)
    rows = zip(
        np.fmod(system.residue_numbers, 100_000).tolist(),
        system.residue_names.tolist(),
        system.atom_names.tolist(),
        (np.arange(1, len(system) + 1) % 100_000).tolist(),
        *np.hstack(list(blocks.values())).T.tolist(),
    )
    box = system.box[BOX_ORDER]
    with open(path, "w", encoding="utf-8", newline="\n") as file:
        file.write(f"{' '.join(system.title.splitlines())}\n{len(system):5d}\n")
        file.writelines(layout % row + "\n" for row in rows)
        file.write("".join(f" {value:9.5f}" for value in (box if box[3:].any() else box[:3])) + "\n")


def _atom_error(path: Path, atom: int, message: str) -> InputError:
    return InputError(f"{path}, line {atom + 3} (atom {atom + 1}): {message}")


def _atom_count(line: Line) -> int:
    count = line.integer(line.fields(1, "a title on line 1 and the number of atoms on line 2")[0])
    if not 0 < count <= limits.ATOMS:
        raise line.error(f"the number of atoms is {count}. It must be from 1 to {limits.ATOMS:,}.")
    return count


def _column_width(path: Path, line: bytes) -> int:
    """The distance between decimal points, which is how the format gives its precision."""
    gaps = [len(part) + 1 for part in line[LABEL_WIDTH:].split(b".")[1:-1]]
    if len(gaps) < 2 or gaps[0] != gaps[1] or gaps[0] > 30:
        raise _atom_error(path, 0, "x, y and z are not in equal columns after column 20. Write them as %8.3f.")
    return gaps[0]


def _numbers(path: Path, cells: np.ndarray, kind: type) -> np.ndarray:
    """Convert (atoms, columns) byte strings, or point at the first bad one."""
    try:
        values: np.ndarray = cells.astype(kind)
        faulty = ~(np.abs(values) < limits.MAGNITUDE)
    except ValueError:
        texts = (cell.decode() for cell in cells.flat)
        valid = is_number if kind is np.float64 else lambda text: text.strip().removeprefix("-").isdecimal()
        faulty = np.array([not valid(text) for text in texts]).reshape(cells.shape)
    if faulty.any():
        atom, column = np.argwhere(faulty)[0]
        word = cells[atom, column].decode().strip()
        raise _atom_error(path, atom, f"'{word}' is not a finite number. Correct it, and keep the columns aligned.")
    return values


def _box(line: Line) -> np.ndarray:
    words = line.text.split()
    if len(words) not in (3, 9) or not all(map(is_number, words)):
        raise line.error("expected a box of 3 or 9 numbers. Correct this line, or the number of atoms on line 2.")
    box = np.zeros((3, 3))
    box[BOX_ORDER] = [float(word) for word in words] + [0.0] * (9 - len(words))
    if box.diagonal().min() < 1e-5:
        raise line.error("the box has no volume. Give three positive lengths, for example with gmx editconf.")
    if np.triu(box, 1).any():
        raise line.error("the 4th, 5th and 7th box numbers must be 0. Put the first vector along x, the second in xy.")
    # The same lattice in its least skewed form; the margin leaves rounded dodecahedra alone.
    for vector, axis in (2, 1), (2, 0), (1, 0):
        skew = box[vector, axis] / box[axis, axis]
        if abs(skew) > 0.501:
            box[vector] -= np.rint(skew) * box[axis]
    return box
