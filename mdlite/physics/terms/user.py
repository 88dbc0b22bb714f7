"""Terms whose energy the user writes as a Python function. A System holds them as plain data."""

import inspect
import math
import re
from collections.abc import Callable
from dataclasses import replace
from types import FunctionType
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mdlite.arguments import checked
from mdlite.errors import InputError
from mdlite.formula import Number, Vector
from mdlite.formula.capture import capture, located
from mdlite.formula.expression import call
from mdlite.physics.box import Box
from mdlite.physics.terms.measures import bond_angle, dihedral_angle, length
from mdlite.system import Interactions, System, UserTerm

MOST_PAIRS = 10**7
CHECKED_INSTANCES = 16
_OTHER_COLUMNS = (
    *("step", "time", "Potential", "Kinetic En.", "Total Energy", "Conserved En."),
    *("Temperature", "Pressure", "Volume", "Density", "Disper. corr."),
)


class _Shape(NamedTuple):
    atoms: int
    variables: tuple[str, ...]
    measure: Callable[..., list[Number]]  # from the separations along the chain, or a lone atom's position


SHAPES = {
    "bond": _Shape(2, ("r",), lambda bond: [length(bond)]),
    "pair": _Shape(2, ("r",), lambda bond: [length(bond)]),
    "angle": _Shape(3, ("theta",), lambda *bonds: [bond_angle(*bonds)]),
    "dihedral": _Shape(4, ("phi",), lambda *bonds: [dihedral_angle(*bonds)]),
    "external": _Shape(1, ("x", "y", "z"), list),
}


def user_energy(term: UserTerm, *arguments: Any) -> Number:
    """kJ/mol, from the separations or the position, and then the parameters."""
    shape = SHAPES[term.kind]
    vectors = max(1, shape.atoms - 1)
    return call(term.expression, shape.measure(*arguments[:vectors]), arguments[vectors:])


@checked
def with_term(
    system: System,
    kind: Literal["bond", "pair", "angle", "dihedral", "external"],
    energy: Callable[..., float],
    atoms: ArrayLike | None = None,
    /,
    *,
    between: tuple[ArrayLike, ArrayLike] | None = None,
    name: str | None = None,
    **parameters: ArrayLike,
) -> System:
    """A copy of `system` with one more term, whose energy in kJ/mol is `energy(variable, **parameters)`.

    The variable is a distance in nm, an angle in radians, or x, y, z in nm. `atoms` has a row for each instance;
    for "pair", `between` may give two selections instead. A parameter is one number, or one for each instance.
    `name` is that of the energy's column, by default the function's.
    """
    if kind not in SHAPES:
        raise InputError(f"there is no kind of term {kind!r}. Choose from {', '.join(SHAPES)}.")
    if not isinstance(energy, FunctionType):
        raise InputError(f"a term's energy must be written with def or lambda; this is a {type(energy).__name__}.")
    name = name or energy.__name__.replace("<lambda>", "User")
    if name in _OTHER_COLUMNS or not re.fullmatch(r"[\w .()+-]+", name):
        raise InputError(f"{name!r} cannot name an energy column. Give another name, of letters, digits and spaces.")
    if (atoms is None) == (between is None) or (between is not None and (kind != "pair" or len(between) != 2)):
        raise InputError(f'{name}: give either the atoms or, for "pair", between=(one selection, another).')
    if between is None:
        rows = _rows(name, atoms, SHAPES[kind].atoms, len(system))
        table, kept = rows, np.arange(len(rows))
    else:
        table, kept = _all_pairs(name, *(_rows(name, each, 1, len(system))[:, 0] for each in between))
        rows = table.reshape(-1, 2)[kept]
    columns = [_column(name, key, given, table.shape[:-1])[kept] for key, given in parameters.items()]
    listed = Interactions(rows, np.reshape(columns, (len(columns), len(rows))).T)

    variables, code = SHAPES[kind].variables, energy.__code__
    try:
        inspect.signature(energy).bind(*variables, **parameters)
    except TypeError as error:
        called = ", ".join([*variables, *(f"{key}=..." for key in parameters)])
        message = f"it is called with ({called}): {error}. Give with_term each parameter by name."
        raise located(code.co_filename, code.co_firstlineno, message) from None
    term = UserTerm(name, kind, capture(energy, len(variables), list(parameters)), listed)
    _compare(term, energy, list(parameters), system)
    return replace(system, user_terms=(*system.user_terms, term))


