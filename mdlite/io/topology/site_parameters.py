"""Derive the parameters that a virtual site's line leaves out from the bonds and angles around it, as grompp does.

The constructions are those of Feenstra, Hess and Berendsen (J. Comput. Chem. 20, 786, 1999), which pdb2gmx -vsite
writes. Each site is bound to its first parent, the centre, except in a CH3 or NH3 group on two dummy masses.
"""

from math import cos, pi, sin, sqrt, tau

import numpy as np

from mdlite.io.topology.functions import Parameters
from mdlite.io.topology.model import BareSite, Molecule, Row
from mdlite.io.topology.rest_geometry import RestGeometry

DUMMY_MASS_TYPES = "MNH", "MCH3"  # how their names start


def derive_site_parameters(molecule: Molecule) -> None:
    if not molecule.bare_sites:
        return
    geometry = RestGeometry(molecule)
    for site in molecule.bare_sites:
        try:
            parameters = _derived(molecule, geometry, site)
        except (LookupError, ArithmeticError, ValueError) as error:
            reason = error if isinstance(error, LookupError) else "the bonds and angles around it fit no shape in space"
            raise site.line.error(
                f"this site's parameters cannot be derived: {reason}. Write them on this line."
            ) from None
        molecule.rows[site.kind].append(Row(site.atoms, parameters))


def _derived(molecule: Molecule, geometry: RestGeometry, site: BareSite) -> Parameters:
    built, centre, *others = site.atoms
    side = -1 if site.mirrored else 1
    on_dummy_masses = all(molecule.atoms[atom].type.name.upper().startswith(DUMMY_MASS_TYPES) for atom in others)
    if on_dummy_masses and site.kind == "linear3":
        return _on_dummy_masses(geometry, site.atoms, 0.0)[:2]
    if on_dummy_masses and site.kind == "out_of_plane3":
        return _on_dummy_masses(geometry, site.atoms, side * tau / 3)
    if site.kind in ("linear2", "fixed_distance2", "linear3"):
        raise LookupError("bonds and angles do not determine this construction")

    distance = geometry.length(built, centre)
    if site.kind == "fixed_angle3":
        return side * geometry.angle(built, centre, others[0]) % tau, distance
    # Each arm from the centre to another parent has a part along the site's bond, and a part across it.
    lengths = [geometry.length(centre, other) for other in others]
    angles = [geometry.angle(built, centre, other) for other in others]
    along = [length * cos(angle) for length, angle in zip(lengths, angles)]
    across = [length * sin(angle) for length, angle in zip(lengths, angles)]
    if site.kind == "fixed_distance3":  # the bond's line cuts that between the arms' ends
        return across[0] / (across[0] + across[1]), -distance
    if site.kind == "along_normal4":  # the arms are scaled to end in one plane across the bond
        return along[0] / along[1], along[0] / along[2], distance
    spreads = [geometry.angle(others[0], centre, other) for other in others[1:]]
    if site.kind == "out_of_plane3":
        overlap = lengths[0] * lengths[1] * cos(spreads[0])
        products = np.array([[lengths[0] ** 2, overlap], [overlap, lengths[1] ** 2]])  # of the arms with each other
        a, b = np.linalg.solve(products, distance * np.array(along)).tolist()
        height = sqrt(distance**2 - distance * (a * along[0] + b * along[1]))
        return a, b, -side * height / (lengths[0] * lengths[1] * sin(spreads[0]))
    # fixed_distance4: seen along the bond, the first arm points along x, and the other two lie on either side of it.
    ends = []
    for sign, spread, angle, radius in zip((1, -1), spreads, angles[1:], across[1:]):
        cosine = (cos(spread) - cos(angles[0]) * cos(angle)) / (sin(angles[0]) * sin(angle))
        ends.append([radius * cosine - across[0], sign * radius * sqrt(1 - cosine**2)])
    a, b = np.linalg.solve(np.transpose(ends), [-across[0], 0.0]).tolist()
    return a, b, -distance


def _on_dummy_masses(geometry: RestGeometry, atoms: tuple[int, ...], azimuth: float) -> Parameters:
    """The a, b and c of a group's heavy atom, or of a hydrogen that is turned about the axis from the first mass."""
    built, base, first_mass, second_mass = atoms
    heavy = max(first_mass, second_mass) + 1  # pdb2gmx puts the masses just before it
    if geometry.length(base, first_mass) != geometry.length(base, second_mass):
        raise LookupError("its dummy masses are at different distances from its first parent")
    mass_radius = geometry.length(first_mass, second_mass) / 2
    mass_height = sqrt(geometry.length(base, first_mass) ** 2 - mass_radius**2)
    height, radius = geometry.length(base, heavy), 0.0
    if built != heavy:
        bond, tilt = geometry.length(heavy, built), pi - geometry.angle(base, heavy, built)
        height, radius = height + bond * cos(tilt), bond * sin(tilt)
    upward, sideways = height / mass_height, radius * cos(azimuth) / mass_radius
    return (upward + sideways) / 2, (upward - sideways) / 2, radius * sin(azimuth) / (2 * mass_height * mass_radius)
