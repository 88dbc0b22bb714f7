"""What keeps clashes finite during minimisation. Pairs that are not clashing keep their exact energy.

Each function returns its result and that result's derivative. Together they hold a pair's force below 10^7 kJ/mol/nm.
"""

from mdlite.formula import Number, log, maximum, select

CORE = 0.1  # nm; wide enough that a hydrogen without Lennard-Jones is not trapped by an opposite charge
CEILING = 1e4  # kJ/mol


def widened(squared: Number) -> tuple[Number, Number]:
    """A squared distance that stays away from 0 and still rises with the true one."""
    inside = squared < CORE**2
    return select(inside, (squared + CORE**2) / 2, squared), select(inside, 0.5, 1.0)


def flattened(energy: Number) -> tuple[Number, Number]:
    """An energy that grows only logarithmically above the ceiling."""
    excess = maximum(1.0, energy / CEILING)
    return select(energy > CEILING, CEILING * (1 + log(excess)), energy), 1 / excess
