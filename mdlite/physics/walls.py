"""Lennard-Jones between an atom and a flat wall, as in the GROMACS manual."""

import math

from mdlite.formula import Number, maximum, select

# The powers of repulsion and dispersion, and their factors for each unit of density. A 9-3 wall is Lennard-Jones
# integrated over the volume behind it, and a 10-4 wall over its surface. A 12-6 wall has no density.
POWERS = {"9-3": (9, 3), "10-4": (10, 4), "12-6": (12, 6)}
_FACTORS = {"9-3": (math.pi / 45, math.pi / 6), "10-4": (math.pi / 5, math.pi / 2)}


def coefficients(kind: str, density: float, c12: Number, c6: Number) -> tuple[Number, Number]:
    if kind not in _FACTORS:
        return c12, c6
    return c12 * density * _FACTORS[kind][0], c6 * density * _FACTORS[kind][1]


def wall(kind: str, distance: Number, linear_below: Number, repulsion: Number, dispersion: Number) -> list[Number]:
    """The energy, the force away from the wall, and r F. They are NaN for an atom past a wall with no linear part."""
    interacts = (abs(repulsion) + abs(dispersion)) > 0
    r = select(interacts, maximum(linear_below, distance), 1.0)
    inverse, (high, low) = select(r > 0, 1 / r, math.nan), POWERS[kind]
    repelling, attracting = repulsion * inverse**high, dispersion * inverse**low
    virial = high * repelling - low * attracting
    return [repelling - attracting + virial * inverse * (r - distance), virial * inverse, virial]
