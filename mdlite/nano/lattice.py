"""What the builders of sheets and crystals share."""

import math

import numpy as np

from mdlite.errors import InputError

MOST_SITES = 5_000_000


def tiled(basis: np.ndarray, period: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`basis` (B, D) repeated `counts` times along each axis, from the origin on."""
    check_site_count(len(basis) * math.prod(counts.tolist()))
    corners = np.indices(counts.astype(int).tolist()).reshape(len(period), -1).T * period
    return (corners[:, None] + basis).reshape(-1, len(period))


def check_site_count(count: float) -> None:
    if count > MOST_SITES:
        raise InputError(f"that size takes more than {MOST_SITES:,} sites. Choose a smaller one; lengths are in nm.")


def periodic_axes(periodic: str, allowed: str) -> np.ndarray:
    if not isinstance(periodic, str) or set(periodic) - set(allowed):
        raise InputError(f"periodic names the axes that repeat, such as '{allowed[-1]}' or '{allowed}'.")
    return np.array([axis in periodic for axis in allowed])


def neighbour_counts(bonds: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """For each site, how many of its neighbours are kept."""
    return np.bincount(bonds[kept[bonds[:, ::-1]]], minlength=len(kept))


def without_dangling(bonds: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The mask `kept`, less the atoms that hang by one bond or none."""
    while (loose := kept & (neighbour_counts(bonds, kept) < 2)).any():
        kept = kept & ~loose
    if not kept.any():
        raise InputError("the shape is too small to hold a ring of atoms. Choose a larger one; lengths are in nm.")
    return kept
