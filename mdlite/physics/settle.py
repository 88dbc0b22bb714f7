"""SETTLE: rigid three-site water in closed form (Miyamoto and Kollman, J. Comput. Chem. 13, 952, 1992).

It works on separations and displacements, never on positions, so its precision does not depend on the box's size.
"""

from collections.abc import Sequence

import numpy as np

from mdlite.formula import Number, Vector, sqrt


def geometry(oxygen_mass: np.ndarray, hydrogen_mass: np.ndarray, bond: np.ndarray, span: np.ndarray) -> np.ndarray:
    """(count, 5) parameters for `settle`, from the O-H and H-H distances."""
    height, weight = np.sqrt(bond**2 - span**2 / 4), hydrogen_mass / (oxygen_mass + 2 * hydrogen_mass)
    return np.stack([2 * weight * height, (1 - 2 * weight) * height, span / 2, weight, hydrogen_mass / oxygen_mass], 1)


def settle(separations: Sequence[Vector], moves: Sequence[Vector], parameters: Sequence[Number]) -> list[Vector]:
    """What to add to the `moves` of O, H, H. `separations` lead from the oxygen to each atom before the move."""
    # From the centre of mass, O lies ra up the bisector, and each H rb down it and rc to the side.
    ra, rb, rc, hydrogen_weight, mass_ratio = parameters
    b, c = separations[1] + (moves[1] - moves[0]), separations[2] + (moves[2] - moves[0])
    a = (b + c) * -hydrogen_weight
    b, c = b + a, c + a

    normal = separations[1].cross(separations[2]).unit()
    across = a.cross(normal).unit()
    up = normal.cross(across)
    b0, c0, b1, c1 = (Vector(v.dot(across), v.dot(up), v.dot(normal)) for v in (separations[1], separations[2], b, c))

    # Constraint forces lie in the old plane, so the heights above it fix the tilt and the roll.
    sin_phi = a.dot(normal) / ra
    cos_phi = sqrt(1 - sin_phi * sin_phi)
    rise = (b1.z - c1.z) / (2 * cos_phi)  # rc sin(psi)
    x = -sqrt(rc * rc - rise * rise)
    b_y, c_y = -rb * cos_phi - rise * sin_phi, -rb * cos_phi + rise * sin_phi

    # They exert no torque about the normal, which fixes the turn in the plane.
    alpha = x * (b0.x - c0.x) + b0.y * b_y + c0.y * c_y
    beta = x * (c0.y - b0.y) + b0.x * b_y + c0.x * c_y
    gamma = b0.x * b1.y - b1.x * b0.y + c0.x * c1.y - c1.x * c0.y
    norm = alpha * alpha + beta * beta
    sin_theta = (alpha * gamma - beta * sqrt(norm - gamma * gamma)) / norm
    cos_theta = sqrt(1 - sin_theta * sin_theta)

    first = across * (x * cos_theta - b_y * sin_theta - b1.x) + up * (x * sin_theta + b_y * cos_theta - b1.y)
    second = across * (-x * cos_theta - c_y * sin_theta - c1.x) + up * (c_y * cos_theta - x * sin_theta - c1.y)
    return [(first + second) * -mass_ratio, first, second]  # momentum is conserved whatever the rounding
