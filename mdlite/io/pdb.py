"""The .pdb format: ATOM, HETATM, CONECT and CRYST1 records, in fixed columns."""

import re
from pathlib import Path

import numpy as np

from mdlite.errors import InputError, warn
from mdlite.io.atoms import NM_PER_ANGSTROM, Atoms, Writable, all_lines
from mdlite.io.gro import Configuration
from mdlite.io.text import Line
from mdlite.io.writing import write_lines

MOST_ATOMS = 99_999  # that CONECT can name
LEFT_ALIGNED = ("SI", "CL", "GE", "BR")  # any other name that starts in column 13 is read as H, C, N or O first


def read_pdb(path: Path) -> Atoms:
    """The first model, and the first of any alternative locations. A repeated CONECT is one bond."""
    lines, atoms, numbering = all_lines(path), Atoms(), {}
    alternatives: dict[str, str] = {}  # the first of each residue
    repeated: set[str] = set()
    for line in _first_model(lines, "END"):
        if _is_atom(line):
            serial, location = line.text[6:11].strip(), line.text[16].strip()
            kept = not location or alternatives.setdefault(line.text[21:27], location) == location
            if serial.isdecimal():
                repeated |= {serial} if int(serial) in numbering else set()
                numbering[int(serial)] = len(atoms.lines) if kept else -1
            if kept:
                _add_atom(atoms, line)
        elif _record(line) == "CRYST1":
            atoms.set_cell(line, _cell(line))
    for line in (line for line in lines if _record(line) == "CONECT"):  # they follow the last model
        words = line.text[6:].split()
        if max(map(len, words), default=0) > 5:  # the columns touch
            words = re.findall(".{1,5}", line.text[6:])
        for serial in repeated.intersection(map(str.strip, words)):
            raise line.error(f"several atoms have the number {serial}. Number them again, or remove CONECT records.")
        for other in words[1:]:
            atoms.join(line, numbering, [words[0], other], 0)
    atoms.bonds = {pair: order for pair, order in atoms.bonds.items() if min(pair) >= 0}
    return atoms


def read_pdb_configuration(path: Path) -> Configuration:
    """The first model as grompp takes it, for a topology: every ATOM and HETATM record counts, and no CONECT."""
    atoms: list[Line] = []
    title, cell_line = "", None
    for line in _first_model(all_lines(path), "ENDMDL"):
        if _is_atom(line):
            atoms.append(line)
        elif _record(line) == "CRYST1":
            cell_line = line
        elif _record(line).startswith("TITLE"):
            title = title or line.text[6:].strip()
    numbers = [line.text[22:26].strip() for line in atoms]  # past 9999, writers wrap them or use letters
    return Configuration(
        path,
        title,
        np.array([int(number) if number.removeprefix("-").isdecimal() else 0 for number in numbers]),
        np.array([line.text[17:21].strip() for line in atoms], "U5"),
        np.array([line.text[12:16].strip() for line in atoms], "U5"),
        np.array([[line.real(line.text[at : at + 8].strip()) for at in (30, 38, 46)] for line in atoms])
        * NM_PER_ANGSTROM,
        None,
        _cell(cell_line) if cell_line else np.zeros((3, 3)),
        [line.number for line in (*atoms, cell_line or atoms[0])],
    )


