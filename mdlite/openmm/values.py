"""OpenMM's quantities and lists as plain arrays. Its own units are GROMACS's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from openmm import Vec3, unit
from openmm.app.internal.unitcell import reducePeriodicBoxVectors

from mdlite.errors import InputError
from mdlite.system import Interactions


def plain(value: Any) -> Any:
    """Without its unit. A bare number is taken to be in OpenMM's units already."""
    if unit.is_quantity(value):
        return value.value_in_unit_system(unit.md_unit_system)
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def box_vectors(box: np.ndarray) -> Any:
    """OpenMM refuses a box that is skewed past a half, even by rounding."""
    return reducePeriodicBoxVectors([Vec3(*row) for row in box.tolist()] * unit.nanometer)


def table(row: Callable[[int], Any], count: int, width: int) -> np.ndarray:
    """(count, width) from a getter such as `getBondParameters`. A custom force's parameters become columns."""
    rows = [row(index) for index in range(count)]
    # Getters return OpenMM's own units, and converting each number would take ten times as long.
    numbers = [
        getattr(number, "_value", number)
        for items in rows
        for item in items
        for number in (item if isinstance(item, tuple) else (item,))
    ]
    return np.array(numbers, float).reshape(count, width)


def interactions(atoms: np.ndarray, *parameters: Any) -> Interactions:
    return Interactions(atoms.astype(np.int32), np.column_stack(np.broadcast_arrays(*parameters)).astype(float))


def describe(force: Any) -> str:
    """Its class, and the name that it was given if that is another."""
    kind = type(force).__name__
    return kind if force.getName() == kind else f"{kind} '{force.getName()}'"


def refusal(force: Any, reason: str) -> InputError:
    """Without the force it would be another model, so the remedy is always the same."""
    return InputError(f"OpenMM's {describe(force)} cannot be converted: {reason} Run this system in OpenMM.")


def expression(force: Any) -> str:
    """A custom force's energy, without spaces or a last semicolon."""
    return "".join(force.getEnergyFunction().split()).rstrip(";")


def unknown_expression(force: Any) -> InputError:
    return refusal(force, f"its energy, {force.getEnergyFunction()[:200]}, is none that OpenMM's force fields use.")


@contextmanager
def explained(cause: str, remedy: str) -> Iterator[None]:
    """Around OpenMM's readers and builders, which meet bad input with exceptions of any kind, `Exception` included."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{cause} ({str(error).strip()[:600] or type(error).__name__}). {remedy}") from error
