"""The settings of a system that comes without an .mdp file."""

import math
from dataclasses import replace

import numpy as np

from mdlite.errors import InputError, warn
from mdlite.settings import Settings

LIST_MARGIN = 0.08  # nm left between the cut-off and half the box, for the pair list's buffer
SHORTEST_CUTOFF = 0.4  # nm
SOLID_COMPRESSIBILITY = 1e-6  # 1/bar, as of silicon; it serves diamond too, which has a quarter of that


def fitting_cutoff(box: np.ndarray) -> float:
    """The usual one, or less in a small box. Vacuum has none."""
    if not box.any():
        return math.inf
    fitting = math.floor(100 * (box.diagonal().min() / 2 - LIST_MARGIN)) / 100
    if fitting < SHORTEST_CUTOFF:
        raise InputError(
            f"the cell is only {box.diagonal().min():.3f} nm across, too little for a cut-off. "
            f"Repeat it until it spans {2 * (SHORTEST_CUTOFF + LIST_MARGIN):g} nm or more."
        )
    return min(fitting, Settings.coulomb_cutoff)


def without_mesh(settings: Settings) -> Settings:
    """With plain Coulomb interactions, and nothing for what lies beyond the cut-offs."""
    return replace(settings, coulomb="reaction-field", epsilon_rf=1.0, dispersion_correction="no")


def default_settings(box: np.ndarray) -> Settings:
    usual, cutoff = Settings(), fitting_cutoff(box)
    settings = replace(usual, coulomb_cutoff=cutoff, vdw_cutoff=cutoff)
    dynamics = f"steps of {1000 * usual.time_step:g} fs, V-rescale at {usual.baths[0].temperature:g} K"
    if not box.any():
        return replace(without_mesh(settings), notes=(f"No .mdp file and no box: vacuum, no cut-off, {dynamics}.",))
    notes = [f"No .mdp file: PME, dispersion correction, {dynamics}, constant volume."]
    if cutoff < usual.coulomb_cutoff:
        notes.append(warn(f"The cut-offs shrink from {usual.coulomb_cutoff:g} to {cutoff:g} nm to fit the box."))
    return replace(settings, notes=tuple(notes))
