"""The many-body potentials, by the name that they have in `System.many_body` and among the energies."""

from mdlite.errors import InputError
from mdlite.physics.bond_order import BondOrder
from mdlite.physics.tersoff import Tersoff
from mdlite.system import System

POTENTIALS = {kind.name: kind for kind in [Tersoff]}


def potential_of(system: System) -> BondOrder:
    """Refuses a cell in which an atom could be the neighbour of two images of another."""
    given, width = system.many_body, system.box.diagonal().min()
    if given is None or given.name not in POTENTIALS or given.elements.shape != (len(system),):
        raise InputError(f"a many-body potential must be {' or '.join(POTENTIALS)}, with an element for each atom.")
    potential = POTENTIALS[given.name](given)
    if 0 < width <= 2 * potential.reach:
        raise InputError(
            f"the cell is only {width:.3f} nm across, and {given.name}'s bonds reach {potential.reach:g} nm. "
            f"Repeat it until it spans more than {2 * potential.reach:g} nm."
        )
    return potential
