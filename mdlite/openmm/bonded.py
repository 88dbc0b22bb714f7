"""OpenMM's bonded forces as terms of physics/terms."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from mdlite.openmm.values import expression, interactions, refusal, table, unknown_expression
from mdlite.system import Interactions

Term = tuple[str, Interactions]
Columns = dict[str, Any]

# kind: what its getters call an item, its atoms, the term, and where the term's parameters stand among OpenMM's
STANDARD = {
    "HarmonicBondForce": ("Bond", 2, "harmonic_bond", [0, 1]),
    "HarmonicAngleForce": ("Angle", 3, "harmonic_angle", [0, 1]),
    "PeriodicTorsionForce": ("Torsion", 4, "periodic_dihedral", [1, 2, 0]),
    "RBTorsionForce": ("Torsion", 4, "ryckaert_bellemans", [0, 1, 2, 3, 4, 5]),
}
CUSTOM = {"CustomBondForce": ("Bond", 2), "CustomAngleForce": ("Angle", 3), "CustomTorsionForce": ("Torsion", 4)}

_PI = r"(?:pi|3\.14159\d*)"
_DEFINED_PI = r"(?:;pi=3\.14159\d*)?"
# The energies that OpenMM's readers of CHARMM, AMBER and GROMACS files write: a pattern, the term and its parameters.
EXPRESSIONS: list[tuple[str, str, Callable[[Columns], tuple]]] = [
    (
        r"(?P<scale>[\d.]+)\*epsilon\*\(\(sigma/r\)\^12-\(sigma/r\)\^6\)",
        "pair",
        lambda p: (p["scale"] * p["epsilon"] * p["sigma"] ** 6, p["scale"] * p["epsilon"] * p["sigma"] ** 12, 0),
    ),
    (re.escape("-C/r^6+A/r^12"), "pair", lambda p: (p["C"], p["A"], 0)),
    (re.escape("0.25*k*(r^2-r0^2)^2"), "quartic_bond", lambda p: (p["r0"], p["k"])),
    (re.escape("0.5*k*(cos(theta)-cos(theta0))^2"), "cosine_angle", lambda p: (p["theta0"], p["k"])),
    (re.escape("k*(theta-theta0)^2"), "harmonic_improper", lambda p: (p["theta0"], 2 * p["k"])),
    (
        rf"k\*min\(dtheta,2\*{_PI}-dtheta\)\^2;dtheta=abs\(theta-theta0\){_DEFINED_PI}",
        "harmonic_improper",
        lambda p: (p["theta0"], 2 * p["k"]),
    ),
    (
        re.escape("0.5*k*(thetap-theta0)^2;thetap=step(-(theta-theta0+pi))*2*pi+theta+step(theta-theta0-pi)*(-2*pi)")
        + _DEFINED_PI,
        "harmonic_improper",
        lambda p: (p["theta0"], p["k"]),
    ),
]


def standard_term(force: Any) -> Term:
    item, atoms, name, order = STANDARD[type(force).__name__]
    rows = _rows(force, item, atoms + len(order))
    return name, interactions(rows[:, :atoms], *rows[:, atoms:].T[order])


def custom_term(force: Any) -> Term:
    item, atoms = CUSTOM[type(force).__name__]
    name_of, count = getattr(force, f"getPer{item}ParameterName"), getattr(force, f"getNumPer{item}Parameters")()
    rows = _rows(force, item, atoms + count)
    columns: Columns = {name_of(index): rows[:, atoms + index] for index in range(count)}
    for index in range(force.getNumGlobalParameters()):
        columns[force.getGlobalParameterName(index)] = np.full(len(rows), force.getGlobalParameterDefaultValue(index))
    for pattern, name, parameters in EXPRESSIONS:
        if match := re.fullmatch(pattern, expression(force)):
            factors = {key: float(text) for key, text in match.groupdict().items()}
            return name, interactions(rows[:, :atoms], *parameters(columns | factors))
    raise unknown_expression(force)


def cmap_term(force: Any, grids: list[np.ndarray]) -> Term:
    """The maps that are in use join `grids`."""
    rows = _rows(force, "Torsion", 9).astype(int)
    if (rows[:, 2:5] != rows[:, 5:8]).any():
        raise refusal(force, "the two dihedrals of a map must follow each other along a chain of five atoms.")
    used, index = np.unique(rows[:, 0], return_inverse=True)
    first = len(grids)
    for number in used.tolist():
        size, energies = force.getMapParameters(number)
        if size % 2 or (grids and size != len(grids[0])):
            raise refusal(force, "all maps must have the same, even number of points along an axis.")
        # OpenMM's maps start at 0 degrees, and phi varies fastest.
        grids.append(np.roll(np.reshape(energies._value, (size, size)).T, size // 2, axis=(0, 1)))
    return "cmap", interactions(rows[:, [1, 2, 3, 4, 8]], first + index)


def joined(terms: list[Term]) -> dict[str, Interactions]:
    """By name, without the empty ones. The parts of a 1-4 pair, which CHARMM keeps in two forces, become one."""
    result = {}
    for name in dict.fromkeys(name for name, listed in terms if len(listed)):
        parts = [listed for other, listed in terms if other == name]
        atoms = np.concatenate([listed.atoms for listed in parts])
        parameters = np.concatenate([listed.parameters for listed in parts])
        if name == "pair":
            atoms, index = np.unique(np.sort(atoms, axis=1), axis=0, return_inverse=True)
            parameters = np.column_stack([np.bincount(index.ravel(), column) for column in parameters.T])
        result[name] = Interactions(atoms, parameters)
    return result


def _rows(force: Any, item: str, width: int) -> np.ndarray:
    return table(getattr(force, f"get{item}Parameters"), getattr(force, f"getNum{item}s")(), width)
