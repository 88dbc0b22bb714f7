"""Checks of a system and its settings, made on the host before anything is launched."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mdlite import limits
from mdlite.engine.diagnostics.diagnosis import describe_atom
from mdlite.engine.diagnostics.jig_checks import checked_jigs
from mdlite.engine.diagnostics.overlaps import check_sites_apart, local_density, overlaps
from mdlite.engine.diagnostics.pull_checks import check_pull
from mdlite.engine.diagnostics.size import check_size
from mdlite.errors import InputError
from mdlite.physics.box import Box, pair_separations
from mdlite.physics.virtual_sites import with_sites_placed
from mdlite.settings import Settings
from mdlite.system import Interactions, System

GUESSED_PERIODS = "The periods are still the builder's guess, which leaves a tube or a sheet under GPa of stress."


def checked_array(name: str, given: object, shape: tuple[int, ...]) -> np.ndarray:
    """A copy in FP64, or an error unless it has this shape and is finite."""
    with suppress(TypeError, ValueError):
        array = np.array(given, float)
        if array.shape == shape and np.isfinite(array).all():
            return array
    raise InputError(f"{name} must be {' x '.join(map(str, shape))} finite numbers.")


def with_box(system: System, box: object) -> System:
    """The system in another box. Its forces are set up already, so it must stay periodic, or in vacuum."""
    box = checked_array("box", box, (3, 3))
    if box.any() != system.box.any():
        raise InputError("box: a periodic system cannot become one in vacuum, or the reverse. Set up a new one.")
    return replace(system, box=box)


def prepared(system: System, settings: Settings) -> System:
    """The system in its least skewed box and with its virtual sites placed, or an error if it cannot be simulated."""
    box = checked_array("box", system.box, (3, 3))
    positions = checked_array("positions", system.positions, (len(system), 3))
    if not (np.abs(positions) < limits.COORDINATE).all():
        raise InputError(f"positions must be below {limits.COORDINATE:,} nm.")
    for name in "charges", "atom_types", "atom_names", "residue_names", "residue_numbers", "masses":
        if np.shape(getattr(system, name)) != (len(system),):
            raise InputError(f"{name} must have one entry for each of the {len(system):,} atoms.")
    for name in "masses", "charges", "c6", "c12":
        if not isinstance(getattr(system, name), np.ndarray):
            raise InputError(f"{name} must be a numpy array, not a {type(getattr(system, name)).__name__}.")
    if system.velocities is not None:
        checked_array("velocities", system.velocities, (len(system), 3))
    if not box.any():
        _check_vacuum(settings)
    else:
        _reduce(box)
        if system.needs_cutoffs:
            _check_cutoff(box, settings)
    for name, listed in (system.terms | system.virtual_sites).items():
        if not isinstance(listed, Interactions):
            raise InputError(f"{name} must be given as Interactions, not as a {type(listed).__name__}.")
        known = listed.atoms.dtype.kind in "iu" and ((listed.atoms >= 0) & (listed.atoms < len(system))).all()
        if not known or {listed.atoms.ndim, listed.parameters.ndim} != {2} or len(listed.parameters) != len(listed):
            raise InputError(f"each {name} needs a row of atoms from 0 to {len(system) - 1}, and a row of parameters.")
    system = replace(system, box=box, positions=positions, terms=_in_new_basis(system, box))
    if (length := box.diagonal().max()) > limits.BOX_LENGTH:
        raise InputError(
            f"the box is {length:g} nm long, and the limit is {limits.BOX_LENGTH:,}. "
            "Check that its lengths are in nm; vacuum needs no box, but pbc = no."
        )
    for _, message in overlaps(system):
        raise InputError(message)
    check_size(system, settings, local_density(system))
    positions = with_sites_placed(system, positions)
    for site in np.flatnonzero(~np.isfinite(positions).all(axis=1)).tolist():
        raise InputError(
            f"virtual site {site + 1} ({describe_atom(system, site)}) has no position: "
            "the atoms that it is built on lie in a line. Move one of them."
        )
    system = replace(system, positions=positions, jigs=checked_jigs(system))
    check_sites_apart(system)
    _check_fene_bonds(system)
    check_pull(system, settings)
    return system


def is_as_built(system: System, settings: Settings) -> bool:
    """Whether the box is still the one that a builder guessed."""
    return bool(settings.built_box) and np.allclose(system.box.ravel(), settings.built_box, rtol=0, atol=1e-9)


def _check_vacuum(settings: Settings) -> None:
    if limits.BOX_LENGTH < settings.coulomb_cutoff < math.inf:
        raise settings.error(
            "coulomb_cutoff", f"the limit is {limits.BOX_LENGTH:,} nm. For no cut-off, use 0 (in Python, math.inf)."
        )
    needed = {"coulomb": "reaction-field", "dispersion_correction": "no", "barostat": "no", "restraint_scaling": "no"}
    for name, allowed in (needed | {"vdw": "cut-off", "wall_type": "no"}).items():
        if getattr(settings, name) != allowed:
            remedy = "a plain cut-off or reaction field" if name == "coulomb" else allowed
            raise settings.error(
                name, f"{getattr(settings, name)} needs a box, and this system is in vacuum. Use {remedy}."
            )


def _reduce(box: np.ndarray) -> None:
    if np.triu(box, 1).any() or not (box.diagonal() > 0).all():
        raise InputError("the box must be three rows, lower triangular with a positive diagonal, or all zeros.")
    for row, other in (2, 1), (2, 0), (1, 0):
        if abs(box[row, other]) > 0.501 * box[other, other]:
            box[row] -= round(box[row, other] / box[other, other]) * box[other]


def _check_cutoff(box: np.ndarray, settings: Settings) -> None:
    if settings.has_walls:  # z has no period
        box = box + np.diag([0, 0, box.max()])
    # No image is nearer than the shortest diagonal element, which is quicker to find.
    if settings.coulomb_cutoff > box.diagonal().min() / 2 and settings.coulomb_cutoff > longest_cutoff(box):
        raise settings.error(
            "coulomb_cutoff",
            f"the cut-off of {settings.coulomb_cutoff:g} nm is too long for this box, which allows "
            f"{longest_cutoff(box):.3f} nm. Shorten rcoulomb and rvdw, or use a larger box.",
        )


def _in_new_basis(system: System, box: np.ndarray) -> dict[str, Interactions]:
    """The terms, with the restraints' reference points as fractions of other vectors of the same lattice."""
    terms, change = dict(system.terms), np.rint(system.box @ np.linalg.pinv(box))
    for name, listed in system.terms.items():
        if listed.atoms.shape[1] == 1:
            points, fractions, others = np.split(listed.parameters, [3, 6], axis=1)
            terms[name] = Interactions(listed.atoms, np.hstack([points, fractions @ change, others]))
    return terms


def longest_cutoff(box: np.ndarray) -> float:
    """Half the distance between periodic images, in nm."""
    return math.sqrt(Box.of(box).shortest_image_squared()) / 2


def _check_fene_bonds(system: System) -> None:
    if bonds := system.terms.get("fene_bond"):
        lengths = pair_separations(system.positions, bonds.atoms, system.box).length()
        for bond in np.flatnonzero(lengths >= bonds.parameters[:, 0]).tolist():
            first, second = bonds.atoms[bond] + 1
            raise InputError(
                f"the FENE bond between atoms {first} and {second} is {lengths[bond]:.4g} nm long, "
                f"and its energy is infinite from {bonds.parameters[bond, 0]:g} nm on. Move them closer."
            )
