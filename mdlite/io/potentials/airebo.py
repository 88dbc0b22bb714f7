"""LAMMPS's CH.rebo, CH.airebo and CH.airebo-m: one number to a line, in eV and angstroms.

A file gives each piece of a spline as a polynomial about the origin, whose terms cancel to more digits than FP32 has.
So G is expanded about the middle of each piece, and the other splines are kept as values and slopes at their knots.
"""

import math
import re
from pathlib import Path

import numpy as np
from numpy.polynomial import Polynomial

from mdlite.errors import InputError
from mdlite.io.potentials.lammps import ANGSTROM, numbered_lines
from mdlite.io.text import Line
from mdlite.physics.constants import ELECTRON_VOLT

VARIANTS = {".rebo": "REBO2", ".airebo": "AIREBO", ".airebo-m": "AIREBO-M"}
JUMP = 1e-4  # by which two pieces of a spline may differ where they meet

_PAIRS = ("_CC", "_CH", "_HH")
_TERMS = tuple(f"{pair}{term}" for pair in _PAIRS for term in "123")
# The head of a file, in order: a name, the endings of its labels, and its unit.
_HEAD = [
    *((name, _PAIRS, ANGSTROM) for name in ("rcmin", "rcmax", "rcmaxp")),
    *((name, ("",), 1.0) for name in ("smin", "Nmin", "Nmax", "NCmin", "NCmax")),
    *(("Q", _PAIRS, ANGSTROM), ("alpha", _PAIRS, 1 / ANGSTROM), ("A", _PAIRS, ELECTRON_VOLT)),
    *(("BIJc", _TERMS, ELECTRON_VOLT), ("Beta", _TERMS, 1 / ANGSTROM)),
    *((name, _PAIRS, ANGSTROM) for name in ("rho", "rcLJmin", "rcLJmax")),
    *((name, _PAIRS, 1.0) for name in ("bLJmin", "bLJmax")),
    *(("epsilon", _PAIRS, ELECTRON_VOLT), ("sigma", _PAIRS, ANGSTROM)),
    ("epsilonT", ("_CCCC", "_CCCH", "_HCCH"), ELECTRON_VOLT),
]
_MORSE = [("epsilonM", _PAIRS, ELECTRON_VOLT), ("alphaM", _PAIRS, 1 / ANGSTROM), ("reqM", _PAIRS, ANGSTROM)]
_RANGES = {"rcmax": "rcmin", "rcmaxp": "rcmin", "Nmax": "Nmin", "NCmax": "NCmin"}  # the upper end: the lower
_RANGES |= {"rcLJmax": "rcLJmin", "bLJmax": "bLJmin"}
_LONGEST = {"rcmin": 0.3, "rcmax": 0.3, "rcLJmax": 0.6, "sigma": 0.6}  # nm; the lists' sizes follow from these

# CH.rebo holds AIREBO's P_CC. LAMMPS puts these of Brenner et al. in its place, by the numbers of C and H neighbours.
_REBO2_P_CC = {
    (0, 2): 0.007860700254745,
    (0, 3): 0.016125364564267,
    (1, 1): 0.003026697473481,
    (1, 2): 0.006326248241119,
    (2, 1): 0.003179530830731,
}
_SOURCES = {
    "REBO2": "Brenner et al., J. Phys.: Condens. Matter 14, 783, 2002",
    "AIREBO": "Stuart et al., J. Chem. Phys. 112, 6472, 2000",
    "AIREBO-M": "O'Connor et al., J. Chem. Phys. 142, 024903, 2015",
}


