"""Find the groups of atoms that the settings name."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mdlite.errors import InputError
from mdlite.io.default_groups import default_groups
from mdlite.io.ndx import read_ndx
from mdlite.io.pull_groups import pull_group_names, with_pull_started
from mdlite.io.text import suggest
from mdlite.settings import Settings
from mdlite.system import System
from mdlite.view import shortened


def attach_groups(system: System, settings: Settings, index: Path | None) -> tuple[System, Settings]:
    """Add them to `System.groups`. Energies need only the pull groups, so a fault in another refuses only dynamics."""
    wanted = {
        "pull": pull_group_names(settings),
        "baths": [bath.group for bath in settings.baths],
        "frozen": [group for group, _ in settings.frozen],
        "drift_removal_groups": [*settings.drift_removal_groups],
        "accelerations": [group for group, _ in settings.accelerations],
        "frame_group": settings.frame_group.split(),
    }
    listed = read_ndx(index, len(system)) if index else {}
    indexed = {name: np.unique(atoms) for name, atoms in listed.items()}
    known = {"System": np.arange(len(system), dtype=np.int32)}
    if settings.energy_groups or any(name.lower() != "system" for names in wanted.values() for name in names):
        known = default_groups(system.residue_names, system.atom_names)
    in_order = [*indexed.items(), *system.groups.items(), *known.items()]
    by_lower_name = {name.lower(): atoms for name, atoms in reversed(in_order)}  # the first counts

    # Only a rerun needs the energy groups, so it is left to name those that are missing.
    groups = {name: by_lower_name[name.lower()] for name in settings.energy_groups if name.lower() in by_lower_name}
    faults = list[InputError]()
    for field, names in wanted.items():
        for name in names:
            if name.lower() in by_lower_name:
                groups[name] = by_lower_name[name.lower()]
            else:
                remedy = suggest(name, dict(in_order), f"The groups are {shortened(', '.join(dict(in_order)))}.")
                faults.append(settings.error(field, f"there is no group '{name}'. {remedy} --index adds others."))
                if field == "pull":
                    raise faults[-1]
                break
    if not faults:
        if len(wanted["frame_group"]) > 1:  # all go into one trajectory
            groups[settings.frame_group] = np.unique(np.concatenate([groups[name] for name in wanted["frame_group"]]))
        for field, least in ("baths", 1), ("drift_removal_groups", 0), ("accelerations", 0):
            members = np.concatenate([np.zeros(0, int), *(groups[name] for name in wanted[field])])
            coverage = np.bincount(members, minlength=len(system))
            for atom in np.flatnonzero((coverage < least) | (coverage > 1))[:1]:
                cause = f"atom {atom + 1} ({system.residue_names[atom]}) is in {coverage[atom]} of these groups"
                remedy = f"Choose groups that hold every atom {'exactly' if least else 'at most'} once."
                faults.append(settings.error(field, f"{cause}. {remedy}"))
    refusals = (*settings.dynamics_refusals, *map(str, faults))
    system, settings = replace(system, groups=system.groups | groups), replace(settings, dynamics_refusals=refusals)
    if settings.pull:
        settings = with_pull_started(system, settings, {name.lower(): atoms for name, atoms in listed.items()})
    return system, settings
