"""Turn an ordinary Python function of numbers into an Expression.

It is called with stand-ins that note their arithmetic, once for each way through its branches. `math` takes only
real floats, so a copy of the function is run, in which that module and its functions are replaced.
"""

import builtins
import dis
import linecache
import math
import operator
import traceback
from collections.abc import Callable, Sequence
from numbers import Real
from pathlib import Path
from types import CellType, FunctionType, SimpleNamespace
from typing import Any, NoReturn

import numpy as np

from mdlite.errors import InputError
from mdlite.formula.expression import FUNCTIONS, Expression, Node

MOST_BRANCHES = 64
REMEDY = f"Use arithmetic, comparisons, if, abs, min, max, and these of math or numpy: {', '.join(FUNCTIONS)}."


class _Unsupported(BaseException):
    """Not an Exception, so that the function cannot catch it and go on to another result."""


class _Recorder:
    def __init__(self) -> None:
        self.nodes: dict[Node, int] = {}
        self.decisions: dict[int, bool] = {}  # of the conditions on the way being followed
        self.branches = 0

    def add(self, *node: Any) -> int:
        return self.nodes.setdefault(node, len(self.nodes))

    def place(self, number: Any) -> int:
        if isinstance(number, _Symbol):
            return number.place
        if isinstance(number, Real | np.bool_) or (isinstance(number, np.ndarray) and number.ndim == 0):
            return self.add("constant", float(number))
        raise _Unsupported(f"a number is needed here, not {type(number).__name__}. Work with one number at a time.")

    def decide(self, condition: int) -> bool:
        if condition not in self.decisions:
            self.branches += 1
            if self.branches > MOST_BRANCHES:
                raise _Unsupported(
                    f"this makes more than {MOST_BRANCHES} branches. Give each loop a fixed count, and use fewer tests."
                )
        return self.decisions.setdefault(condition, True)

    def explore(self, run: Callable[[], int], settled: dict[int, bool]) -> int:
        """The node of the result, given the `settled` conditions."""
        self.decisions = dict(settled)
        result, way = run(), list(self.decisions.items())
        for depth in reversed(range(len(settled), len(way))):
            condition = way[depth][0]
            result = self.add("if", condition, result, self.explore(run, dict(way[:depth]) | {condition: False}))
        return result


def _apply(operation: str, *numbers: Any) -> "_Symbol":
    recorder = next(number.recorder for number in numbers if isinstance(number, _Symbol))
    return _Symbol(recorder, recorder.add(operation, *map(recorder.place, numbers)))


class _Truth(int):
    """A bool without `~`, which means one thing to Python and another to numpy."""

    def __invert__(self) -> NoReturn:
        raise _Unsupported("~ does not negate a comparison of plain numbers. Use not.")

    def __and__(self, other: int) -> "_Truth":
        return _Truth(int(self) & other)

    def __or__(self, other: int) -> "_Truth":
        return _Truth(int(self) | other)


def _compare(operation: str, a: Any, b: Any) -> _Truth:
    condition = _apply(operation, a, b)
    return _Truth(condition.recorder.decide(condition.place))


def _extreme(name: str) -> Callable[..., Any]:
    """min or max, without a branch where it can be."""

    def function(*numbers: Any, **options: Any) -> Any:
        if len(numbers) == 2 and not options and any(isinstance(number, _Symbol) for number in numbers):
            return _apply(name, *numbers)
        return getattr(builtins, name)(*numbers, **options)

    return function


_min, _max = _extreme("min"), _extreme("max")
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    **{name: lambda a, b, name=name: _apply(name, a, b) for name in ("add", "sub", "mul", "truediv", "pow")},  # type: ignore[misc]
    "floordiv": lambda a, b: _apply("floor", a / b),
    "mod": lambda a, b: a - b * (a // b),
}
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "lt": lambda a, b: _compare("lt", a, b),
    "le": lambda a, b: _compare("le", a, b),
    "gt": lambda a, b: _compare("lt", b, a),
    "ge": lambda a, b: _compare("le", b, a),
    "eq": lambda a, b: _compare("eq", a, b),
    "ne": lambda a, b: _Truth(not _compare("eq", a, b)),
}
_NUMPY: dict[str, Callable[..., Any]] = {
    **{name: lambda *numbers, name=name: _apply(name, *numbers) for name in FUNCTIONS},
    **{
        f"arc{name}": lambda *numbers, name=name: _apply(f"a{name}", *numbers) for name in ("sin", "cos", "tan", "tan2")
    },
    **dict(zip(("add", "subtract", "multiply", "divide", "power", "floor_divide", "remainder"), _BINARY.values())),
    **dict(zip(("less", "less_equal", "greater", "greater_equal", "equal", "not_equal"), _COMPARISONS.values())),
    "absolute": abs,
    "negative": operator.neg,
    "minimum": _min,
    "maximum": _max,
    "square": lambda x: x * x,
    "deg2rad": lambda x: _apply("radians", x),
    "rad2deg": lambda x: _apply("degrees", x),
    "sign": lambda x: 1.0 if x > 0 else -1.0 if x < 0 else 0.0,
    "clip": lambda x, low, high: _min(_max(x, -math.inf if low is None else low), math.inf if high is None else high),
    "where": lambda condition, a, b: a if condition else b,
}


