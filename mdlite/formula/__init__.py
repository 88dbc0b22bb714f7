"""Formulas: branch-free Python functions that are traced once and compiled for every backend.

The same function runs on floats and numpy arrays, so the host and the tests can use it in FP64.
"""

from mdlite.formula.derivative import gradient
from mdlite.formula.functions import (
    atan2,
    cos,
    exp,
    floor,
    log,
    maximum,
    minimum,
    nearest,
    polynomial,
    select,
    sin,
    sqrt,
    stop_gradient,
    to_float,
    to_int,
)
from mdlite.formula.program import Program, parameter, trace
from mdlite.formula.value import Number, Value
from mdlite.formula.vector import Vector

__all__ = [
    "Number",
    "Program",
    "Value",
    "Vector",
    "atan2",
    "cos",
    "exp",
    "floor",
    "gradient",
    "log",
    "maximum",
    "minimum",
    "nearest",
    "parameter",
    "polynomial",
    "select",
    "sin",
    "sqrt",
    "stop_gradient",
    "to_float",
    "to_int",
    "trace",
]
