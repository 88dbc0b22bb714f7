"""Whether coordinates belong to a topology. A check refuses, or may give notes for the log."""

from pathlib import Path

import numpy as np

from mdlite import limits
from mdlite.errors import InputError, warn
from mdlite.formula import Vector
from mdlite.io.gro import Configuration
from mdlite.io.topology import TopologyOptions
from mdlite.io.water import ION_OF_NAME
from mdlite.physics.box import Box
from mdlite.settings import Settings
from mdlite.system import System

PLACEHOLDERS = "", "X"  # initials of names that claim no element
IN_ORDER = "List [ molecules ] in the order of the coordinates"


def check_periodicity(conf: Path, cell: np.ndarray, mdp: str | Path | None, options: TopologyOptions | None) -> None:
    """For a system whose interactions were made for its cell."""
    if cell.any() and options and not options.periodic:
        raise InputError(f"{mdp}: pbc = no, but {conf} is periodic. Set pbc = xyz, or start from a system in vacuum.")


def compare_names(system: System, configuration: Configuration) -> list[str]:
    """Another spelling of an atom's name earns a note. Another element, or another residue's atom, is out of order."""

    def element(name: str) -> str:
        return ION_OF_NAME.get(name.upper(), name.upper()).lstrip("0123456789")[:1]

    names, residues = system.atom_names.astype("U5"), system.residue_names.astype("U5")
    differing = np.flatnonzero(names != configuration.atom_names)
    if len(differing) == 0:
        return []
    columns = configuration.residue_names, configuration.atom_names, residues, names, system.masses > 0
    rows = zip(*(column[differing].tolist() for column in columns))
    first_atoms: dict[tuple, int] = {}
    for atom, row in zip(differing.tolist(), rows):
        first_atoms.setdefault(row, atom)
    displaced = {(residue, name) for _, _, residue, name, _ in first_atoms}
    for (found_residue, found, residue, name, has_mass), atom in first_atoms.items():
        foreign = found_residue != residue and (found_residue, found) in displaced
        if foreign or (has_mass and element(found) not in (element(name), *PLACEHOLDERS)):
            raise configuration.error(
                atom,
                f"the atom name {found} does not match {name} of {residue} in the topology. "
                f"{IN_ORDER}, or rename the atom.",
            )
    return [warn(f"{len(differing)} atom names in {configuration.path} differ from the topology's, which are used.")]


def check_places(system: System, configuration: Configuration) -> None:
    """The engine checks these again, but cannot name the line."""
    for atom in np.flatnonzero((np.abs(system.positions) >= limits.COORDINATE).any(axis=1))[:1].tolist():
        raise configuration.error(atom, f"a coordinate is past the limit of {limits.COORDINATE:,} nm. Correct it.")


def check_exclusions(system: System, settings: Settings, configuration: Configuration) -> list[str]:
    """PME takes an excluded pair out of the mesh's sum only within the cut-off. A minimiser may bring it there."""
    pairs = system.exclusions[(system.masses > 0)[system.exclusions].all(axis=1)]  # sites are yet to be placed
    if settings.free_energy and system.state_b and settings.coulomb == "pme":  # their own formula reaches further
        pairs = pairs[~np.isin(pairs, system.state_b.atoms).any(axis=1) & system.charges[pairs].all(axis=1)]
    if len(pairs) == 0:
        return []
    box = Box(*(Vector(*row) for row in system.box))
    apart = box.minimum_image(Vector(*(axis[pairs[:, 1]] - axis[pairs[:, 0]] for axis in system.positions.T)))
    squared = apart.dot(apart)
    if squared.max() < settings.coulomb_cutoff**2:
        return []
    first, second = pairs[squared.argmax()].tolist()
    fault = configuration.error(
        first,
        f"this atom is {squared.max() ** 0.5:.2f} nm from atom {second + 1}, beyond the cut-off, but the topology "
        f"makes them an excluded pair. {IN_ORDER}, check that these are in nm, or minimise with integrator = steep.",
    )
    if settings.coulomb == "pme" and settings.integrator in ("md", "md-vv", "sd") and system.charges.any():
        raise fault
    return [warn(str(fault))]
