"""The pair search of a system without a box.

The search is given positions that are clamped into a brick around the system, inside a box so wide that no
periodic image is in reach. Clamping never lengthens a distance, so no pair is missed wherever the atoms go.
Forces use the true positions.
"""

import math
from dataclasses import replace

import numpy as np

from mdlite.engine.state import State
from mdlite.formula import Value, Vector, maximum, minimum, parameter
from mdlite.settings import Settings
from mdlite.system import System

MARGIN = 0.3  # nm around the starting positions
WIDEST = 2000.0  # nm, of the brick
FURTHEST = 3000.0  # nm; what "no cut-off" means, since the loops park their padding beyond it


def with_finite_cutoffs(settings: Settings) -> Settings:
    if math.isfinite(settings.coulomb_cutoff):
        return settings
    plain = replace(settings, vdw_cutoff=min(settings.vdw_cutoff, FURTHEST), coulomb_cutoff=FURTHEST)
    return replace(plain, coulomb_shift=False, epsilon_rf=settings.epsilon_r)


class SearchRegion:
    """The brick follows the atom that starts nearest to its middle."""

    def __init__(self, system: System, cutoff: float) -> None:
        middle = np.median(system.positions, axis=0)
        near = system.positions.clip(middle - WIDEST / 2, middle + WIDEST / 2)  # without atoms that have flown off
        low, high = near.min(axis=0) - MARGIN, near.max(axis=0) + MARGIN
        self._guide = int(np.linalg.norm(system.positions - (low + high) / 2, axis=1).argmin())
        self._guide_offset, self._extent = near[self._guide] - low, high - low
        # A longer radius would list nothing more. No policy makes one of twice the cut-off.
        self.longest_radius = min(2.0 * cutoff, 1.01 * float(np.linalg.norm(self._extent)))
        self.box_lengths = self._extent + 1.01 * self.longest_radius

    def note_position(self, state: State, atom: Value) -> None:
        position, charge = state.current.positions.load(atom)
        shifted = (
            position - state.current.positions[parameter(self._guide)] + Vector(*map(parameter, self._guide_offset))
        )
        clamped = (minimum(maximum(each, 0.0), parameter(end)) for each, end in zip(shifted, self._extent))
        state.searched.positions.store(atom, Vector(*clamped), charge)

    def note_box(self, state: State) -> None:
        for axis, row in enumerate(np.diag(self.box_lengths)):
            state.searched.box.store(axis, Vector(*map(parameter, row)))
