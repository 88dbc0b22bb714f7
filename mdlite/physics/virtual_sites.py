"""Virtual sites, as in the GROMACS manual. A formula gives the site's offset from its first parent.

It takes the separations from that parent to the others, then the parameters. Forces are spread through its derivative.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mdlite.errors import InputError
from mdlite.formula import Number, Vector, sqrt
from mdlite.physics.box import Box
from mdlite.system import System

Construction = Callable[[Sequence[Vector], Sequence[Number]], Vector]


def linear(separations: Sequence[Vector], weights: Sequence[Number]) -> Vector:
    return sum((separation * weight for separation, weight in zip(separations, weights)), Vector())


def fixed_distance(separations: Sequence[Vector], parameters: Sequence[Number]) -> Vector:
    """Towards the second parent, a point on the line through the other two, or one in the plane of the other three."""
    (first, *others), (*shares, distance) = separations, parameters
    return (first + linear([other - first for other in others], shares)).unit() * distance


def along_normal(separations: Sequence[Vector], parameters: Sequence[Number]) -> Vector:
    """At a fixed distance, along the normal of a plane through the second parent and points towards the others."""
    (first, second, third), (a, b, distance) = separations, parameters
    return (second * a - first).cross(third * b - first).unit() * distance


def fixed_angle(separations: Sequence[Vector], parameters: Sequence[Number]) -> Vector:
    """In the parents' plane: d cos(angle) along the first separation, and d sin(angle) across it."""
    (first, second), (along, across) = separations, parameters
    direction = first.unit()
    return direction * along + (second - direction * direction.dot(second)).unit() * across


def out_of_plane(separations: Sequence[Vector], parameters: Sequence[Number]) -> Vector:
    return linear(separations, parameters) + separations[0].cross(separations[1]) * parameters[2]


def local_frame(separations: Sequence[Vector], parameters: Sequence[Number]) -> Vector:
    """As in OpenMM: the weights of the separations in the origin, the x axis and the y axis, then x, y and z."""
    origin, along, across = (linear(separations, parameters[part * len(separations) :]) for part in range(3))
    x, normal = along.unit(), along.cross(across)
    z = normal / sqrt(normal.dot(normal) + 1e-20)  # a site on the x axis needs no y axis, and may have none
    return origin + linear([x, z.cross(x), z], parameters[-3:])


class Sites(NamedTuple):
    """Sites of one kind, none of which is built on another of them."""

    name: str
    construction: Construction
    atoms: np.ndarray  # (count, 1 + parents): the site first
    parameters: np.ndarray


def _sites(name: str, atoms: np.ndarray, parameters: np.ndarray) -> Sites:
    if name in ("linear2", "linear3"):
        return Sites(name, linear, atoms, parameters)
    if name.startswith("weighted"):  # the weights add up to 1, so the first parent's is implied
        return Sites(name, linear, atoms, parameters[:, 1:])
    if name in ("fixed_distance2", "fixed_distance3", "fixed_distance4"):
        return Sites(name, fixed_distance, atoms, parameters)
    if name == "along_normal4":
        return Sites(name, along_normal, atoms, parameters)
    if name == "fixed_angle3":
        angle, distance = parameters.T
        return Sites(name, fixed_angle, atoms, np.stack([distance * np.cos(angle), distance * np.sin(angle)], axis=1))
    if name.startswith("local_frame"):
        return Sites(name, local_frame, atoms, parameters)
    if name == "out_of_plane3":
        return Sites(name, out_of_plane, atoms, parameters)
    raise InputError(f"there is no virtual site of the kind {name!r}.")


def generations(system: System) -> list[list[Sites]]:
    """All sites, in an order in which each generation is built only on atoms and on earlier generations."""
    waiting, ordered = np.zeros(len(system), bool), []
    for listed in system.virtual_sites.values():
        waiting[listed.atoms[:, 0]] = True
    while waiting.any():
        generation = []
        for name, listed in system.virtual_sites.items():
            ready = waiting[listed.atoms[:, 0]] & ~waiting[listed.atoms[:, 1:]].any(axis=1)
            if ready.any():
                generation.append(_sites(name, listed.atoms[ready], listed.parameters[ready]))
        if not generation:
            raise InputError(
                f"virtual site {waiting.argmax() + 1} rests on sites that are built on each other in a circle. "
                "Build one of them on atoms."
            )
        for sites in generation:
            waiting[sites.atoms[:, 0]] = False
        ordered.append(generation)
    return ordered


def with_sites_placed(system: System, positions: np.ndarray) -> np.ndarray:
    """A copy of `positions` with each site beside its first parent, computed on the host in FP64."""
    positions, box = positions.copy(), Box.of(system.box)
    for generation in generations(system):
        for sites in generation:
            site, first, *others = sites.atoms.T
            separations = [box.minimum_image(Vector(*(positions[other] - positions[first]).T)) for other in others]
            with np.errstate(all="ignore"):  # parents in a line may leave a site undefined
                offset = sites.construction(separations, list(sites.parameters.T))
            positions[site] = positions[first] + np.transpose([*offset])
    return positions
