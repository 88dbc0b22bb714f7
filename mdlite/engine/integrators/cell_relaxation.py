"""The cell as three more rows of a minimiser's coordinates (Tadmor et al., Phys. Rev. B 59, 235, 1999).

The rows are a lower triangular strain, times a length that makes them about as stiff as an atom. The atoms' rows are
their positions before that strain.
"""

import math
from dataclasses import replace

import numpy as np

from mdlite.engine.constraints.projection import ConstraintSurface
from mdlite.engine.diagnostics.input_checks import GUESSED_PERIODS, is_as_built, prepared
from mdlite.engine.evaluator import Evaluation, SinglePoint
from mdlite.errors import InputError, warn
from mdlite.physics.constants import BAR
from mdlite.settings import Settings
from mdlite.system import System

NARROWEST_VACUUM = 0.7  # nm: twice the distance between the layers of graphite
BOND_LENGTH = 0.1  # nm, roughly


def filled_axes(system: System) -> np.ndarray:
    """Whether the atoms go right round the box along each of its vectors, with no slab of vacuum between."""
    if not system.box.any():
        return np.zeros(3, bool)
    inverse = np.linalg.inv(system.box)
    fractions = np.sort(system.positions @ inverse % 1, axis=0)
    gaps = np.diff(fractions, axis=0, append=fractions[:1] + 1).max(axis=0)
    return gaps / np.linalg.norm(inverse, axis=0) < NARROWEST_VACUUM


def obstacle(system: System, settings: Settings) -> str:
    """What keeps the virial from being the energy's derivative by the strain, if anything does."""
    listed = [*system.terms.values(), *(term.listed for term in system.user_terms)]
    found = {
        "jigs": system.jigs,
        "frozen atoms": settings.frozen,
        "constraints or rigid water": len(system.constraints) + len(system.settles),
        "position restraints or fields": any(each.atoms.shape[1] == 1 for each in listed),
        "pulling": settings.pull,
        "walls": settings.has_walls,
        "an electric field": np.any(settings.electric_field),
    }
    return next((name for name, present in found.items() if present), "")


def chosen_axes(system: System, settings: Settings, relax_cell: bool | str | None) -> np.ndarray:
    """The axes along which `minimize` is to relax the cell."""
    if relax_cell is None:
        relax_cell = is_as_built(system, settings)
        if relax_cell and (cause := obstacle(system, settings)):
            warn(f"{GUESSED_PERIODS} They cannot relax with {cause}: minimise without those first.")
            relax_cell = False
    if not isinstance(relax_cell, bool | np.bool_ | str) or (
        isinstance(relax_cell, str) and set(relax_cell) - {*"xyz"}
    ):
        raise InputError(f"relax_cell must be True, False or axes such as 'xy', not {relax_cell!r}.")
    if not relax_cell:
        return np.zeros(3, bool)
    if cause := obstacle(system, settings):
        raise InputError(f"a cell cannot be relaxed with {cause}. Relax it without them first, or use a barostat.")
    filled = filled_axes(system)
    asked = np.array([axis in relax_cell for axis in "xyz"]) if isinstance(relax_cell, str) else filled
    if not filled.any() or (asked & ~filled).any():
        along = f" along {_names(asked & ~filled)}" if filled.any() else ""
        raise InputError(f"there is no cell to relax{along}: the atoms do not fill a period there.")
    return asked


def _names(axes: np.ndarray) -> str:
    return "".join(np.array([*"xyz"])[axes])


class Cell:
    """With no `axes` it stays fixed, and the coordinates are the positions alone."""

    def __init__(self, system: System, settings: Settings, axes: np.ndarray) -> None:
        self._system, self._settings, self._axes = system, settings, axes
        self._length = BOND_LENGTH * math.sqrt(len(system))
        self.relaxes, self.axes = bool(axes.any()), _names(axes)
        self.refusal = ""  # why the last box that was tried cannot be simulated

    def coordinates(self, positions: np.ndarray) -> np.ndarray:
        return np.vstack([positions, np.zeros((3, 3))]) if self.relaxes else positions

    def surface(self, tilting: bool) -> ConstraintSurface:
        """Unless `tilting`, the box keeps its zeros, which the rounding of the forces would spoil."""
        surface = ConstraintSurface(self._system, self._settings)
        if self.relaxes:
            strains = np.tril(np.outer(self._axes, self._axes)) & (tilting | (self._system.box != 0))
            surface.free = np.vstack([surface.free, strains])
        return surface

    def system_at(self, coordinates: np.ndarray) -> System:
        if not self.relaxes:
            return replace(self._system, positions=coordinates)
        stretch = self._stretch(coordinates)
        return replace(self._system, positions=coordinates[:-3] @ stretch, box=self._system.box @ stretch)

    def evaluate(self, single_point: SinglePoint, coordinates: np.ndarray) -> Evaluation:
        """Its forces are those on the coordinates. They are NaN if the box has become too small for the cut-off."""
        if not self.relaxes:
            return single_point(coordinates)
        try:
            system, self.refusal = prepared(self.system_at(coordinates), self._settings), ""
        except InputError as error:
            self.refusal = str(error).rstrip(".")
            return Evaluation({}, np.full_like(coordinates, np.nan), np.zeros((3, 3)))
        result, stretch = single_point(system.positions, system.box), self._stretch(coordinates)
        on_strain = np.linalg.solve(stretch.T, -2 * result.virial) / self._length
        return replace(result, forces=np.vstack([result.forces @ stretch.T, on_strain]))

    def _stretch(self, coordinates: np.ndarray) -> np.ndarray:
        return np.eye(3) + coordinates[-3:] / self._length

    def describe(self, box: np.ndarray) -> str:
        lengths = zip("xyz", *(np.linalg.norm(each, axis=1) for each in (self._system.box, box)), self._axes)
        changes = [f"from {old:.5f} to {new:.5f} nm along {name}" for name, old, new, relaxed in lengths if relaxed]
        return f"The cell went {', '.join(changes)}."

    def describe_stress(self, system: System, virial: np.ndarray) -> str:
        """Of a fixed cell, if relaxing would change it."""
        axes = filled_axes(system) & (2 * abs(virial.diagonal()) / self._length >= self._settings.force_tolerance)
        if not axes.any() or obstacle(self._system, self._settings):
            return ""
        pressures = -2 * BAR * virial.diagonal() / np.linalg.det(self._system.box)
        along = ", ".join(f"{bar:,.0f} bar along {name}" for name, bar in zip(_names(axes), pressures[axes]))
        return f"The cell is not relaxed: its pressure is {along}. --relax-cell (relax_cell=True) relaxes it."