def write_pdb(path: Path, structure: Writable) -> None:
    """Rounded to 0.001 Å. Each part is a residue."""
    positions, cell = structure.positions / NM_PER_ANGSTROM, structure.cell / NM_PER_ANGSTROM
    if len(structure.elements) > MOST_ATOMS or not -999 < positions.min() <= positions.max() < 9999:
        raise InputError(f"{path}: the structure is too large for the columns of a .pdb file. Write .xyz.")
    lines = []
    if cell.any():
        if np.triu(cell, 1).any() or not (cell.diagonal() > 0).all():
            raise InputError(f"{path}: a .pdb file holds three periods, the first along x, or none. Write .xyz.")
        sides = np.linalg.norm(cell, axis=1)
        angles = [np.degrees(np.arccos(cell[i] @ cell[j] / sides[i] / sides[j])) for i, j in ((1, 2), (0, 2), (0, 1))]
        lines.append("CRYST1{:9.3f}{:9.3f}{:9.3f}{:7.2f}{:7.2f}{:7.2f} P 1           1".format(*sides, *angles))
    atoms = zip(np.char.upper(structure.elements), positions, structure.parts, structure.formal_charges)
    for serial, (symbol, (x, y, z), part, charge) in enumerate(atoms, 1):
        label = f"HETATM{serial:5d} {symbol:>2}   MOL  {(part + 1) % 10_000:4d}"
        sign = f"{charge:+d}"[::-1] if charge else ""
        lines.append(f"{label}    {x:8.3f}{y:8.3f}{z:8.3f}  1.00  0.00          {symbol:>2}{sign}")
    lines += [f"CONECT{first:5d}{second:5d}" for first, second in (structure.bonds + 1).tolist()]
    write_lines(path, [*lines, "END"])


def _record(line: Line) -> str:
    return line.text[:6].upper()


def _is_atom(line: Line) -> bool:
    return _record(line).startswith(("ATOM", "HETATM"))


def _first_model(lines: list[Line], ending: str) -> list[Line]:
    """The lines before the first record that follows an atom and starts with `ending`. Their columns are checked."""
    path, start = lines[0].path, next((at for at, line in enumerate(lines) if _is_atom(line)), None)
    if start is None:
        raise InputError(f"{path}: there is no ATOM or HETATM record. Check that this is a .pdb file.")
    end = next((at for at in range(start, len(lines)) if _record(lines[at]).startswith(ending)), len(lines))
    for line in filter(_is_atom, lines[:end]):
        if "\t" in line.text[:54] or not _is_aligned(line.text):
            raise line.error("x, y and z are not in columns 31 to 54. Align them there as %8.3f, with spaces.")
    if any(map(_is_atom, lines[end:])):
        warn(f"{path} holds more than one model. Only the first is read.")
    return lines[:end]


def _is_aligned(text: str) -> bool:
    """Whether the columns of x, y and z cut no number in two, and the line does not stop within them."""
    if len(text) >= 54 and text[34:51:8] == "...":
        return True
    return len(text) >= 53 and all(" " in text.ljust(55)[edge - 1 : edge + 1] for edge in (30, 38, 46, 54))


def _add_atom(atoms: Atoms, line: Line) -> None:
    name, residue = line.text[12:16].upper(), line.text[17:20].strip().upper()
    letters = re.sub("[^A-Z]", "", name)
    if letters != residue and not letters.startswith(LEFT_ALIGNED):  # an ion is named like its residue
        letters = letters[:1] if name[0] in " 0123456789HCNO" else letters[:2]
    symbol = line.text[76:78].strip()
    if charge := re.fullmatch(r"(\d)([+-])", line.text[78:80]):
        atoms.charges[len(atoms.lines)] = int(charge[2] + charge[1])
    atoms.add(line, symbol if symbol.isalpha() else letters[:2], [line.text[at : at + 8] for at in (30, 38, 46)])


def _cell(line: Line) -> np.ndarray:
    spaced = re.sub(r"(?i)^CRYST1|\.\d{3}(?=\d{5}\.)", r"\g<0> ", line.text)  # long lengths fill their columns
    words = line._replace(text=spaced).fields(7, "CRYST1, three lengths in Å and three angles in degrees")
    sides, angles = np.reshape([line.real(word) for word in words[1:7]], (2, 3))
    if (sides <= 1).all():  # the format's way to say that there is no cell
        return np.zeros((3, 3))
    alpha, beta, gamma = np.cos(np.radians(angles)).round(12)
    try:
        directions = np.linalg.cholesky([[1, gamma, beta], [gamma, 1, alpha], [beta, alpha, 1]])
    except np.linalg.LinAlgError:
        raise line.error("these angles enclose no volume. Correct them, or remove the record.") from None
    return directions * sides[:, None] * NM_PER_ANGSTROM
