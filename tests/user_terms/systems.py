from dataclasses import replace

import numpy as np

from mdlite import Settings, nano
from mdlite.nano.forcefields import bare_system


def cluster(box=(0, 0, 0)):
    """Twelve atoms with no interactions."""
    positions = 0.2 * np.indices((3, 2, 2)).reshape(3, -1).T + np.random.default_rng(0).uniform(-0.05, 0.05, (12, 3))
    system = replace(bare_system(nano.Structure(["C"] * 12, positions)), box=np.diag(box).astype(float))
    plain = {"coulomb": "reaction-field", "dispersion_correction": "no", "thermostat": "no"}
    return system, Settings(time_step=0.001, drift_removal_interval=0, **plain)
