"""The embedded-atom method (Daw and Baskes, Phys. Rev. B 29, 6443, 1984), from tables.

    E = sum over i of F_i(rho_i) + 1/2 sum over i and j != i of phi_ij(r_ij),  rho_i = sum over j != i of rho_ji(r_ij)

In Finnis and Sinclair's form, the density that j gives depends on the type of i too. Files tabulate r phi(r).
"""

import numpy as np


def cubics(values: np.ndarray) -> np.ndarray:
    """(..., n) values at 0, 1, 2, ... -> (..., n - 1, 4): c0 + c1 t + c2 t^2 + c3 t^3 from each to the next.

    They join with the slopes of five-point differences, as in LAMMPS, against which the tables were fitted.
    """
    slopes = np.gradient(values, axis=-1)
    slopes[..., 2:-2] = (values[..., :-4] - values[..., 4:] + 8 * (values[..., 3:-1] - values[..., 1:-3])) / 12
    rise, first, last = np.diff(values), slopes[..., :-1], slopes[..., 1:]
    return np.stack([values[..., :-1], first, 3 * rise - 2 * first - last, first + last - 2 * rise], axis=-1)


def extended(values: np.ndarray) -> np.ndarray:
    """`cubics`, and a straight line that goes on from the last value."""
    line = np.zeros((*values.shape[:-1], 1, 4))
    line[..., 0, 0], line[..., 0, 1] = values[..., -1], values[..., -1] - values[..., -2]
    return np.concatenate([cubics(values), line], axis=-2)


def cut_off(values: np.ndarray, intervals: int) -> np.ndarray:
    """The first `intervals` cubics, level at the last value if the table is shorter, and then two that are zero."""
    level = np.zeros((*values.shape[:-1], intervals, 4))
    level[..., 0] = values[..., -1:]
    kept = np.concatenate([cubics(values), level], axis=-2)[..., :intervals, :]
    return np.concatenate([kept, np.zeros((*values.shape[:-1], 2, 4))], axis=-2)
