"""The .xyz format, and its extension with a Lattice, pbc and named columns."""

import re
from itertools import chain
from pathlib import Path

import numpy as np

from mdlite.io.atoms import NM_PER_ANGSTROM, Atoms, Writable, all_lines
from mdlite.io.text import Line
from mdlite.io.writing import write_lines

KEY_AND_VALUE = re.compile(r"""\b(lattice|pbc|properties)\s*=\s*("[^"]*"|'[^']*'|\[.*?\]+|\S*)""", re.IGNORECASE)


def read_xyz(path: Path) -> Atoms:
    """The first frame of a file."""
    lines = all_lines(path)
    start = next(index for index, line in enumerate(lines) if line.text)
    header, rows = lines[start], [line for line in lines[start + 2 :] if line.text]
    count = header.atom_count(header.text.split()[0])
    if len(rows) < count:
        raise lines[-1].error(
            f"the file ends here, but line {header.number} promises a comment line and {count} atoms. "
            "Correct the count or restore the file."
        )
    if len(rows) > count and len(rows[count].text.split()) >= len(rows[0].text.split()):
        raise rows[count].error(f"this is one atom more than the {count} of line {header.number}. Correct the count.")
    comment = lines[start + 1]
    keys = {key.lower(): re.findall(r"[^\s,\"'\[\]]+", value) for key, value in KEY_AND_VALUE.findall(comment.text)}
    columns = _columns(comment, "".join(keys.get("properties", ["species:S:1:pos:R:3"])))
    symbol, x, part = columns.get("species", columns.get("z", 0)), columns["pos"], columns.get("part")
    atoms = Atoms()
    for line in rows[:count]:
        words = line.fields(max(symbol, x + 2, part or 0) + 1, "the element, then x, y and z in Å")
        atoms.add(line, words[symbol], words[x : x + 3])
        if part is not None:
            atoms.parts.append(line.integer(words[part]))
    if "lattice" in keys:
        atoms.set_cell(comment, _cell(comment, keys["lattice"], keys.get("pbc", ["T"] * 3)))
    return atoms


def write_xyz(path: Path, structure: Writable) -> None:
    """With 12 decimals, which is beyond the engine's precision. Bonds are not kept."""
    comment = "Properties=species:S:1:pos:R:3:part:I:1"
    if structure.cell.any():
        lattice = " ".join(f"{value:.12f}" for value in structure.cell.ravel() / NM_PER_ANGSTROM)
        comment += f' Lattice="{lattice}" pbc="{" ".join("T" if row.any() else "F" for row in structure.cell)}"'
    rows = zip(structure.elements.tolist(), (structure.positions / NM_PER_ANGSTROM).tolist(), structure.parts.tolist())
    atoms = (f"{symbol:2} {x:18.12f} {y:18.12f} {z:18.12f} {part}" for symbol, (x, y, z), part in rows)
    write_lines(path, chain([str(len(structure.elements)), comment], atoms))


def _columns(line: Line, properties: str) -> dict[str, int]:
    """Where each property starts, from name:type:width triples."""
    words, columns, start = properties.lower().split(":"), {}, 0
    for name, width in zip(words[::3], words[2::3]):
        columns[name], start = start, start + max(line.integer(width), 0)
    if "pos" not in columns:
        raise line.error("Properties has no positions. Write Properties=species:S:1:pos:R:3.")
    return columns


def _cell(line: Line, lattice: list[str], flags: list[str]) -> np.ndarray:
    repeats = [flag[0].upper() in "T1" for flag in flags if flag[0].upper() in "TF10"]
    if len(lattice) != 9 or len(repeats) != 3:
        raise line.error('the cell is incomplete. Write Lattice="ax ay az bx by bz cx cy cz" pbc="T T T".')
    return np.reshape([line.real(word) for word in lattice], (3, 3)) * NM_PER_ANGSTROM * np.c_[repeats]
