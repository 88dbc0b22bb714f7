"""Periodic cells. A cell is three rows in nm; a row of zeros is a direction that does not repeat."""

import itertools

import numpy as np
from scipy.spatial import KDTree


def shortest(separations: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """The nearest images of (..., 3) separations that are well below the cell's size."""
    return separations - np.rint(separations @ np.linalg.pinv(cell)) @ cell


def close_pairs(
    first: np.ndarray, second: np.ndarray, cell: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Indices into `first` and `second`, and distances, for each image of a pair within `reach`."""
    inverse = np.linalg.pinv(cell)
    first, second = (points - np.floor(points @ inverse) @ cell for points in (first, second))
    margins = reach * np.linalg.norm(inverse, axis=0)  # as fractions of the cell
    fractions, kept, images = second @ inverse, [], []
    layers = np.where(cell.any(axis=1), np.ceil(margins), 0).astype(int)
    for shift in itertools.product(*(range(-count, count + 1) for count in layers)):
        kept.append(np.flatnonzero((np.abs(fractions + shift - 0.5) <= 0.501 + margins).all(axis=1)))
        images.append(second[kept[-1]] + shift @ cell)
    found = KDTree(first).sparse_distance_matrix(KDTree(np.concatenate(images)), reach, output_type="ndarray")
    return found["i"], np.concatenate(kept)[found["j"]], found["v"]
