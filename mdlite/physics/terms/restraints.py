"""Terms of one atom, whose formula takes the atom's displacement from a reference point.

An instance's first six parameters place that point: in nm, then as fractions of the box that it was given in.
"""

import numpy as np

from mdlite.formula import Number, Vector
from mdlite.physics.terms.registry import term
from mdlite.system import Interactions


@term("Position Rest.")
def position_restraint(displacement: Vector, *stiffness: Number) -> Number:
    return displacement.times(displacement).dot(Vector(*stiffness)) / 2


def anchored(listed: Interactions, masses: np.ndarray, scaling: str) -> Interactions:
    """Split each reference point, by `refcoord-scaling`, into a fixed offset and fractions of the current box."""
    points, fractions, others = np.split(listed.parameters, [3, 6], axis=1)
    if scaling == "no":
        fractions = 0 * fractions
    elif scaling == "all":
        points = 0 * points
    else:
        weights = masses[listed.atoms[:, 0]]
        weights = weights if weights.any() else None  # virtual sites alone have no centre of mass
        points = points - np.average(points, axis=0, weights=weights)
        fractions = np.broadcast_to(np.average(fractions, axis=0, weights=weights), points.shape)
    return Interactions(listed.atoms, np.hstack([points, fractions, others]))