def read(path: Path, elements: list[str]) -> tuple[str, dict[str, np.ndarray], list[str]]:
    """The variant, the parameters that `physics.airebo.energies.Airebo` takes, and lines for the log."""
    lines = numbered_lines(path)
    variant, title = _variant(path, lines)
    if others := sorted(set(elements) - {"C", "H"}):
        remedy = "Leave those atoms out, or use a potential that has them, such as a NEP."
        raise title.error(f"{variant} has parameters for C and H only, and none for {', '.join(others)}. {remedy}")
    numbers = _Numbers(lines)
    parameters = _head(numbers, _HEAD + _MORSE * (variant == "AIREBO-M"))
    parameters["G_C_knots"], parameters["G_C"] = _angular_spline(numbers, "gC", 5, 2)
    parameters["G_H_knots"], parameters["G_H"] = _angular_spline(numbers, "gH", 4, 1)
    parameters["P"] = np.array([_grid_spline(numbers, name, (4, 4)) for name in ("pCC", "pCH")])
    parameters["pi"] = np.array([_grid_spline(numbers, name, (4, 4, 9)) for name in ("piCC", "piCH", "piHH")])
    parameters["T"] = _grid_spline(numbers, "Tij", (4, 4, 9))[None]
    numbers.expect_end(variant)
    if variant == "REBO2":
        parameters["P"][0] = 0
        for knot, value in _REBO2_P_CC.items():
            parameters["P"][0][knot][0] = value
        del parameters["epsilon"], parameters["epsilonT"]
    notes = [f"{variant} ({_SOURCES[variant]}), from {path.name}."]
    if (parameters["rcmin"] == parameters["rcmax"]).any():
        notes.append("An rcmin equals its rcmax, so the energy jumps when such a bond breaks, and is not conserved.")
    return variant, parameters, notes


def _variant(path: Path, lines: list[Line]) -> tuple[str, Line]:
    """By the suffix, with which the opening comments must agree. The line is the one that names it, or the first."""
    variant, titles = VARIANTS[path.suffix.lower()], dict[str, Line]()
    for line in lines:
        if line.text and not line.text.startswith("#"):
            break
        if named := re.match(r"#\s*((?:AI)?REBO[\w/-]*)", line.text):
            titles.setdefault(named[1], line)
    if variant in titles or not titles:
        return variant, titles.get(variant, lines[0])
    named_variant, title = next(iter(titles.items()))
    suffixes = {name: suffix for suffix, name in VARIANTS.items()}
    if named_variant not in suffixes:
        raise title.error(f"the variant {named_variant} is not supported. Use {', '.join(suffixes)}.")
    remedy = f"End its name in {suffixes[named_variant]}, or use LAMMPS's CH{path.suffix.lower()}."
    raise title.error(f"this file is for {named_variant}, but its suffix stands for {variant}. {remedy}")


class _Numbers:
    """The lines that hold more than a comment, one after the other."""

    def __init__(self, lines: list[Line]) -> None:
        bare = (line._replace(text=line.text.partition("#")[0].strip()) for line in lines)
        self._lines, self._taken = [line for line in bare if line.text], 0
        if not self._lines:
            raise InputError(f"{lines[0].path}: there are no parameters in it. Use one of LAMMPS's CH files.")

    def take(self, count: int, part: str) -> tuple[np.ndarray, list[Line]]:
        lines = self._lines[self._taken : self._taken + count]
        if len(lines) < count:
            raise self._lines[-1].error(f"the file ends here, before all of {part} is given. Get a whole copy.")
        self._taken += count
        return np.array([line.real(line.text.split()[0]) for line in lines]), lines

    def expect(self, wanted: list[int], part: str) -> None:
        for number, found, line in zip(wanted, *self.take(len(wanted), part)):
            if found != number:
                raise line.error(
                    f"the size of {part} should be given here, as {number}, not {found:g}. "
                    "Other sizes are not supported; or a line above is missing or doubled."
                )

    def expect_end(self, variant: str) -> None:
        for line in self._lines[self._taken :][:1]:
            raise line.error(f"{variant} has no more parameters after Tij. This is another variant, or it is damaged.")


def _head(numbers: _Numbers, layout: list[tuple[str, tuple[str, ...], float]]) -> dict[str, np.ndarray]:
    parameters: dict[str, np.ndarray] = {}
    for name, endings, unit in layout:
        values, lines = numbers.take(len(endings), name)
        parameters[name] = values = values * unit
        lowest = parameters[_RANGES[name]] if name in _RANGES else np.zeros(len(values))
        for ending, value, low, line in zip(endings, values, lowest, lines):
            label = name + ending
            if line.text.split()[1:2] not in ([], [label]):
                raise line.error(f"{label} should be given here, not '{line.text[:80]}'. Get a whole copy of the file.")
            if value < low:
                bound = f"{_RANGES[name]}{ending}, which is {low / unit:g}" if name in _RANGES else "0"
                raise line.error(f"{label} is {value / unit:g}, and must not be less than {bound}.")
            if value == 0 and name in _LONGEST:
                raise line.error(f"{label} is 0, and must be more.")
            if value > _LONGEST.get(name, math.inf):
                raise line.error(f"{label} is {value / unit:g} angstroms, and the limit is {_LONGEST[name] / unit:g}.")
    parameters["BIJc"], parameters["Beta"] = (parameters[name].reshape(3, 3).T for name in ("BIJc", "Beta"))
    del parameters["smin"]  # the potential has no use for it
    return parameters


