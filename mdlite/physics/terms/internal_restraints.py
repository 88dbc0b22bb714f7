"""Restraints on distances, angles and dihedrals. One on several pairs ignores the separations between the pairs."""

import numpy as np

from mdlite import limits
from mdlite.errors import InputError
from mdlite.formula import Number, Vector, cos, exp, log, maximum, minimum, select, stop_gradient
from mdlite.physics.terms.measures import bond_angle, dihedral_deviation, length
from mdlite.physics.terms.registry import term
from mdlite.system import Interactions


@term("Dih. Rest.")
def dihedral_restraint(first: Vector, axis: Vector, last: Vector, rest: Number, width: Number, k: Number) -> Number:
    """Flat within `width` of `rest`."""
    return k / 2 * maximum(0.0, abs(dihedral_deviation(first, axis, last, rest)) - width) ** 2


@term("Angle Rest.")
def angle_restraint(first: Vector, _: Vector, second: Vector, rest: Number, k: Number, multiplicity: Number) -> Number:
    """On the angle between the separations of two pairs."""
    return k * (1 - cos(multiplicity * (bond_angle(-first, second) - rest)))


@term("Angle Rest. Z")
def angle_restraint_z(separation: Vector, rest: Number, k: Number, multiplicity: Number) -> Number:
    """This one exerts a torque, so of its virial only the diagonal, which gives the pressure, is GROMACS's."""
    return angle_restraint(separation, Vector(), Vector(z=1.0), rest, k, multiplicity)


@term("Restraint Pot.", stiff=True)
def restraint_potential(bond: Vector, low: Number, up1: Number, up2: Number, k: Number) -> Number:
    return _flat_bottom(length(bond), low, up1, up2, k)


def _flat_bottom(distance: Number, low: Number, up1: Number, up2: Number, k: Number) -> Number:
    """Harmonic below `low`, flat up to `up1`, harmonic up to `up2`, and linear beyond."""
    excess = maximum(0.0, distance - up1)
    harmonic_part = minimum(up2 - up1, excess)
    return k / 2 * select(distance < low, (distance - low) ** 2, harmonic_part * (2 * excess - harmonic_part))


def _by_restraint(listed: Interactions) -> Interactions:
    """From a row for each pair to a row for each restraint, padded with its first pair.

    A pair's parameters are: whether it begins a restraint, low, up1, up2, k, and whether the weighting is equal.
    """
    firsts = np.flatnonzero(listed.parameters[:, 0])
    counts = np.diff(firsts, append=len(listed))
    if counts.max() > limits.RESTRAINED_PAIRS:
        raise InputError(f"a distance restraint has {counts.max()} pairs. Use at most {limits.RESTRAINED_PAIRS}.")
    slots = np.arange(counts.max())
    used = slots < counts[:, None]
    atoms = listed.atoms[firsts[:, None] + np.where(used, slots, 0)].reshape(len(firsts), -1)
    return Interactions(atoms, np.hstack([listed.parameters[firsts, 1:], used]))


@term("Dis. Rest.", prepare=_by_restraint)
def distance_restraint(*arguments: Number) -> Number:
    """On r = (sum of r_n^-6)^(-1/6). With equal weighting the force is no gradient: all pairs share it alike."""
    separations = [argument for argument in arguments if isinstance(argument, Vector)]
    low, up1, up2, k, equal, *used = arguments[len(separations) :]
    distances = [length(separation) for separation in separations[::2]]
    effective = exp(log(sum(weight / r**6 for weight, r in zip(used, distances))) / -6)
    conservative = _flat_bottom(effective, low, up1, up2, k)

    count, total = sum(used), sum(weight * r for weight, r in zip(used, distances))
    violation = select(effective < low, effective - low, maximum(0.0, effective - up1))
    tension = stop_gradient(k * minimum(up2 - up1, violation / count))  # GROMACS caps each pair's share
    return select(equal > 0, stop_gradient(conservative) + tension * (total - stop_gradient(total)), conservative)
