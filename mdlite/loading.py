"""From files to a System and its Settings."""

from dataclasses import replace
from pathlib import Path

from mdlite.arguments import checked
from mdlite.engine.diagnostics.overlaps import overlaps
from mdlite.errors import InputError, warn
from mdlite.io.checkpoint import SUFFIX as CHECKPOINT_SUFFIX
from mdlite.io.coordinates import read_configuration
from mdlite.io.defaults import default_settings
from mdlite.io.foreign import foreign_error
from mdlite.io.gro import Configuration
from mdlite.io.groups import attach_groups
from mdlite.io.matching import check_exclusions, check_periodicity, check_places, compare_names
from mdlite.io.mdp import read_mdp
from mdlite.io.stages import checkpoint_configuration, load_checkpoint
from mdlite.io.structure_formats import format_of
from mdlite.io.topology import POSITION_RESTRAINTS, TopologyOptions, assemble, read_topology
from mdlite.io.water import water_topology
from mdlite.settings import Settings
from mdlite.system import System

OPENMM_TOPOLOGIES = (".prmtop", ".parm7", ".xml")


@checked
def load(
    conf: str | Path,
    *,
    top: str | Path | None = None,
    mdp: str | Path | None = None,
    index: str | Path | None = None,
    restraints: str | Path | None = None,
    forcefield: str | Path | None = None,
) -> tuple[System, Settings]:
    """Read GROMACS input files, or raise `InputError`.

    Without `top`, `conf` may hold water, Na and Cl, and `forcefield` names the water model.
    `conf` may also be a structure (see `nano.read`) with a `forcefield` such as "uff" or a potential's file,
    or a saved system.
    `top` may be AMBER's (.prmtop, .parm7) or a serialised OpenMM system (.xml), if OpenMM is installed.
    A checkpoint as `conf` gives its state at full precision, and its topology and settings unless others are given.
    `restraints` is a .gro, .pdb or .g96 file of reference positions; by default they are those of `conf`.
    """
    if top and forcefield:
        raise InputError("--forcefield is for coordinates without a topology. Leave out either it or --top.")
    if top and Path(top).suffix.lower() in OPENMM_TOPOLOGIES:
        from mdlite.openmm.files import load_through_openmm  # OpenMM is an extra

        if restraints:
            raise InputError(f"{top} has no position restraints for --restraints to place. Leave it out.")
        return load_through_openmm(Path(conf), Path(top), mdp, index)
    if top and Path(top).suffix.lower() == ".psf" and (error := foreign_error(Path(top))):
        raise error
    suffix = Path(conf).suffix.lower()
    if (format_of(Path(conf)) or suffix == ".mdlite") and not (top and suffix == ".pdb"):
        from mdlite.nano.loading import load_without_topology  # it imports scipy, which GROMACS files do not need

        if top or restraints:
            raise InputError(
                f"{conf}: --top and --restraints go with a .gro, .pdb or .g96 file, and --restraints needs --top."
            )
        return load_without_topology(Path(conf), mdp, index, forcefield)
    notes = []
    if suffix != CHECKPOINT_SUFFIX:
        configuration = read_configuration(Path(conf))
    elif top:
        configuration, note = checkpoint_configuration(Path(conf))
        notes.append(note)
    elif forcefield or restraints:
        raise InputError(
            f"{conf}: a checkpoint has its topology. Leave out --forcefield and --restraints, or add --top."
        )
    else:
        system, settings = load_checkpoint(Path(conf), mdp, index)
        check_periodicity(Path(conf), system.box, mdp, read_mdp(Path(mdp))[1] if mdp else None)
        return system, settings
    settings, options = _settings(configuration, mdp)
    if not mdp and configuration.velocities is not None and not configuration.velocities.any():
        configuration = replace(configuration, velocities=None)  # columns of zeros are mere padding

    if top:
        topology = read_topology(Path(top), options)
        if not mdp:
            notes.append("Bonds to hydrogen are constrained, to allow steps of 2 fs.")
    else:
        topology, note = water_topology(configuration, str(forcefield) if forcefield else None)
        notes.append(note)
    reference = read_configuration(Path(restraints)) if restraints else configuration
    system = assemble(topology, configuration, reference, options)
    if top:
        notes += [*map(warn, topology.notes), *compare_names(system, configuration)]
    check_places(system, configuration)
    for atom, message in overlaps(system):
        raise configuration.error(atom, message)
    notes += check_exclusions(system, settings, configuration)
    if system.terms.keys() & POSITION_RESTRAINTS and not restraints:
        notes.append(f"Position restraints refer to the coordinates in {conf}.")
    settings = replace(settings, notes=(*notes, *settings.notes))
    return attach_groups(system, settings, Path(index) if index else None)


def _settings(configuration: Configuration, mdp: str | Path | None) -> tuple[Settings, TopologyOptions]:
    if not mdp:
        try:
            return default_settings(configuration.box), TopologyOptions(constraints="h-bonds")
        except InputError as error:
            raise configuration.box_error(str(error)) from None
    settings, options = read_mdp(Path(mdp))
    if options.periodic and not configuration.box.any():
        raise configuration.box_error(
            "the box has no volume. Give three positive lengths, for example with gmx editconf, "
            f"or set pbc = no in {mdp} for vacuum."
        )
    return settings, options
