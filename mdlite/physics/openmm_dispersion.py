"""The dispersion correction as OpenMM takes it. It differs from GROMACS's by about one part in a thousand."""

import math

import numpy as np

from mdlite.physics.coulomb import Separation
from mdlite.physics.lennard_jones import DispersionCorrection, LennardJones
from mdlite.settings import Settings
from mdlite.system import System


def openmm_dispersion_correction(system: System, settings: Settings) -> DispersionCorrection:
    """With the repulsion too, and averaged over all N (N + 1) / 2 pairs: the excluded, and each atom with itself.

    OpenMM has no shifted forms, so for a shift this corrects only for what lies beyond the cut-off.
    """
    atoms, counts = len(system), np.bincount(system.atom_types, minlength=len(system.c6))
    c6, c12 = ((counts @ c @ counts + counts @ c.diagonal()) / (atoms * (atoms + 1)) for c in (system.c6, system.c12))
    cutoff = settings.vdw_cutoff
    missing = c12 / (9 * cutoff**9) - c6 / (3 * cutoff**3)  # the integral of r^2 V
    missing_virial = 12 * c12 / (9 * cutoff**9) - 6 * c6 / (3 * cutoff**3)  # of r^3 F
    if settings.vdw_modifier == "potential-switch":
        nodes, weights = np.polynomial.legendre.leggauss(24)
        half = (cutoff - settings.vdw_switch) / 2
        r = cutoff + half * (nodes - 1)
        energy = LennardJones(settings)(Separation.of(r * r), 6 * c6, 12 * c12)[1]
        missing += half * weights @ (r**2 * (c12 / r**12 - c6 / r**6 - energy))
        missing_virial = 3 * missing  # by parts, since the switched potential has no step
    pressure = 2 / 3 * math.pi * atoms**2 * missing_virial
    with_pressure = settings.dispersion_correction == "energy-and-pressure"
    return DispersionCorrection(0.0, 2 * math.pi * atoms**2 * missing, pressure if with_pressure else 0.0)
