"""Graphene and nanotubes."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mdlite.arguments import checked
from mdlite.errors import InputError
from mdlite.nano.cell import shortest
from mdlite.nano.lattice import check_site_count, neighbour_counts, periodic_axes, tiled, without_dangling
from mdlite.nano.structure import Structure, lengths

CARBON_CARBON, CARBON_HYDROGEN = 0.142, 0.108  # nm
SHORTEST_PERIOD = 0.4  # nm; below it, an atom would be bonded to two images of another


@checked
def graphene(size: ArrayLike, *, periodic: str = "", passivate: bool = True) -> Structure:
    """A sheet of (x, y) nm about the origin, with zigzag edges along x. `periodic` may be "x", "y" or "xy"."""
    size, repeats = lengths("size", size, 2), periodic_axes(periodic, "xy")
    period = CARBON_CARBON * np.array([math.sqrt(3), 3])
    counts = np.rint(np.maximum(size, 2 * period * repeats) / period).clip(1)
    basis = np.array([[3, 2], [9, 4], [9, 8], [3, 10]]) / 12 * period
    points = tiled(basis, period, counts) - counts * period / 2
    return _with_edges_trimmed(np.pad(points, ((0, 0), (0, 1))), [*(counts * period * repeats), 0], passivate)


@checked
def nanotube(n: int, m: int, length: float, *, periodic: bool = False, passivate: bool = True) -> Structure:
    """An (n, m) tube along z, about the origin. A periodic one gets the nearest whole number of its periods."""
    if min(n, m) < 0 or n + m < 4:
        raise InputError(f"there is no ({n}, {m}) nanotube. Use whole numbers, 0 or more, that add up to 4 or more.")
    n, m, (length,) = int(n), int(m), lengths("length", length, 1)
    norm, divisor = n * n + n * m + m * m, math.gcd(2 * n + m, 2 * m + n)
    period, radius = 3 * CARBON_CARBON * math.sqrt(norm) / divisor, CARBON_CARBON * math.sqrt(3 * norm) / math.tau
    count = max(round(length / period), math.ceil(SHORTEST_PERIOD / period)) if periodic else math.ceil(length / period)
    check_site_count(4 * norm / divisor * count)
    # In thirds of the sheet's lattice vectors, the sites' turns about the axis and rise along it are whole numbers.
    i, j = np.mgrid[0 : n + (2 * m + n) // divisor + 1, -((2 * n + m) // divisor) - 1 : m + 1].reshape(2, -1)
    i, j = (np.concatenate([3 * index, 3 * index + 1]) for index in (i, j))
    turns, rises = (i * (2 * n + m) + j * (2 * m + n)) / (6 * norm), (i * m - j * n) * divisor / (6 * norm)
    inside = (turns >= 0) & (turns < 1) & (rises >= 0) & (rises < 1)
    angles, heights = tiled(np.column_stack([turns, rises])[inside], np.ones(2), np.array([1, count])).T
    points = np.column_stack([radius * np.cos(math.tau * angles), radius * np.sin(math.tau * angles), period * heights])
    points = points[np.argsort(heights, kind="stable")]
    if not periodic:
        points = points[points[:, 2] <= length]
    tube = _with_edges_trimmed(points, [0, 0, count * period if periodic else 0], passivate)
    return tube.moved([0, 0, -tube.center[2]])


def _with_edges_trimmed(points: np.ndarray, cell: list[float], passivate: bool) -> Structure:
    sheet = Structure(np.full(len(points), "C"), points, cell=cell, built_periods=cell if any(cell) else ())
    sheet = sheet[without_dangling(sheet.bonds, np.ones(len(sheet), bool))]
    if not passivate:
        return sheet
    edge = np.flatnonzero(neighbour_counts(sheet.bonds, np.ones(len(sheet), bool)) == 2)
    first, second = sheet.positions[sheet.bonds.T]
    outward = np.zeros_like(sheet.positions)
    np.add.at(outward, sheet.bonds.T, shortest(np.array([first - second, second - first]), sheet.cell))
    offsets = CARBON_HYDROGEN * outward[edge] / np.linalg.norm(outward[edge], axis=1, keepdims=True)
    whole = sheet + Structure(np.full(len(edge), "H"), sheet.positions[edge] + offsets, bonds=[])
    bonds = np.concatenate([sheet.bonds, np.column_stack([edge, len(sheet) + np.arange(len(edge))])])
    return replace(whole, bonds=bonds, orders=np.zeros(len(bonds)), parts=np.zeros(len(whole)))
