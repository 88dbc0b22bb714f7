"""From an OpenMM System to a System and its Settings."""

from dataclasses import replace
from typing import Any

import numpy as np
import openmm
from openmm import app

from mdlite.arguments import ArgumentError
from mdlite.errors import InputError
from mdlite.jigs import Anchor
from mdlite.openmm import bonded, coupling, particles
from mdlite.openmm.check import Conversion, check
from mdlite.openmm.nonbonded import convert_nonbonded
from mdlite.openmm.values import plain, refusal
from mdlite.settings import Settings
from mdlite.system import System

NONBONDED = "NonbondedForce", "CustomNonbondedForce"
IMPLICIT_SOLVENT = "GBSAOBCForce", "CustomGBForce", "AmoebaGeneralizedKirkwoodForce", "LCPOForce"
FLEXIBLE_TIME_STEP = 0.0005  # ps, where bonds to hydrogen vibrate
FIXED_MASS = 1.0  # u, for an atom that OpenMM holds in place by giving it none


def from_openmm(system: Any, topology: Any, positions: Any) -> tuple[System, Settings]:
    """Convert an OpenMM `System`, in its default box. `positions` are a Quantity, or numbers in nm.

    The settings give OpenMM's own forces, which is checked at these positions against its Reference platform.
    `InputError` names a force that cannot be converted, or that differs.
    """
    if not (isinstance(system, openmm.System) and isinstance(topology, app.Topology)):
        raise ArgumentError("from_openmm takes an openmm.System, then an openmm.app.Topology, then the positions.")
    conversion = convert(system, topology, positions)
    check(conversion, system)
    return conversion.system, conversion.settings


def convert(source: Any, topology: Any, positions: Any) -> Conversion:
    """Without the check."""
    count, positions = source.getNumParticles(), np.array(plain(positions), float)
    if topology.getNumAtoms() != count or positions.shape != (count, 3):
        raise InputError(
            f"the OpenMM system has {count:,} particles, its topology {topology.getNumAtoms():,} atoms, and the "
            f"positions the shape {positions.shape}. Give all three of the same model, virtual sites included."
        )
    box = np.zeros((3, 3))
    if source.usesPeriodicBoundaryConditions():
        box = np.array(plain(source.getDefaultPeriodicBoxVectors()), float)

    terms: dict[int, bonded.Term] = {}  # by the index of the force
    nonbonded_forces, grids, chosen = {}, list[np.ndarray](), dict[str, Any](drift_removal_interval=0)
    _refuse_unknown(source.getForces())
    for index, force in enumerate(source.getForces()):
        kind = type(force).__name__
        if kind in bonded.STANDARD:
            terms[index] = bonded.standard_term(force)
        elif kind in bonded.CUSTOM:
            terms[index] = bonded.custom_term(force)
        elif kind == "CMAPTorsionForce":
            terms[index] = bonded.cmap_term(force, grids)
        elif kind in NONBONDED:
            nonbonded_forces[index] = force
        else:
            chosen |= coupling.coupling_settings(force)
    nonbonded = convert_nonbonded(list(nonbonded_forces.values()), count, box)

    masses = np.array([source.getParticleMass(index)._value for index in range(count)])
    fixed = [index for index in np.flatnonzero(masses == 0).tolist() if not source.isVirtualSite(index)]
    constraints = particles.constraints(source, masses)
    masses[fixed] = FIXED_MASS
    system = System(
        positions=positions,
        box=box,
        masses=masses,
        terms=bonded.joined([*terms.values(), ("pair", nonbonded.pairs)]),
        cmap_grids=np.array(grids) if grids else np.zeros((0, 0, 0)),
        virtual_sites=particles.virtual_sites(source),
        jigs=(Anchor(fixed),) if fixed else (),
        **particles.labels(topology),
        **constraints,
        **nonbonded.fields,
    )
    system = replace(system, links=particles.links(system, topology))
    settings = Settings(**chosen, **nonbonded.settings, time_step=_time_step(system))
    names = dict.fromkeys(nonbonded_forces, "pair") | {index: name for index, (name, _) in terms.items()}
    return Conversion(system, replace(settings, notes=(_note(settings),)), names)


def _refuse_unknown(forces: list[Any]) -> None:
    known = *bonded.STANDARD, *bonded.CUSTOM, "CMAPTorsionForce", *NONBONDED, *coupling.KINDS
    reasons = [
        refusal(force, "implicit solvent is not supported.")
        if type(force).__name__ in IMPLICIT_SOLVENT
        else refusal(force, "mdlite has nothing like it.")
        for force in forces
        if type(force).__name__ not in known
    ]
    if reasons:
        raise InputError("\n".join(dict.fromkeys(map(str, reasons))))


def _time_step(system: System) -> float:
    assert system.elements is not None
    bonds = system.links[(system.elements[system.links] == "H").any(axis=1)]
    held = np.concatenate([system.constraints.atoms.ravel(), system.settles.atoms.ravel()])
    hydrogens = bonds[system.elements[bonds] == "H"]
    return Settings.time_step if np.isin(hydrogens, held).all() else FLEXIBLE_TIME_STEP


def _note(settings: Settings) -> str:
    volume = "constant volume" if settings.barostat == "no" else f"C-rescale at {settings.pressure[0]:g} bar"
    return (
        f"Converted from OpenMM, with its cut-offs. Steps of {1000 * settings.time_step:g} fs, "
        f"V-rescale at {settings.baths[0].temperature:g} K, {volume}."
    )
