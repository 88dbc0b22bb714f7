"""From files to a System and its Settings."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from mdlite.errors import InputError
from mdlite.io.checkpoint import SUFFIX as CHECKPOINT_SUFFIX
from mdlite.io.gro import Configuration, read_gro
from mdlite.io.groups import attach_groups
from mdlite.io.mdp import read_mdp
from mdlite.io.stages import checkpoint_configuration, load_checkpoint
from mdlite.io.topology import TopologyOptions, assemble, read_topology
from mdlite.io.water import ION_OF_NAME, water_topology
from mdlite.settings import Settings
from mdlite.system import System

LIST_MARGIN = 0.08  # nm left between the cut-off and half the box, for the pair list's buffer
SHORTEST_CUTOFF = 0.4  # nm
OTHER_SUFFIXES = (".xyz", ".extxyz", ".pdb", ".sdf", ".mol", ".mdlite")


def load(
    conf: str | Path,
    *,
    top: str | Path | None = None,
    mdp: str | Path | None = None,
    index: str | Path | None = None,
    restraints: str | Path | None = None,
    forcefield: str | None = None,
) -> tuple[System, Settings]:
    """Read GROMACS input files, or raise `InputError`.

    Without `top`, `conf` may hold water, Na and Cl, and `forcefield` names the water model.
    `conf` may also be a structure (.xyz, .pdb, .sdf, .mol) with a `forcefield` such as "uff", or a saved system.
    A checkpoint as `conf` gives its state at full precision, and its topology and settings unless others are given.
    `restraints` is a .gro file of reference positions; by default they are those of `conf`.
    """
    if top and forcefield:
        raise InputError("--forcefield is for coordinates without a topology. Leave out either it or --top.")
    if Path(conf).suffix.lower() in OTHER_SUFFIXES:
        from mdlite.nano.loading import load_without_topology  # it imports scipy, which GROMACS files do not need

        if top or restraints:
            raise InputError(f"{conf}: --top and --restraints go with a .gro file. Convert it with gmx editconf.")
        return load_without_topology(Path(conf), mdp, index, forcefield)
    notes = []
    if Path(conf).suffix.lower() != CHECKPOINT_SUFFIX:
        configuration = read_gro(Path(conf))
    elif top:
        configuration, note = checkpoint_configuration(Path(conf))
        notes.append(note)
    elif forcefield or restraints:
        raise InputError(
            f"{conf}: a checkpoint has its topology. Leave out --forcefield and --restraints, or add --top."
        )
    else:
        return load_checkpoint(Path(conf), mdp, index)
    if mdp:
        settings, options = read_mdp(Path(mdp))
    else:
        settings, options = _default_settings(configuration.box), TopologyOptions(constraints="h-bonds")
        if configuration.velocities is not None and not configuration.velocities.any():
            configuration = replace(configuration, velocities=None)  # columns of zeros are mere padding

    if top:
        topology = read_topology(Path(top), options)
        if not mdp:
            notes.append("Bonds to hydrogen are constrained, to allow steps of 2 fs.")
    else:
        topology, note = water_topology(configuration, forcefield)
        notes.append(note)
    reference = read_gro(Path(restraints)) if restraints else configuration
    system = assemble(topology, configuration, reference, options)
    if top:
        notes += _compare_names(system, configuration)
    if "position_restraint" in system.terms and not restraints:
        notes.append(f"Position restraints refer to the coordinates in {conf}.")
    settings = replace(settings, notes=(*notes, *settings.notes))
    return attach_groups(system, settings, Path(index) if index else None)


def _default_settings(box: np.ndarray) -> Settings:
    usual = Settings()
    fitting = math.floor(100 * (box.diagonal().min() / 2 - LIST_MARGIN)) / 100
    cutoff = min(usual.coulomb_cutoff, max(fitting, SHORTEST_CUTOFF))
    notes = [
        f"No .mdp file: PME, dispersion correction, steps of {1000 * usual.time_step:g} fs, "
        f"V-rescale at {usual.baths[0].temperature:g} K, constant volume."
    ]
    if cutoff < usual.coulomb_cutoff:
        notes.append(f"The cut-offs shrink from {usual.coulomb_cutoff:g} to {cutoff:g} nm to fit the box.")
    return replace(usual, coulomb_cutoff=cutoff, vdw_cutoff=cutoff, notes=tuple(notes))


def _compare_names(system: System, configuration: Configuration) -> list[str]:
    """Another spelling of an atom's name earns a note; another element means that the order is wrong."""

    def element(name: str) -> str:
        return ION_OF_NAME.get(name.upper(), name.upper()).lstrip("0123456789")[:1]

    differing = np.flatnonzero(system.atom_names.astype("U5") != configuration.atom_names)
    for atom in differing.tolist():
        found, expected = configuration.atom_names[atom], system.atom_names[atom]
        if system.masses[atom] > 0 and element(found) != element(expected):
            raise configuration.error(
                atom,
                f"the atom name {found} does not match {expected} of {system.residue_names[atom]} in the topology. "
                "List [ molecules ] in the order of the coordinates, or rename the atom.",
            )
    if len(differing) == 0:
        return []
    return [f"{len(differing)} atom names in {configuration.path} differ from the topology's, which are used."]