def _rows(name: str, atoms: Any, width: int, count: int) -> np.ndarray:
    problem = f"{name}: the atoms must be one or more rows of {width} different indices from 0 to {count - 1}."
    try:
        rows = np.asarray(atoms)
    except ValueError:
        raise InputError(problem) from None
    if rows.dtype == bool and rows.shape == (count,) and width == 1:
        rows = np.flatnonzero(rows)
    if rows.ndim < 2:
        rows = rows.reshape((-1, 1) if width == 1 else (1, -1))
    fits = rows.dtype.kind in "iu" and rows.shape[1:] == (width,) and rows.size > 0
    if not fits or rows.min() < 0 or rows.max() >= count or not np.diff(np.sort(rows)).all():
        raise InputError(problem)
    return rows.astype(np.int32)


def _all_pairs(name: str, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(first, second, 2) atoms, and the flat places of the pairs of two different atoms, each once."""
    if len(first) * len(second) > MOST_PAIRS:
        raise InputError(
            f"{name}: {len(first)} x {len(second)} pairs are more than {MOST_PAIRS:,}. Select fewer atoms."
        )
    table = np.stack(np.meshgrid(first, second, indexing="ij"), axis=-1)
    low, high = np.sort(table.reshape(-1, 2)).astype(np.int64).T
    kept = np.sort(np.unique(low << 32 | high, return_index=True)[1])
    if not (low != high).any():
        raise InputError(f"{name}: the selections hold only one atom. Select two or more.")
    return table, kept[low[kept] != high[kept]]


def _column(name: str, key: str, given: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    try:
        column = np.broadcast_to(np.asarray(given, float), shape).ravel()
        if np.isfinite(column).all():
            return column
    except (ValueError, TypeError):
        pass
    raise InputError(f"{name}: {key} must be one finite number, or {' x '.join(map(str, shape))} of them.")


def _compare(term: UserTerm, energy: FunctionType, keys: list[str], system: System) -> None:
    """The function itself, on plain floats, must agree with what was captured of it."""
    box, code = Box.from_rows(*(Vector(*row) for row in np.asarray(system.box, float))), energy.__code__
    for instance in np.unique(np.linspace(0, len(term.listed) - 1, CHECKED_INSTANCES).astype(int)):
        points, values = (
            np.asarray(system.positions, float)[term.listed.atoms[instance]],
            term.listed.parameters[instance],
        )
        vectors = [box.minimum_image(Vector(*bond)) for bond in np.diff(points, axis=0)] or [Vector(*points[0])]
        variables = np.array(SHAPES[term.kind].measure(*vectors))
        with np.errstate(all="ignore"):
            captured = float(call(term.expression, [*variables], [*values]))
            try:
                wanted = float(energy(*variables.tolist(), **dict(zip(keys, values.tolist()))))
            except (ArithmeticError, ValueError, TypeError):
                wanted = math.nan
        at = ", ".join(f"{key} = {value:.6g}" for key, value in zip(SHAPES[term.kind].variables, variables))
        if not math.isfinite(wanted):
            message = (
                f"the energy has no finite value at {at}, where instance {instance} starts. Add an if for that case."
            )
            raise located(code.co_filename, code.co_firstlineno, message)
        if not math.isclose(captured, wanted, rel_tol=1e-6, abs_tol=1e-6):
            message = (
                f"at {at} the function gives {wanted:.6g}, but would give {captured:.6g} in a run. "
                "Make it depend on its arguments' values alone: not on their types, on chance or on earlier calls."
            )
            raise located(code.co_filename, code.co_firstlineno, message)
