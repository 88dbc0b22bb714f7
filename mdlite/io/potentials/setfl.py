"""DYNAMO's tables for the embedded-atom method, as LAMMPS reads them from .eam.alloy and .eam.fs files.

Three lines of comments; the elements; the sizes and steps of the tables, and the cut-off. Then for each element a
heading, F(rho) and its densities. Then r phi(r) for each pair of an element and one that does not come after it.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from mdlite import limits
from mdlite.io.potentials.lammps import ANGSTROM, lacks_elements, numbered_lines, source_note, words_of
from mdlite.io.text import Line, is_number
from mdlite.physics.constants import ELECTRON_VOLT

FEWEST_POINTS, LONGEST_CUTOFF = 5, 15.0  # Å
_OTHER_KIND = "A number may be lost or added, or .eam.alloy and .eam.fs mixed up."


class _Tables:
    """The numbers after the header. A table may start anywhere in a line, and a heading has a line to itself."""

    def __init__(self, lines: list[Line]) -> None:
        self._lines: Iterator[Line] = (line for line in lines[5:] if words_of(line))
        self._last, self._left = lines[4], list[str]()

    def heading(self, element: str) -> None:
        line = self._last if self._left else self._next(f"the heading of {element}")
        words = words_of(line)
        lattice = len(words) < 4 or not is_number(words[3]) or len(words) == 4
        if self._left or len(words) < 2 or not words[0].removesuffix(".0").isdecimal() or not lattice:
            raise line.error(f"the heading of {element} belongs here: its atomic number and its mass. {_OTHER_KIND}")

    def table(self, size: int, name: str) -> np.ndarray:
        words, lines = self._left, [self._last] * len(self._left)
        while len(words) < size:
            words += (more := words_of(self._next(f"the {size:,} values of {name}")))
            lines += [self._last] * len(more)
        words, self._left = words[:size], words[size:]
        with suppress(ValueError):
            if (abs(values := np.array(words, float)) < limits.MAGNITUDE).all():
                return values
        return np.array([line.real(word.replace("D", "E")) for line, word in zip(lines, words)])  # Fortran's exponents

    def surplus(self) -> tuple[Line, int]:
        """Where the words after the last table start, and how many there are."""
        rest = [*self._lines]
        return rest[0] if rest else self._last, len(self._left) + sum(len(words_of(line)) for line in rest)

    def _next(self, wanted: str) -> Line:
        if (line := next(self._lines, None)) is None:
            raise self._last.error(f"the file ends before {wanted}. It may be cut short. {_OTHER_KIND}")
        self._last = line
        return line


def _read(by_host: bool, path: Path, elements: list[str]) -> tuple[str, dict[str, np.ndarray], list[str]]:
    """`by_host`: whether the density that an atom gives depends on the element that receives it, as in .eam.fs."""
    lines = numbered_lines(path)
    if len(lines) < 6:
        raise lines[-1].error("the file ends within its header of five lines. It may be cut short.")
    names = _elements(lines[3], elements)
    points, density_step, distances, r_step, cutoff = _grids(lines[4])
    tables, embedding, densities = _Tables(lines), [], []
    for name in names:
        tables.heading(name)
        embedding.append(tables.table(points, f"F(rho) for {name}"))
        densities.append([tables.table(distances, f"a density of {name}") for _ in (names if by_host else [name])])
    pairs = {}
    for first, name in enumerate(names):
        for second, other in enumerate(names[: first + 1]):
            pairs[first, second] = pairs[second, first] = tables.table(distances, f"r phi(r) for {name}-{other}")
    if (surplus := tables.surplus())[1]:
        raise surplus[0].error(f"{surplus[1]:,} more numbers follow the last table. {_OTHER_KIND}")
    kept = [names.index(element) for element in elements]
    parameters = {
        "embedding": ELECTRON_VOLT * np.array([embedding[each] for each in kept]),
        "densities": np.array([[densities[source][host] for host in (kept if by_host else [0])] for source in kept]),
        "pairs": ELECTRON_VOLT * ANGSTROM * np.array([[pairs[first, second] for second in kept] for first in kept]),
        "density_step": np.array(density_step),
        "r_step": np.array(ANGSTROM * r_step),
        "cutoff": np.array(ANGSTROM * cutoff),
    }
    return "EAM", parameters, [source_note("The embedded-atom potential", lines[0])]


def _elements(line: Line, wanted: list[str]) -> list[str]:
    count, *names = words_of(line) or [""]
    if not count.isdecimal() or line.integer(count) != len(set(names)) or len(set(names)) != len(names):
        raise line.error("after three lines of comments, this must be the number of elements and their symbols.")
    if missing := [element for element in wanted if element not in names]:
        raise line.error(f"the tables are {lacks_elements(names, missing)}")
    return names


def _grids(line: Line) -> tuple[int, float, int, float, float]:
    if len(words := [word.replace("D", "E") for word in words_of(line)]) != 5:
        raise line.error("this must be five numbers: Nrho, drho, Nr, dr and the cut-off. It may be another variant.")
    points, distances = line.integer(words[0]), line.integer(words[2])
    density_step, r_step, cutoff = map(line.real, (words[1], words[3], words[4]))
    if min(points, distances) < FEWEST_POINTS or min(density_step, r_step) <= 0:
        raise line.error(f"a table needs at least {FEWEST_POINTS} values, and a step above 0.")
    if not 0 < cutoff < min(LONGEST_CUTOFF, 1.1 * distances * r_step):
        raise line.error(f"the cut-off of {cutoff:g} Å must lie within the tables, and below {LONGEST_CUTOFF:g} Å.")
    return points, density_step, distances, r_step, cutoff


read_alloy, read_finnis_sinclair = partial(_read, False), partial(_read, True)
