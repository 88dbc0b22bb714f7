"""OpenMM's nonbonded forces as charges, Lennard-Jones tables, exclusions, 1-4 pairs and settings."""

import math
from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from openmm import NonbondedForce

from mdlite import limits
from mdlite.errors import InputError
from mdlite.fft.butterflies import is_smooth
from mdlite.openmm.values import expression, interactions, plain, refusal, table, unknown_expression
from mdlite.system import Interactions

PME_ORDER = 5  # OpenMM has no other


class LennardJones(NamedTuple):
    """What one force adds. `tables` gives C6 and C12 between any rows of `parameters`."""

    force: Any
    parameters: np.ndarray  # (N, any)
    tables: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    exclusions: np.ndarray


class Nonbonded(NamedTuple):
    fields: dict[str, Any]  # of the System
    pairs: Interactions
    settings: dict[str, Any]


def convert_nonbonded(forces: list[Any], atoms: int, box: np.ndarray) -> Nonbonded:
    """`forces` are at most one NonbondedForce, and any CustomNonbondedForce that holds its Lennard-Jones part."""
    standard = [force for force in forces if isinstance(force, NonbondedForce)]
    if len(standard) > 1:
        raise refusal(standard[1], "a system may have only one NonbondedForce.")
    parts = [_custom_part(force) for force in forces if not isinstance(force, NonbondedForce)]
    charges, pairs = np.zeros(atoms), interactions(np.zeros((0, 2)), [], [], [])
    for force in standard:
        charges, pairs, part = _standard_part(force)
        parts.insert(0, part)
    exclusions = parts[0].exclusions if parts else np.zeros((0, 2), np.int32)
    acting = [part for part in parts if any(each.any() for each in part.tables(np.unique(part.parameters, axis=0)))]
    for part in parts:
        if not np.array_equal(part.exclusions, exclusions):
            raise refusal(part.force, "it excludes other pairs than the other nonbonded forces.")
        if _reach(part.force) != _reach(parts[0].force):
            raise refusal(part.force, "its cut-off or periodicity is not that of the others.")
    for part in acting:
        if _vdw_settings(part.force) != _vdw_settings(acting[0].force):
            raise refusal(part.force, "its switch or dispersion correction is not that of the others.")
    cutoff = _reach(parts[0].force)[0] if parts else math.inf
    if box.any() and math.isinf(cutoff):
        raise InputError("this OpenMM system is periodic, but has no periodic nonbonded force. Give it one.")
    settings = {"coulomb_cutoff": cutoff, "vdw_cutoff": cutoff, "coulomb": "reaction-field", "epsilon_rf": 1.0}
    settings |= {"vdw_modifier": "none", "dispersion_correction": "no"}
    settings |= _vdw_settings(acting[0].force) if acting else {}
    settings |= _coulomb_settings(standard[0], box) if standard else {}
    return Nonbonded({"charges": charges, "exclusions": exclusions, **_types(acting, atoms)}, pairs, settings)


def _standard_part(force: Any) -> tuple[np.ndarray, Interactions, LennardJones]:
    if force.getNonbondedMethod() == NonbondedForce.LJPME:
        raise refusal(force, "OpenMM's LJ-PME (LJPME) has a grid of its own, which mdlite lacks.")
    if force.getNumParticleParameterOffsets() or force.getNumExceptionParameterOffsets():
        raise refusal(force, "parameter offsets are not supported.")
    if not force.getIncludeDirectSpace():
        raise refusal(force, "it leaves out the direct space.")

    def lorentz_berthelot(types: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sigma, epsilon = types.T
        return _coefficients(np.add.outer(sigma, sigma) / 2, np.sqrt(np.outer(epsilon, epsilon)))

    particles = table(force.getParticleParameters, force.getNumParticles(), 3)
    exceptions = table(force.getExceptionParameters, force.getNumExceptions(), 5)
    acting = exceptions[exceptions[:, [2, 4]].any(axis=1)]
    pairs = interactions(acting[:, :2], *_coefficients(acting[:, 3], acting[:, 4]), acting[:, 2])
    return particles[:, 0], pairs, LennardJones(force, particles[:, 1:], lorentz_berthelot, _sorted(exceptions[:, :2]))


def _custom_part(force: Any) -> LennardJones:
    """The tables with which OpenMM's readers apply NBFIX, or the geometric combination rule."""
    if force.getNumInteractionGroups():
        raise refusal(force, "interaction groups are not supported.")
    names = [force.getPerParticleParameterName(index) for index in range(force.getNumPerParticleParameters())]
    functions = {force.getTabulatedFunctionName(index): index for index in range(force.getNumTabulatedFunctions())}

    def looked_up(name: str, types: np.ndarray) -> np.ndarray:
        columns, rows, values = force.getTabulatedFunction(functions[name]).getFunctionParameters()
        index = np.rint(types[:, names.index("type")]).astype(int)
        return np.reshape(values, (rows, columns))[np.ix_(index, index)]

    def product(name: str, types: np.ndarray) -> np.ndarray:
        return np.outer(types[:, names.index(name)], types[:, names.index(name)])

    forms: dict[str, Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]] = {
        "acoef(type1,type2)/r^12-bcoef(type1,type2)/r^6": lambda t: (looked_up("bcoef", t), looked_up("acoef", t)),
        "(a/r6)^2-b/r6;r6=r^6;a=acoef(type1,type2);b=bcoef(type1,type2)": lambda t: (
            looked_up("bcoef", t),
            looked_up("acoef", t) ** 2,
        ),
        "A1*A2/r^12-C1*C2/r^6": lambda t: (product("C", t), product("A", t)),
    }
    if expression(force) not in forms:
        raise unknown_expression(force)
    parameters = table(force.getParticleParameters, force.getNumParticles(), len(names))
    exclusions = _sorted(table(force.getExclusionParticles, force.getNumExclusions(), 2))
    return LennardJones(force, parameters, forms[expression(force)], exclusions)


