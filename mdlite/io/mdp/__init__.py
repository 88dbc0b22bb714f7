"""The .mdp format: `keys` knows GROMACS's keys, `entries` reads them, `translation` makes Settings of them."""

from dataclasses import replace
from pathlib import Path

from mdlite.errors import warn
from mdlite.io.mdp import translation
from mdlite.io.topology import TopologyOptions
from mdlite.settings import Settings


def read_mdp(path: Path) -> tuple[Settings, TopologyOptions]:
    """Its notes are all about keys that do not act as they are written, so each is a warning too."""
    settings, options = translation.read_mdp(path)
    notes = [*settings.notes]
    if settings.draw_velocities and settings.continuation and settings.integrator not in ("steep", "l-bfgs"):
        notes.append(
            f"{settings.origins['draw_velocities']}: with continuation = yes, which grompp refuses. New velocities "
            "replace those of the run that is continued; set one of the two to no."
        )
    return replace(settings, notes=tuple(map(warn, notes))), options
