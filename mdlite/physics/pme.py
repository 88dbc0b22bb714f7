"""The mesh part of smooth particle-mesh Ewald (Essmann et al., J. Chem. Phys. 103, 8577, 1995)."""

import math
from dataclasses import replace
from typing import Protocol

import numpy as np

from mdlite.formula import Number, Vector, exp, floor, parameter, select
from mdlite.physics.box import Box
from mdlite.settings import Settings

# The sizes that GROMACS chooses from, so that the same spacing gives the same grid and the same energy.
_SMALL_SIZES = 6, 8, 10, 12, 14, 16, 20, 24, 25, 28, 32, 36, 40, 42, 44
_DOUBLED_SIZES = 48, 50, 52, 54, 56, 60, 64, 70, 72, 75, 80, 81, 84


# Ewald's own sum is computed on a mesh too, which has this order and a spacing of at most this over beta.
EWALD_ORDER, EWALD_SPACING = 6, 0.16


def mesh_box(box: Box, settings: Settings) -> Box:
    """The box that the grid spans. With walls, it has empty space above them."""
    return box._replace(c=box.c * parameter(float(settings.wall_ewald_factor))) if settings.has_walls else box


def chosen_sizes(box: np.ndarray, settings: Settings) -> tuple[int, int, int]:
    """GROMACS's fourier-nx, -ny and -nz: the points of PME's grid, or the highest frequencies of Ewald's sum."""
    x, y, z = (
        given or _grid_size(max(int(vector.length() / settings.pme_spacing + 0.999), 2 * (settings.pme_order - 1)))
        for given, vector in zip(settings.pme_grid, mesh_box(Box.of(box), settings))
    )
    return x, y, z


def grid_shape(box: np.ndarray, settings: Settings) -> tuple[int, int, int]:
    if settings.plain_ewald:
        beta = math.sqrt(-math.log(settings.ewald_tolerance)) / settings.coulomb_cutoff  # a little too large
        settings = replace(settings, pme_grid=(0, 0, 0), pme_spacing=EWALD_SPACING / beta, pme_order=EWALD_ORDER)
    return chosen_sizes(box, settings)


def _grid_size(least: int) -> int:
    doubled = (size << doublings for doublings in range(least.bit_length()) for size in _DOUBLED_SIZES)
    sizes = *_SMALL_SIZES, *(size for size in doubled if size % 4 == 0 and size != 140)
    return min(size for size in sizes if size >= least)


def spline(fraction: Number, order: int) -> tuple[list[Number], list[Number]]:
    """A cardinal B-spline's values on `order` points in a row, and their derivatives against `fraction`."""
    weights = [1.0]
    for degree in range(1, order):
        neighbours = list(zip([0.0, *weights], [*weights, 0.0]))
        weights = [
            ((fraction + (degree - point)) * left + (point + 1 - fraction) * right) / degree
            for point, (left, right) in enumerate(neighbours)
        ]
    return weights, [left - right for left, right in neighbours]


def stencil(position: Vector, box: Box, shape: tuple[int, int, int], order: int) -> list[Number]:
    """The first grid point along each axis, then each axis's weights, then each axis's derivatives."""
    firsts, weights, derivatives = [], [], []
    for reciprocal, points in zip(box.reciprocal(), shape):
        size, turns = parameter(float(points)), position.dot(reciprocal)
        coordinate = abs(turns - floor(turns)) * size
        first = floor(coordinate)
        firsts.append(select(first < size, first, 0.0))  # also keeps NaN inside the grid
        own_weights, own_derivatives = spline(coordinate - first, order)
        weights += own_weights
        derivatives += own_derivatives
    return [*firsts, *weights, *derivatives]


def force(charge: Number, gradient: Vector, box: Box, shape: tuple[int, int, int]) -> Vector:
    """`gradient` is the potential's, per grid point along each axis."""
    scaled = (vector * parameter(float(points)) for vector, points in zip(box.reciprocal(), shape))
    return sum((vector * derivative for vector, derivative in zip(scaled, gradient)), Vector()) * -charge


def spline_correction(size: int, order: int) -> np.ndarray:
    """|b(m)|^2 for m in range(size)."""
    moduli = abs(np.fft.fft(spline(0.0, order)[0], size)) ** 2
    # An odd order vanishes at the Nyquist frequency; its neighbours stand in.
    return 1 / np.where(moduli < 1e-7, (np.roll(moduli, 1) + np.roll(moduli, -1)) / 2, moduli)


def signed_frequencies(frequencies: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    """(waves, 3) from 0 to below `shape`, as the wave or its mirror image that GROMACS sums: the one with z >= 0.

    At half the grid's size the sign is a matter of convention, which shows on a coarse grid in a triclinic box.
    """
    frequencies = np.where(2 * frequencies[:, 2:] > shape[2], (shape - frequencies) % shape, frequencies)
    return np.where(2 * frequencies < np.add(shape, [0, 0, 1]), frequencies, frequencies - shape)


def other_sign(frequency: Vector, shape: tuple[int, int, int]) -> Vector:
    """In the first and last planes along z, GROMACS sums a wave's mirror image too, and a real grid gets their mean.

    This is that image mirrored back. It differs from the wave in the signs at half the grid's size.
    """
    at_half = [abs(part).equals(parameter(size / 2)) for part, size in zip(frequency, shape)]
    both_summed = frequency.z.equals(0.0) | at_half[2]
    return Vector(*(select(both_summed & flips, -part, part) for part, flips in zip(frequency, at_half)))


def wave_vector(frequency: Vector, box: Box) -> Vector:
    return sum((vector * count for vector, count in zip(box.reciprocal(), frequency)), Vector())


class LongRange(Protocol):
    """A potential's part on the mesh."""

    energy_name: str

    def influence(self, wave: Vector, correction: Number, box: Box) -> Number:
        """G, such that the energy is the sum of G |S|^2 / 2 over the grid's spectrum S."""

    def virial_factor(self, wave: Vector) -> Number:
        """A wave of energy E adds E (1 - factor * m m) to the tensor sum of r F."""


class CoulombLongRange:
    energy_name = "Coul. recip."

    def __init__(self, beta: float) -> None:
        self._width = (math.pi / beta) ** 2

    def influence(self, wave: Vector, correction: Number, box: Box) -> Number:
        squared = wave.dot(wave)
        exponent = squared * parameter(-self._width)
        matters = (squared > 0) & (exponent > -40)  # anything smaller would only make slow denormal numbers
        return select(matters, exp(exponent) * correction / (squared * (math.pi * box.volume())), 0.0)

    def virial_factor(self, wave: Vector) -> Number:
        squared = wave.dot(wave)
        return select(squared > 0, 2 / squared + parameter(2 * self._width), 0.0)


def net_charge_energy_times_volume(net_charge: float, beta: float) -> float:
    """E V of the uniform background that neutralises the box."""
    return -math.pi * net_charge**2 / (2 * beta**2)


def slab_energy(net_charge: Number, dipole: Number, second_moment: Number, height: Number, volume: Number) -> Number:
    """Yeh and Berkowitz's correction for a slab, with Ballenegger's terms for a net charge. Moments are along z."""
    return 2 * math.pi / volume * (dipole**2 - net_charge * (second_moment + net_charge * height**2 / 12))


def slab_field(z: Number, net_charge: Number, dipole: Number, volume: Number) -> Number:
    """The force of that correction on a unit charge at z."""
    return 4 * math.pi / volume * (net_charge * z - dipole)
