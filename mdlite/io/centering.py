"""Frames with a group in the middle of the box, as `gmx trjconv -center -pbc mol -ur compact` makes them."""

from itertools import product

import numpy as np

from mdlite.io.default_groups import default_groups
from mdlite.io.text import suggest
from mdlite.io.whole import Unwrapper
from mdlite.settings import Settings
from mdlite.system import System

_NEIGHBOURS = np.array(list(product((0, -1, 1), repeat=3)))


def center_group(system: System, settings: Settings) -> np.ndarray:
    """The atoms of `settings.frame_center`. The solute is all but the water and the ions."""
    groups = default_groups(system.residue_names, system.atom_names)
    solute = np.setdiff1d(groups["System"], groups.get("Water_and_ions", []))
    groups = {"Solute": solute if len(solute) else groups["System"]} | groups | system.groups
    atoms = {name.lower(): atoms for name, atoms in groups.items()}.get(settings.frame_center.lower(), ())
    if len(atoms) == 0:
        remedy = suggest(settings.frame_center, groups, f"The groups are {', '.join(groups)}.")
        raise settings.error("frame_center", f"there is no group '{settings.frame_center}' to centre. {remedy}")
    return np.asarray(atoms)


class Centering:
    """Brings the group's molecules together, and puts every other molecule in its image nearest to them."""

    def __init__(self, system: System, settings: Settings, unwrapper: Unwrapper) -> None:
        self._whole, self._group = unwrapper, center_group(system, settings)
        self._molecules = np.unique(unwrapper.first_atoms, return_inverse=True)[1]
        self._sizes = np.bincount(self._molecules)
        members = np.unique(self._molecules[self._group])
        self._members = members[np.argsort(-self._sizes[members], kind="stable")]

    def __call__(self, positions: np.ndarray, box: np.ndarray) -> np.ndarray:
        if not box.any():
            return positions - positions[self._group].mean(axis=0)
        positions = self._whole(positions, box)
        centers = np.column_stack([np.bincount(self._molecules, axis) for axis in positions.T]) / self._sizes[:, None]
        shifts, middle, atoms = np.zeros_like(centers), centers[self._members[0]], 0
        for molecule in self._members:  # from the largest, each joins those before it
            shifts[molecule] = _to_nearest_image(centers[[molecule]] - middle, box)[0]
            atoms += int(self._sizes[molecule])
            middle = middle + (centers[molecule] + shifts[molecule] - middle) * self._sizes[molecule] / atoms
        middle = (positions[self._group] + shifts[self._molecules[self._group]]).mean(axis=0)
        others = np.setdiff1d(np.arange(len(centers)), self._members, assume_unique=True)
        shifts[others] = _to_nearest_image(centers[others] - middle, box)
        return positions + shifts[self._molecules] + (box.sum(axis=0) / 2 - middle)


def _to_nearest_image(offsets: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The lattice vectors that make `offsets` shortest."""
    shifts, steps = -np.rint(offsets @ np.linalg.inv(box)) @ box, _NEIGHBOURS @ box
    growth = 2 * (offsets + shifts) @ steps.T + (steps**2).sum(axis=1)  # of the squared length
    return shifts + steps[growth.argmin(axis=1)]
