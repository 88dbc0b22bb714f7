"""What `mdlite.load` does with a structure or a saved system."""

from dataclasses import replace
from pathlib import Path

from mdlite.engine.diagnostics.overlaps import overlaps
from mdlite.errors import InputError, warn
from mdlite.io.finished import check_coupling, dynamics_refusals, kept_constraints
from mdlite.io.groups import attach_groups
from mdlite.io.matching import check_periodicity
from mdlite.io.mdp import read_mdp
from mdlite.io.saved import SUFFIX, read_saved
from mdlite.nano.files import read
from mdlite.nano.forcefields import DEFAULTS_NOTE, FORCEFIELDS, parameterize
from mdlite.settings import Settings
from mdlite.system import System


def load_without_topology(
    conf: Path, mdp: str | Path | None, index: str | Path | None, forcefield: str | Path | None
) -> tuple[System, Settings]:
    """An .mdp file replaces all the settings that would otherwise be chosen, or that were saved."""
    given, options = read_mdp(Path(mdp)) if mdp else (None, None)
    check_coupling(conf, options)
    if conf.suffix.lower() == SUFFIX:
        if forcefield:
            raise InputError(f"{conf}: a saved system has its force field. Leave out --forcefield.")
        system, settings = read_saved(conf)
        check_periodicity(conf, system.box, mdp, options)
    else:
        structure = read(conf)
        check_periodicity(conf, structure.cell, mdp, options)
        if not forcefield:
            names = " or ".join(FORCEFIELDS)
            raise InputError(
                f"{conf}: a structure needs a force field. Give --forcefield {names}, or a potential's file."
            )
        try:
            system, settings = parameterize(structure, forcefield, cutoff=given.coulomb_cutoff if given else None)
        except InputError as error:
            raise InputError(f"{conf}: {error}") from None
        for _, message in overlaps(system):
            raise InputError(f"{conf}: {message}")
    if not (given and options):
        return system, settings
    refusals = given.dynamics_refusals + dynamics_refusals(conf, system, mdp, options)
    notes = [note for note in settings.notes if not note.startswith(DEFAULTS_NOTE)]
    notes += [warn(f"{mdp}: -D{macro} has no effect on {conf}, which is no .top file.") for macro in options.macros]
    notes += kept_constraints(conf, system, mdp, options)
    settings = replace(given, notes=(*notes, *given.notes), dynamics_refusals=refusals, built_box=settings.built_box)
    return attach_groups(system, settings, Path(index) if index else None)
