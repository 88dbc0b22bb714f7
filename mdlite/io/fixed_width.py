"""Fixed columns of many lines at once. The last axis of `cells` runs over a cell's ASCII codes."""

import numpy as np

SPACE, MINUS, DIGIT, OTHER = range(4)  # in the order in which a whole number may have them
_KINDS = np.full(256, OTHER, np.int8)
_KINDS[ord(" ")], _KINDS[ord("-")], _KINDS[ord("0") : ord("9") + 1] = SPACE, MINUS, DIGIT


def read_decimals(cells: np.ndarray, point: int) -> tuple[np.ndarray, np.ndarray]:
    """The numbers, and which are as %f writes them with the point in that column; if it is past the last, as %d."""
    shape, width = cells.shape[:-1], cells.shape[-1]
    values, negative, valid = np.zeros(shape), np.zeros(shape, bool), np.ones(shape, bool)
    previous = np.full(shape, SPACE, np.int8)
    for column, codes in enumerate(np.moveaxis(cells, -1, 0)):
        if column == point:
            valid &= codes == ord(".")
            continue
        kinds = _KINDS[codes]
        valid &= (kinds == DIGIT) | ((kinds < DIGIT) & (previous == SPACE) & (column < point))
        values = 10 * values + (kinds == DIGIT) * (codes & 15)
        negative |= kinds == MINUS
        previous = kinds
    return np.where(negative, -values, values) / 10.0 ** max(width - point - 1, 0), valid & (previous == DIGIT)


def read_names(cells: np.ndarray) -> np.ndarray:
    kind = f"U{cells.shape[-1]}"
    return np.char.strip(cells.astype(np.uint32).view(kind)[..., 0]).astype(kind)
