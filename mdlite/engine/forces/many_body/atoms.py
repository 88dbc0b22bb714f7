"""The atoms on which a many-body potential acts. They are numbered among themselves, so a solvent is left out."""

import math

import numpy as np

from mdlite.backends.interface import Flag
from mdlite.engine.forces.interface import ForceContext
from mdlite.engine.forces.many_body.neighbours import DENSITY, NeighbourList
from mdlite.errors import InputError
from mdlite.formula import Number, Value, Vector, parameter, when
from mdlite.formula.value import constant
from mdlite.plan import Array

SKIN = 0.07  # nm; with Tersoff's cut-off, it leaves out graphene's third neighbours
MOST_GROWTH = 16  # of the lists, which first have room for the density of diamond


class Atoms:
    def __init__(self, context: ForceContext, elements: np.ndarray) -> None:
        """`elements` has a symbol for each atom of the system, or "" for one that takes no part."""
        self.context, self.members = context, np.flatnonzero(elements != "")
        symbols, self.types = np.unique(elements[self.members], return_inverse=True)
        self.count, self.elements = len(self.members), symbols.tolist()
        if 0 < (volume := np.linalg.det(context.system.box)) < self.count / (DENSITY * MOST_GROWTH):
            raise InputError(
                f"the cell has {self.count / volume:,.0f} atoms in each nm^3, where diamond has 176. "
                "Check its units: .xyz files and ASE take Å, and mdlite takes nm."
            )
        self.growth = min(1 << context.overflows, MOST_GROWTH)
        self.lists: list[NeighbourList] = []
        self._types = Array.of("many_body_types", self.types) if len(symbols) > 1 else None
        self._members = Array.of("many_body_atoms", self.members) if self.count < len(elements) else None

    def neighbour_list(self, reach: float, skin: float = SKIN) -> NeighbourList:
        """A new list, which holds every image within `reach` (nm), and some up to `skin` further."""
        self.lists.append(NeighbourList(self, float(reach), skin))
        return self.lists[-1]

    # For traced kernels.

    def type_of(self, atom: Value) -> Number:
        """The index of an atom's element in `elements`."""
        return self._types[atom] if self._types else 0

    def in_system(self, atom: Value) -> Value:
        return self._members[atom] if self._members else atom

    def add_force(self, atom: Value, force: Vector) -> None:
        self.context.forces.add(self.in_system(atom), force)

    def overflow_if(self, condition: Value, atom: Number = 0) -> None:
        """Have the step done again with more `growth`. If there can be no more, the atom's force is not a number."""
        if self.growth < MOST_GROWTH:
            return self.context.flags.raise_flag(Flag.LIST_OVERFLOW, condition)
        with when(condition):
            self.add_force(constant(atom, "int"), Vector(parameter(math.nan)))
