"""Terms of one atom, whose formula takes the atom's displacement from a reference point.

An instance's first six parameters place that point: in nm, then as fractions of the box that it was given in.
"""

import numpy as np

from mdlite.formula import Number, Vector, maximum, minimum, select
from mdlite.physics.terms.measures import length
from mdlite.physics.terms.registry import term
from mdlite.system import Interactions, System

# By GROMACS's number for a flat bottom's shape, the axes along which the distance is measured.
FLAT_BOTTOM_AXES = {
    1: (1, 1, 1),  # a sphere
    2: (1, 1, 0),  # a cylinder along z, under its old number
    3: (1, 0, 0),  # layers
    4: (0, 1, 0),
    5: (0, 0, 1),
    6: (0, 1, 1),  # cylinders
    7: (1, 0, 1),
    8: (1, 1, 0),
}
AT_THE_CENTRE = 1e-5  # nm; a few rounding errors of a position


@term("Position Rest.")
def position_restraint(displacement: Vector, *stiffness: Number) -> Number:
    return displacement.times(displacement).dot(Vector(*stiffness)) / 2


@term("Flat-b. P-R.")
def flat_bottomed_restraint(
    displacement: Vector, along_x: Number, along_y: Number, along_z: Number, radius: Number, k: Number
) -> Number:
    """A negative radius keeps the atom out, except from the very centre, where GROMACS gives it no energy."""
    distance = length(displacement.times(Vector(along_x, along_y, along_z)))
    intrusion = select(distance < AT_THE_CENTRE, 0.0, minimum(0.0, distance + radius))
    return k / 2 * select(radius < 0, intrusion, maximum(0.0, distance - radius)) ** 2


def anchored(listed: Interactions, system: System, scaling: str) -> Interactions:
    """Split each reference point, by `refcoord-scaling`, into a fixed offset and fractions of the current box."""
    points, fractions, others = np.split(listed.parameters, [3, 6], axis=1)
    if scaling == "no":
        fractions = 0 * fractions
    elif scaling == "all":
        points = 0 * points
    else:
        centre = _centre_of_mass(system)
        points, fractions = points - centre[:3], np.broadcast_to(centre[3:], points.shape)
    return Interactions(listed.atoms, np.hstack([points, fractions, others]))


def _centre_of_mass(system: System) -> np.ndarray:
    """Of the reference points of all kinds of restraint, with each atom counted once: in nm, then as fractions."""
    kinds = [listed for listed in system.terms.values() if listed.atoms.shape[1] == 1]
    atoms, rows = np.unique(np.concatenate([listed.atoms for listed in kinds]), return_index=True)
    points, masses = np.concatenate([listed.parameters[:, :6] for listed in kinds])[rows], system.masses[atoms]
    return np.average(points, axis=0, weights=masses if masses.any() else None)  # virtual sites alone have no mass
