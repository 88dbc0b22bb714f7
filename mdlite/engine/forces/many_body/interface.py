"""What a many-body potential gives to the engine, and where it leaves its results."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from mdlite.backends.interface import VIRIAL_PAIRS
from mdlite.engine.forces.many_body.atoms import Atoms
from mdlite.formula import Number, Value, Variable, Vector
from mdlite.plan import Launch

__all__ = ["Atoms", "Pass", "Potential", "Tally"]


class Tally:
    """The forces (kJ/mol/nm), the energy and the virial of the atom that is being traced."""

    def __init__(self, atoms: Atoms, with_virial: bool, with_energy: bool) -> None:
        self._atoms, self.is_used, self.has_force = atoms, False, False
        self.force = Variable(Vector())
        self.energy = Variable(0.0) if with_energy else None
        self.virial = [Variable(0.0) for _ in VIRIAL_PAIRS] if with_virial else []  # the sum of r x F

    def add_energy(self, energy: Number) -> None:
        self.is_used = True
        if self.energy:
            self.energy.add(energy)

    def add_force(self, atom: Value, r: Vector, force: Vector) -> None:
        """Add a force on an atom that lies at `r` from this one, and the opposite force on this one."""
        self._atoms.add_force(atom, force)
        self._add(-force, r, force)

    def add_own_force(self, r: Vector, force: Vector) -> None:
        """Add a force on this atom, from one at `r` that adds the opposite force to its own tally."""
        self._add(force, r * -0.5, force)

    def _add(self, own: Vector, r: Vector, force: Vector) -> None:
        self.is_used = self.has_force = True
        self.force.add(own)
        for total, (a, b) in zip(self.virial, VIRIAL_PAIRS):
            one, other = [*r][a] * [*force][b], [*r][b] * [*force][a]  # they differ if a term is shared among atoms
            total.add(one if a == b else (one + other) / 2)


Pass = Callable[[Value, Tally], None]  # traced for each atom, by its number among the potential's


class Potential(ABC):
    passes: Sequence[Pass | Launch]  # in order, once the neighbour lists are up to date

    @abstractmethod
    def __init__(self, parameters: dict[str, np.ndarray], atoms: Atoms) -> None:
        """`parameters` are those of `System.many_body`."""

    def dimer_energy(self, type_i: int, types_j: np.ndarray, r: np.ndarray) -> np.ndarray | None:
        """The energy of isolated pairs, or its repulsive part, on the host. It traces a blow-up to two atoms."""
        return None