def _coefficients(sigma: np.ndarray, epsilon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return 4 * epsilon * sigma**6, 4 * epsilon * sigma**12


def _sorted(pairs: np.ndarray) -> np.ndarray:
    return np.unique(np.sort(pairs.astype(np.int32), axis=1), axis=0)


def _types(parts: list[LennardJones], atoms: int) -> dict[str, np.ndarray]:
    """The sum of the parts' tables, with types that behave alike merged."""
    parameters = np.hstack([np.zeros((atoms, 1)), *(part.parameters for part in parts)])
    _, examples, types = np.unique(parameters, axis=0, return_index=True, return_inverse=True)
    if len(examples) > limits.ATOM_TYPES:
        raise InputError(f"{len(examples):,} atom types differ, and the limit is {limits.ATOM_TYPES:,}. Merge some.")
    tables = np.zeros((2, len(examples), len(examples)))
    for part in parts:
        tables += part.tables(part.parameters[examples])
    _, kept, merged = np.unique(np.hstack([*tables]), axis=0, return_index=True, return_inverse=True)
    c6, c12 = (each[np.ix_(kept, kept)] for each in tables)
    return {"atom_types": merged.ravel()[types.ravel()].astype(np.int32), "c6": c6, "c12": c12}


def _reach(force: Any) -> tuple[float, bool]:
    """The cut-off, and whether the force is periodic."""
    has_cutoff = force.getNonbondedMethod() != force.NoCutoff
    return plain(force.getCutoffDistance()) if has_cutoff else math.inf, force.usesPeriodicBoundaryConditions()


def _vdw_settings(force: Any) -> dict[str, Any]:
    settings, (cutoff, periodic) = dict[str, Any](), _reach(force)
    if force.getUseSwitchingFunction() and math.isfinite(cutoff):
        settings |= {"vdw_modifier": "potential-switch", "vdw_switch": plain(force.getSwitchingDistance())}
    standard = isinstance(force, NonbondedForce)
    if periodic and (force.getUseDispersionCorrection() if standard else force.getUseLongRangeCorrection()):
        settings |= {"dispersion_correction": "energy-and-pressure", "dispersion_convention": "openmm"}
    return settings


def _coulomb_settings(force: Any, box: np.ndarray) -> dict[str, Any]:
    method, cutoff = force.getNonbondedMethod(), _reach(force)[0]
    if method == NonbondedForce.NoCutoff:
        return {}
    if method in (NonbondedForce.CutoffNonPeriodic, NonbondedForce.CutoffPeriodic):
        return {"epsilon_rf": force.getReactionFieldDielectric(), "reaction_field_exclusions": False}
    alpha, grid = pme_parameters(force, box)
    mesh = {"ewald_tolerance": math.erfc(alpha * cutoff), "pme_order": PME_ORDER, "pme_grid": grid}
    return {"coulomb": "pme", "coulomb_shift": False, "epsilon_rf": 0.0, **mesh}


def pme_parameters(force: Any, box: np.ndarray) -> tuple[float, tuple[int, ...]]:
    """Alpha in 1/nm, and the grid. Unless they are set, they follow from the tolerance as in OpenMM's user guide."""
    alpha, *grid = plain(force.getPMEParameters())
    if alpha:
        return alpha, tuple(grid)
    tolerance = force.getEwaldErrorTolerance()
    alpha = math.sqrt(-math.log(2 * tolerance)) / plain(force.getCutoffDistance())
    least = [max(math.ceil(2 * alpha * length / (3 * tolerance**0.2)), 6) for length in box.diagonal()]
    return alpha, tuple(next(filter(is_smooth, count(size))) for size in least)
