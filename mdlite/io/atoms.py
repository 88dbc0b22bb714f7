"""What the readers of .xyz, .pdb and .sdf files share. These formats are in Å."""

from pathlib import Path
from typing import Any

from mdlite.errors import InputError
from mdlite.io import limits
from mdlite.io.text import Line, read_text

NM_PER_ANGSTROM = 0.1


class Atoms:
    """A structure as a file gives it, with the line of each atom."""

    def __init__(self) -> None:
        self.lines: list[Line] = []
        self.symbols: list[str] = []  # as they are spelt
        self.positions: list[list[float]] = []  # nm
        self.charges: dict[int, int] = {}
        self.bonds: dict[tuple[int, int], float] = {}  # the order of each; 0 if it is unknown
        self.all_bonds_listed = False  # if not, the atoms without a listed bond get theirs from the distances
        self.cell: Any = (0, 0, 0)  # nm
        self.parts: list[int] = []

    def add(self, line: Line, symbol: str, coordinates: list[str]) -> None:
        self.lines.append(line)
        self.symbols.append(symbol)
        self.positions.append([line.real(word.strip()) * NM_PER_ANGSTROM for word in coordinates])

    def join(self, line: Line, numbering: dict[int, int], words: list[str], order: float) -> None:
        """Add the bond between the two atoms that `words` name, by the file's own numbering."""
        numbers = [line.integer(word.strip()) for word in words]
        if len({number for number in numbers if number in numbering}) != 2:
            raise line.error(f"atoms {numbers[0]} and {numbers[1]} are not two of this file's. Correct the bond.")
        first, second = sorted(numbering[number] for number in numbers)
        self.bonds[first, second] = order


def all_lines(path: Path) -> list[Line]:
    texts = read_text(path).rstrip().split("\n")
    if texts == [""]:
        raise InputError(f"{path}: the file is empty. Check the path.")
    return [Line(path, number, text.rstrip()) for number, text in enumerate(texts, 1)]


def atom_count(line: Line, word: str) -> int:
    count = line.integer(word.strip())
    if not 0 < count <= limits.ATOMS:
        raise line.error(f"the number of atoms is {count}. It must be from 1 to {limits.ATOMS:,}.")
    return count
