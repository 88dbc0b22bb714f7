"""Strains of a periodic box. A strain is three rows: it moves the point r by r.x rows[0] + r.y rows[1] + r.z rows[2].

It is lower triangular, like the box, which so keeps its form.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from mdlite.formula import Number, Vector
from mdlite.physics.box import Box
from mdlite.settings import Settings

Matrix = tuple[Vector, Vector, Vector]


def six_components(values: Sequence[float]) -> tuple[float, ...]:
    """xx, yy, zz, xy, xz and yz of a pressure or a compressibility, which may be a pair: x and y, then z."""
    return tuple(values) if len(values) == 6 else (values[0], values[0], values[1], 0.0, 0.0, 0.0)


def changes_box(settings: Settings) -> bool:
    return settings.barostat != "no" or any(settings.deformation)


def shears_box(settings: Settings) -> bool:
    """Whether a rectangular box becomes triclinic."""
    coupled = settings.barostat != "no" and any(six_components(settings.compressibility)[3:])
    return coupled or any(settings.deformation[3:])


def lower_triangular(components: Sequence[Number]) -> Matrix:
    """From the order of `six_components`, which is also that of GROMACS's `deform`."""
    xx, yy, zz, yx, zx, zy = components
    return Vector(xx), Vector(yx, yy), Vector(zx, zy, zz)


def transposed(matrix: Matrix) -> Matrix:
    x, y, z = (Vector(*column) for column in zip(*matrix))
    return x, y, z


def added(first: Matrix, second: Matrix) -> Matrix:
    return first[0] + second[0], first[1] + second[1], first[2] + second[2]


def product(vector: Iterable[Number], matrix: Sequence[Vector]) -> Vector:
    return sum((row * part for part, row in zip(vector, matrix)), Vector())


def strain_for(box: Box, change: Matrix) -> Matrix:
    """The strain that adds `change` to the box's vectors."""
    xx = change[0].x / box.a.x
    yx, yy = (change[1].x - box.b.x * xx) / box.b.y, change[1].y / box.b.y
    zx = (change[2].x - box.c.x * xx - box.c.y * yx) / box.c.z
    zy, zz = (change[2].y - box.c.y * yy) / box.c.z, change[2].z / box.c.z
    return lower_triangular([xx, yy, zz, yx, zx, zy])


def undoing(strain: Matrix) -> Matrix:
    """Minus the strain that undoes this one."""
    a, b, c = strain
    return strain_for(Box(a + Vector(1.0), b + Vector(0.0, 1.0), c + Vector(0.0, 0.0, 1.0)), strain)


def flow_velocities(positions: np.ndarray, box: np.ndarray, settings: Settings) -> np.ndarray:
    """nm/ps, of the points that move with a deforming box."""
    rates = np.array([[*row] for row in lower_triangular(settings.deformation)])
    return positions @ np.linalg.solve(box, rates)


def image_velocities(velocities: np.ndarray, shifts: np.ndarray, box: np.ndarray, settings: Settings) -> np.ndarray:
    """The velocities of the periodic images that lie `shifts` away. They differ only if the box deforms."""
    return velocities + flow_velocities(shifts, box, settings) if any(settings.deformation) else velocities
