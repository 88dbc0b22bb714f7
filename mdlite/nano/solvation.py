"""A solute in water, with salt."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mdlite.arguments import checked
from mdlite.engine.diagnostics.input_checks import GUESSED_PERIODS
from mdlite.errors import InputError, warn
from mdlite.nano.cell import close_pairs, shortest
from mdlite.nano.solvent import OXYGEN_GAP, SEAM, reoriented, water, water_at
from mdlite.nano.springs import relaxed
from mdlite.nano.structure import Structure, lengths

CLEARANCE = 0.32  # nm from an atom of the solute to the nearest oxygen, unless it is one of these:
CLEARANCES = {"H": 0.28, "Si": 0.343, "Ge": 0.343}
# Water's first layer is denser than the bulk. It holds as much as if the bulk went on this far inside the clearance.
WETTED_DEPTH = 0.163  # nm; fitted to runs beside graphene, a nanotube, diamond and silicon
SAMPLES = 50_000  # points that measure the volume left to the water
PURE_WATER = 55.34  # mol/L
ION_GAP = 0.5  # nm from the solute and other ions, if there is room


@checked
def solvate(
    solute: Structure,
    size: ArrayLike | None = None,
    *,
    margin: ArrayLike = 1.0,
    salt: float = 0.0,
    neutralize: bool = False,
) -> Structure:
    """The solute where it is, then water as a further part. The box leaves `margin` nm on each side, or has `size`.

    The solute's own periods stay, whatever the size. `salt` is the NaCl in mol/L of the water, and `neutralize` adds
    Na+ or Cl- against the solute's formal charges. Ions replace molecules of water, and are one more part.
    """
    if not len(solute):
        raise InputError("the solute has no atoms. For water alone, use water().")
    if not 0 <= salt <= 6:
        raise InputError(f"the salt must be from 0 to 6 mol/L, where water is saturated, not {salt:g}.")
    periods, extent = solute.cell.diagonal(), np.ptp(solute.positions, axis=0)
    if not np.allclose(solute.cell, np.diag(np.abs(periods))):
        raise InputError("only a solute whose periods lie along x, y and z can be solvated. Turn it so that they do.")
    size = np.where(periods, periods, extent + 2 * lengths("margin", margin) if size is None else lengths("size", size))
    if ((size < extent + CLEARANCE) & (periods == 0)).any():
        raise InputError(f"the solute spans {' x '.join(f'{side:.2f}' for side in extent)} nm. Use a larger box.")
    if solute.built_periods:
        warn(f"{GUESSED_PERIODS} They cannot relax in water: minimise the solute first.")
    box, solute = water(size).moved(solute.positions.min(axis=0) + (extent - size) / 2), replace(solute, cell=size)
    oxygens, shapes = _fitted_around(solute, box.positions.reshape(-1, 3, 3))

    pairs, net = round(salt / PURE_WATER * len(oxygens)), int(solute.formal_charges.sum()) if neutralize else 0
    charges = np.repeat([1, -1], [pairs + max(-net, 0), pairs + max(net, 0)])
    sites = _ion_sites(solute, oxygens, len(charges))
    ions = Structure(np.where(charges > 0, "Na", "Cl"), oxygens[sites], bonds=[], formal_charges=charges)
    return solute + water_at(np.delete(oxygens, sites, axis=0), np.delete(shapes, sites, axis=0), size) + ions


def _fitted_around(solute: Structure, molecules: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The oxygens and shapes of as many of these (count, 3, 3) as fill the wetted volume, clear of the solute."""
    size, oxygens = solute.cell.diagonal(), molecules[:, 0]
    samples = np.outer(np.arange(SAMPLES), 1.2207440846 ** -np.arange(1.0, 4)) % 1 * size  # evenly spread: x^4 = x + 1
    wanted = round(len(oxygens) * np.mean(_overlap_with_solute(solute, samples, WETTED_DEPTH)[1] < np.inf))
    outward, depths = _overlap_with_solute(solute, oxygens, 1.5 * WETTED_DEPTH)
    kept = np.sort(np.argsort(depths, kind="stable")[: min(wanted, np.isfinite(depths).sum())])
    start, shapes = oxygens[kept], molecules[kept] - oxygens[kept, None]
    oxygens = start + (outward * depths.clip(max=1)[:, None])[kept]

    near = np.unique(close_pairs(oxygens, solute.positions, solute.cell, CLEARANCE + SEAM)[0])
    if len(near):
        points = np.concatenate([oxygens[near], solute.positions])
        first, second, _ = close_pairs(oxygens[near], points, solute.cell, 1.9 * OXYGEN_GAP)
        pairs, moving = np.column_stack([first, second])[first < second], np.arange(len(points)) < len(near)
        rests = np.append(np.full(len(near), OXYGEN_GAP), _clearances(solute))[pairs[:, 1]]
        each = np.ones(len(pairs))
        oxygens[near] = relaxed(points, solute.cell, pairs, rests, each, each == 0, moving)[moving]
    moved = np.flatnonzero(np.linalg.norm(oxygens - start, axis=1) > 0.03)
    return oxygens, reoriented(oxygens, shapes, size, moved) if len(moved) else shapes


def _clearances(solute: Structure) -> np.ndarray:
    return np.array([CLEARANCES.get(element, CLEARANCE) for element in solute.elements.tolist()])


def _overlap_with_solute(solute: Structure, points: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """For each point, the direction away from the atoms whose clearance it is in, and how deep it is in that.

    The depth is infinite if a move of `reach` does not take it out: it is inside the solute, or in too narrow a gap.
    """
    clearances = _clearances(solute)

    def overlaps(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        point, atom, distances = close_pairs(points, solute.positions, solute.cell, clearances.max())
        depths = (clearances[atom] - distances).clip(0)
        away = shortest(points[point] - solute.positions[atom], solute.cell)
        pushes, deepest = np.zeros_like(points), np.zeros(len(points))
        np.add.at(pushes, point, away * (depths / distances.clip(1e-9))[:, None])
        np.maximum.at(deepest, point, depths)
        return pushes / np.linalg.norm(pushes, axis=1, keepdims=True).clip(1e-9), deepest

    outward, depths = overlaps(points)
    return outward, np.where(overlaps(points + reach * outward)[1] > 0, np.inf, depths)


def _ion_sites(solute: Structure, oxygens: np.ndarray, count: int) -> np.ndarray:
    """Molecules at random. They keep ION_GAP from the solute and each other while any such are left."""
    if not count:
        return np.zeros(0, int)
    if 2 * count > len(oxygens):
        raise InputError(f"{len(oxygens)} molecules of water are too few for {count} ions. Use a larger box.")
    random, free = np.random.default_rng(0), np.ones(len(oxygens), bool)
    free[close_pairs(oxygens, solute.positions, solute.cell, ION_GAP)[0]] = False
    first, second, _ = close_pairs(oxygens, oxygens, solute.cell, ION_GAP)
    neighbours = np.split(second[np.argsort(first)], np.cumsum(np.bincount(first))[:-1])
    apart, crowded = list[int](), list[int]()
    for site in random.permutation(len(oxygens)).tolist():
        (apart if free[site] else crowded).append(site)
        free[neighbours[site]] &= not free[site]
    return random.permutation([*apart, *crowded][:count])