class _Symbol:
    """A number that is known only when the simulation runs."""

    def __init__(self, recorder: _Recorder, place: int) -> None:
        self.recorder, self.place = recorder, place

    def __neg__(self) -> "_Symbol":
        return _apply("neg", self)

    def __pos__(self) -> "_Symbol":
        return self

    def __abs__(self) -> "_Symbol":
        return _apply("fabs", self)

    def __bool__(self) -> bool:
        return not _compare("eq", self, 0)

    def __float__(self, *_: Any) -> NoReturn:
        raise _Unsupported(f"this needs the value of a number that is known only during the run. {REMEDY}")

    __int__ = __index__ = __round__ = __trunc__ = __hash__ = __format__ = __float__

    def __array_ufunc__(self, function: Any, method: str, *numbers: Any, **options: Any) -> Any:
        if function.__name__ not in _NUMPY or method != "__call__" or options:
            raise _Unsupported(f"{function.__name__} is not supported like this. {REMEDY}")
        plain = (each if isinstance(each, _Symbol) else self._plain(each) for each in numbers)
        return _NUMPY[function.__name__](*plain)

    def __array_function__(self, function: Any, _: Any, numbers: Any, options: Any) -> Any:
        return self.__array_ufunc__(function, "__call__", *numbers, **options)

    def _plain(self, number: Any) -> float | None:
        if np.ndim(number):
            raise _Unsupported("an array meets a number that is known only during the run. Loop over its entries.")
        return None if number is None else float(number)


for _name, _function in (_BINARY | _COMPARISONS).items():
    setattr(_Symbol, f"__{_name}__", _function)
for _name, _function in _BINARY.items():
    setattr(_Symbol, f"__r{_name}__", lambda self, other, function=_function: function(other, self))


def _either(name: str) -> Callable[..., Any]:
    def function(*numbers: Any) -> Any:
        symbolic = any(isinstance(number, _Symbol) for number in numbers)
        return _apply(name, *numbers) if symbolic else getattr(math, name)(*numbers)

    return function


def _import(*arguments: Any, **options: Any) -> Any:
    module = builtins.__import__(*arguments, **options)
    return _MATH if module is math else module


_MATH = SimpleNamespace(**vars(math) | {name: _either(name) for name in FUNCTIONS})
_REPLACED = {id(math): _MATH} | {id(getattr(math, name)): getattr(_MATH, name) for name in FUNCTIONS}
_BUILTINS = vars(builtins) | {"__import__": _import, "min": _min, "max": _max}


def _adapted(thing: Any, copies: dict[int, Any]) -> Any:
    """`thing`, or a copy of a function that sees the stand-in for `math`, as do the functions that it names."""
    if id(thing) in copies or not isinstance(thing, FunctionType):
        return copies.get(id(thing), thing)
    names, cells = thing.__globals__ | {"__builtins__": _BUILTINS}, tuple(CellType() for _ in thing.__closure__ or ())
    copy = copies[id(thing)] = FunctionType(thing.__code__, names, thing.__name__, thing.__defaults__, cells)
    copy.__kwdefaults__ = thing.__kwdefaults__
    codes = [thing.__code__]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, type(code))]
        for step in dis.get_instructions(code):
            if step.opname == "LOAD_GLOBAL" and step.argval in thing.__globals__:
                names[step.argval] = _adapted(thing.__globals__[step.argval], copies)
    for cell, original in zip(cells, thing.__closure__ or ()):
        if original != CellType():  # not empty
            cell.cell_contents = _adapted(original.cell_contents, copies)
    return copy


def located(file: str, line: int, message: str) -> InputError:
    text = linecache.getline(file, line).strip()
    return InputError(f"{file}, line {line}: {message}" + (f"\n    {text}" if text else ""))


def capture(function: FunctionType, variables: int, parameters: Sequence[str]) -> Expression:
    """Of `function(*variables, **parameters)`. What it reads from elsewhere is taken as it is now."""
    recorder, code = _Recorder(), function.__code__
    inputs = [_Symbol(recorder, recorder.add("input", number)) for number in range(variables + len(parameters))]

    def run() -> int:
        result = _adapted(function, dict(_REPLACED))(*inputs[:variables], **dict(zip(parameters, inputs[variables:])))
        if result is None or isinstance(result, tuple | list):
            raise _Unsupported(f"it returns {type(result).__name__}. Return one number, the energy, from every branch.")
        return recorder.place(result)

    try:
        result = recorder.explore(run, {})
    except (Exception, _Unsupported) as error:
        places = [(frame.filename, frame.lineno or 0) for frame in traceback.extract_tb(error.__traceback__)]
        own = [(file, line) for file, line in places if file == code.co_filename or not _is_library(file)]
        message = str(error) if isinstance(error, _Unsupported) else f"{type(error).__name__}: {error}. {REMEDY}"
        raise located(*(own or [(code.co_filename, code.co_firstlineno)])[-1], message) from None
    nodes = tuple(recorder.nodes)
    return nodes if result == len(nodes) - 1 else (*nodes, nodes[result])


def _is_library(file: str) -> bool:
    return file == __file__ or "site-packages" in Path(file).parts
