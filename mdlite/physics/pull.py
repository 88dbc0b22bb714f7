"""The geometries and potentials of pull coordinates, as the GROMACS manual defines them."""

from collections.abc import Callable, Sequence

from mdlite.formula import Number, Vector, maximum, minimum, nearest, select
from mdlite.formula.expression import call
from mdlite.physics.box import Box
from mdlite.physics.long_separations import shortest_image
from mdlite.physics.terms.measures import bond_angle, dihedral_angle, length
from mdlite.pulling import ALONG_A_VECTOR, Measure, PullCoordinate, Variable

NO_PERIOD = 1e6  # nm; a box vector so long that no image along it is ever the nearest
LONGEST_VECTOR = 0.49  # of the box
CONSTRAINT_ITERATIONS = 3

Image = Callable[[Vector], Vector]  # a separation's shortest periodic image


def nearest_images(box: Box, skewed: bool, walls: bool) -> Image:
    box = box._replace(c=Vector(z=NO_PERIOD)) if walls else box
    return (lambda vector: shortest_image(box.minimum_image(vector), box)) if skewed else box.minimum_image


def used_vector(measure: Measure, separation: Vector, image: Image, direction: Vector, reference: Number) -> Vector:
    """The image and the components of a separation between two centres that the measure uses."""
    if measure.geometry == "direction-periodic":
        separation = image(separation - direction * reference) + direction * reference
    elif measure.geometry != "position":
        separation = image(separation)
    return separation.times(Vector(*map(float, measure.dimensions)))


def counted_axes(measure: Measure) -> list[int]:
    """The axes along which a jump to another image would change the measure."""
    along = measure.vector if measure.geometry in ALONG_A_VECTOR else measure.dimensions
    return [axis for axis in range(3) if along[axis]]


def too_long(measure: Measure, vectors: Sequence[Vector], box: Box, walls: bool) -> list[Number]:
    """GROMACS's tests of whether a vector is about to jump to another image."""
    if measure.geometry in ("direction-periodic", "position"):
        return []
    rows, axes = [tuple(row) for row in box], counted_axes(measure)
    periodic = [axis for axis in axes if axis < 2 or not walls]
    if measure.geometry in ALONG_A_VECTOR:  # the squares of the distances between images
        periods = [rows[a][a] ** 2 - sum(rows[b][a] ** 2 for b in range(a + 1, 3)) for a in periodic]
    else:
        periods = [sum(rows[a][b] ** 2 for b in axes if b <= a) for a in periodic]
    squares = [sum(parts[axis] ** 2 for axis in axes) for parts in map(tuple, vectors)]
    return [square > LONGEST_VECTOR**2 * period for square in squares for period in periods]


def measured(measure: Measure, vectors: Sequence[Vector], direction: Vector) -> Number:
    """nm or radians. `direction` is the measure's own vector."""
    match measure.geometry:
        case "distance":
            return length(vectors[0])
        case "direction-relative":
            return vectors[0].dot(vectors[1]) / length(vectors[1])
        case "angle":
            return bond_angle(-vectors[0], vectors[1])
        case "angle-axis":
            return bond_angle(-vectors[0], direction)
        case "dihedral":
            return dihedral_angle(*vectors)
    return vectors[0].dot(direction)


def variable_value(variable: Measure | Variable, measures: Sequence[Number]) -> Number:
    return measures[0] if isinstance(variable, Measure) else call(variable.expression, measures, [])


def cylinder_weight(radial: Vector, radius: Number) -> tuple[Number, Vector]:
    """(1 - r^2 / R^2)^2 within the cylinder, and its gradient."""
    inside = maximum(1 - radial.dot(radial) / (radius * radius), 0.0)
    return inside * inside, radial * (-4 * inside / (radius * radius))


def deviation(value: Number, reference: Number, period: float) -> Number:
    """`value` less `reference`, the shorter way round if there is a period."""
    difference = value - reference
    return difference - period * nearest(difference / period) if period else difference


def potential(coordinate: PullCoordinate, reference: Number, force_constant: Number, value: Number) -> Number:
    """kJ/mol. The value and the reference are in the coordinate's unit."""
    if coordinate.kind == "constant-force":
        return force_constant * coordinate.scale * value
    stretch = deviation(value, reference, coordinate.period) * coordinate.scale
    if coordinate.kind == "flat-bottom":
        stretch = maximum(stretch, 0.0)
    elif coordinate.kind == "flat-bottom-high":
        stretch = minimum(stretch, 0.0)
    return select(coordinate.kind == "constraint", 0.0, force_constant) * stretch * stretch / 2


def pull_energy(coordinate: PullCoordinate, value: Number, time: float = 0.0) -> Number:
    """kJ/mol in state A, for the host: at one value or an array of them."""
    return potential(coordinate, coordinate.reference_at(time), coordinate.force_constant, value)


def constraint_impulses(
    measures: Sequence[Measure],
    vectors: Sequence[Vector],
    axes: Sequence[Vector],
    references: Sequence[Number],
    coupling: Sequence[Sequence[Number]],
) -> list[Number]:
    """u nm, along `axes`, that bring the measures of `vectors` to their references.

    `coupling[i][j]` (1/u) is how far impulse j moves vector i. This is Newton's method with the Jacobian of the axes,
    which gains the square of the angle by which they have turned, some 1e-4, in each iteration.
    """
    count = range(len(measures))
    matrix = [[axes[i].dot(axes[j]) * coupling[i][j] for j in count] for i in count]
    for i in count:  # LU decomposition in place; the matrix is positive definite
        for j in count[i + 1 :]:
            matrix[j][i] = matrix[j][i] / matrix[i][i]
            for k in count[i + 1 :]:
                matrix[j][k] = matrix[j][k] - matrix[j][i] * matrix[i][k]
    impulses: list[Number] = [0.0] * len(measures)
    for _ in range(CONSTRAINT_ITERATIONS):
        moved = [sum((axes[j] * (coupling[i][j] * impulses[j]) for j in count), vectors[i]) for i in count]
        errors = [references[i] - measured(measures[i], [moved[i]], axes[i]) for i in count]
        for i in count:
            errors[i] = errors[i] - sum(matrix[i][j] * errors[j] for j in count[:i])
        for i in reversed(count):
            errors[i] = (errors[i] - sum(matrix[i][j] * errors[j] for j in count[i + 1 :])) / matrix[i][i]
        impulses = [impulse + change for impulse, change in zip(impulses, errors)]
    return impulses
