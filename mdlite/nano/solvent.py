"""Boxes of water, cut from an equilibrated one."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from mdlite.arguments import checked
from mdlite.errors import InputError
from mdlite.io.gro import read_gro
from mdlite.nano.cell import close_pairs, shortest
from mdlite.nano.lattice import check_site_count, tiled
from mdlite.nano.springs import relaxed
from mdlite.nano.structure import Structure, lengths

SMALLEST_BOX = 1.0  # nm
OXYGEN_GAP = 0.275  # nm: the length of a hydrogen bond
SEAM = 0.7  # nm from the faces, within which molecules make room for each other
TURNING_SEAM, TURNING_REACH, TURNS = 0.3, 0.5, 150  # nm from the faces; nm between oxygens; attempts


@checked
def water(size: ArrayLike) -> Structure:
    """A periodic box of (x, y, z) nm, or a cube, of SPC/E water at 300 K and 997 kg/m^3."""
    size = lengths("size", size)
    if size.min() < SMALLEST_BOX:
        raise InputError(f"a water box must be at least {SMALLEST_BOX:g} nm each way.")
    sample = read_gro(Path(__file__).with_name("water.gro"))
    molecules, period = sample.positions.reshape(-1, 3, 3), sample.box.diagonal()
    wanted = round(len(molecules) * (size / period).prod())
    check_site_count(wanted)
    shapes = shortest(molecules - molecules[:, :1], sample.box)
    oxygens = tiled(molecules[:, 0] % period, period, np.ceil((size + OXYGEN_GAP) / period))
    # The smallest box of these proportions that holds the wanted number is scaled to the size.
    reaches = (oxygens / size).max(axis=1)
    order = np.argsort(reaches, kind="stable")
    chosen = np.sort(order[:wanted])
    oxygens = _pushed_apart(oxygens[chosen] / reaches[order[wanted]], size)
    seam = np.flatnonzero((np.minimum(oxygens, size - oxygens) < TURNING_SEAM).any(axis=1))
    return water_at(oxygens, reoriented(oxygens, shapes[chosen % len(molecules)], size, seam), size)


def water_at(oxygens: np.ndarray, shapes: np.ndarray, size: np.ndarray) -> Structure:
    bonds = (3 * np.arange(len(oxygens))[:, None, None] + [[0, 1], [0, 2]]).reshape(-1, 2)
    positions = (oxygens[:, None] + shapes).reshape(-1, 3)
    return Structure(np.tile(["O", "H", "H"], len(oxygens)), positions, bonds, orders=1, cell=size)


def _pushed_apart(oxygens: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Push apart the molecules that meet across the new faces. Removing them would lower the density."""
    seam, cell = (np.minimum(oxygens, size - oxygens) < SEAM).any(axis=1), np.diag(size)
    first, second, _ = close_pairs(oxygens[seam], oxygens[seam], cell, 1.9 * OXYGEN_GAP)
    pairs = np.column_stack([first, second])[first < second]
    each, moved = np.ones(len(pairs)), oxygens.copy()
    moved[seam] = relaxed(oxygens[seam], cell, pairs, OXYGEN_GAP * each, each, pulls=each == 0)
    return moved


def reoriented(oxygens: np.ndarray, shapes: np.ndarray, size: np.ndarray, seam: np.ndarray) -> np.ndarray:
    """Restore the hydrogen bonds of the `seam` molecules by random turns that lower the Coulomb energy."""
    turning, others, distances = close_pairs(oxygens[seam], oxygens, np.diag(size), TURNING_REACH)
    turning, others = turning[distances > 1e-6], others[distances > 1e-6]
    separations = shortest(oxygens[others] - oxygens[seam[turning]], np.diag(size))
    shapes, random = shapes.copy(), np.random.default_rng(0)
    for _ in range(TURNS):
        active = random.random(len(seam)) < 0.4  # if all turned at once, their neighbours would be out of date
        pairs, turns = active[turning], Rotation.from_rotvec(random.normal(0, 0.6, (len(seam), 3))).as_matrix()
        trials, sites = shapes[seam] @ turns, separations[pairs, None] + shapes[others[pairs]]
        hydrogens = np.concatenate([trials[:, 1:], shapes[seam, 1:]], axis=1)[turning[pairs]]
        gaps = hydrogens[:, :, None] - sites[:, None]
        changes = np.einsum("phsx,phsx->phs", gaps, gaps) ** -0.5 @ [-2, 1, 1] @ [1, 1, -1, -1]
        better = np.bincount(turning[pairs], changes, len(seam)) < 0
        shapes[seam[better]] = trials[better]
    return shapes