def _angular_spline(numbers: _Numbers, name: str, count: int, curves: int) -> tuple[np.ndarray, np.ndarray]:
    """The knots, and (curves, pieces, 6) coefficients of the powers of the cosine less the middle of its piece."""
    numbers.expect([count], name)
    knots, lines = numbers.take(count, name)
    for line, step in zip(lines[1:], np.diff(knots)):
        if step <= 0:
            raise line.error(f"the knots of {name} must increase. Get a whole copy of the file.")
    coefficients = np.zeros((curves, count - 1, 6))
    for curve in coefficients:
        before = None
        for about_middle, low, high in zip(curve, knots, knots[1:]):
            given, lines = numbers.take(6, name)
            piece = Polynomial(given)
            if before is not None and abs(piece(low) - before(low)) > JUMP * max(1, abs(piece(low))):
                raise _broken(name, lines[0])
            about_middle[:] = [piece.deriv(power)((low + high) / 2) / math.factorial(power) for power in range(6)]
            before = piece
    return knots, coefficients


def _grid_spline(numbers: _Numbers, name: str, cells: tuple[int, ...]) -> np.ndarray:
    """(knots along each axis, 4): the value, and the slope along each axis. Mixed derivatives must be 0 there."""
    axes = len(cells)
    numbers.expect([2 * axes, *(end for count in cells for end in (0, count))], name)
    given, lines = numbers.take(math.prod(cells) * 4**axes, name)
    # From the powers of each coordinate to the value at the cell's two ends, and then the slope at them.
    corners, powers = given.reshape(*cells, *[4] * axes), np.arange(4)
    for axis, count in enumerate(cells):
        ends = np.arange(count)[:, None, None] + np.array([[0.0], [1.0]])
        matrices = np.concatenate([ends**powers, powers * ends ** np.maximum(powers - 1, 0)], axis=1)
        at_ends = np.einsum("cep,cp...->ce...", matrices, np.moveaxis(corners, (axis, axes + axis), (0, 1)))
        corners = np.moveaxis(at_ends, (0, 1), (axis, axes + axis))

    # A knot's values from each of the cells around it: (corner, knot, whether it is a slope along each axis).
    by_cell = np.full((2**axes, *(count + 1 for count in cells), *[2] * axes), np.nan)
    windows = [tuple(slice(end, end + count) for end, count in zip(at, cells)) for at in np.ndindex(*[2] * axes)]
    for of_corner, window, corner in zip(by_cell, windows, np.ndindex(*[2] * axes)):
        of_corner[window] = corners[(slice(None),) * axes + tuple(slice(end, None, 2) for end in corner)]
    by_cell = by_cell.reshape(*by_cell.shape[: axes + 1], -1)
    kept = [0, *(1 << axis for axis in reversed(range(axes)))]
    knots = np.zeros(by_cell.shape[1:])
    knots[..., kept] = np.nanmedian(by_cell[..., kept], axis=0)
    errors = sum(abs(of_corner - knots)[window].max(axis=-1) for of_corner, window in zip(by_cell, windows))
    if np.max(errors) > 2**axes * JUMP:
        raise _broken(name, lines[int(np.argmax(errors)) * 4**axes])
    if axes == 3 and abs(knots[..., 0] - knots[..., 0].swapaxes(0, 1)).max() > JUMP:
        raise lines[0].error(f"{name}, which starts here, must not change when the bond's two atoms are exchanged.")
    return np.pad(knots[..., kept], [(0, 0)] * axes + [(0, 3 - axes)])


def _broken(name: str, line: Line) -> InputError:
    return line.error(
        f"the piece of {name} that starts here does not join its neighbours. Get a whole copy of the file."
    )
