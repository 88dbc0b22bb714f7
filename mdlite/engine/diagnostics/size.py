"""An estimate of what a run needs, so that one that cannot fit is refused before anything is allocated."""

import math

from mdlite import limits
from mdlite.errors import InputError
from mdlite.physics.pme import grid_shape
from mdlite.settings import Settings
from mdlite.system import System

# Bytes on the CPU, on the low side: what is refused could not have run.
PER_ATOM, PER_PAIR, PER_GRID_POINT = 400, 0.45, 8


def check_size(system: System, settings: Settings, density: float) -> None:
    """`density` is in atoms/nm^3, where there are atoms."""
    atoms, cutoff = len(system), settings.coulomb_cutoff
    pairs = atoms * min(atoms, 4 / 3 * math.pi * density * min(cutoff, limits.BOX_LENGTH) ** 3) / 2
    within = f"{pairs:.2g} pairs of atoms lie within the cut-off of {cutoff:g} nm"
    if pairs > limits.PAIRS:
        raise settings.error("coulomb_cutoff", f"{within}, and the limit is {limits.PAIRS:.0g}. Shorten it.")
    shape = grid_shape(system.box, settings) if settings.coulomb == "pme" and system.charges.any() else (0,)
    needs = PER_ATOM * atoms, PER_PAIR * pairs, PER_GRID_POINT * math.prod(shape)
    if sum(needs) <= limits.MEMORY:
        return
    excess = f"A run would need {sum(needs) / 1e9:,.0f} GB of memory, and this machine has {limits.MEMORY / 1e9:.0f}."
    if max(needs) == needs[1]:
        raise settings.error("coulomb_cutoff", f"{within}. {excess} Shorten the cut-off.")
    if max(needs) == needs[2]:
        raise settings.error(
            "pme_grid" if any(settings.pme_grid) else "pme_spacing",
            f"a PME grid of {' x '.join(map(str, shape))} is past the limit of memory. {excess} "
            "Use a coarser grid or a smaller box.",
        )
    raise InputError(f"there are {atoms:,} atoms. {excess} Use a smaller system.")
