"""Refuse an argument of the wrong type by its name, as the public functions' annotations say."""

import functools
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import is_dataclass
from numbers import Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin

from mdlite.errors import InputError

Checked = TypeVar("Checked", bound=Callable)
_WORDS = {int: "a whole number", float: "a number", str: "text", Path: "a path", NoneType: "None"}


class ArgumentError(InputError, TypeError):
    pass


def checked(target: Checked) -> Checked:
    """A decorator for a function, or for a class's constructor and public methods. Arrays are checked where used."""
    if isinstance(target, type):
        for name, member in list(vars(target).items()):
            if inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
                setattr(target, name, checked(member))
        return target
    signature = inspect.signature(target)

    @functools.wraps(target)
    def call(*arguments: Any, **keywords: Any) -> Any:
        for name, value in signature.bind_partial(*arguments, **keywords).arguments.items():
            parameter = signature.parameters[name]
            if parameter.kind != parameter.VAR_KEYWORD and (wanted := _misfit(value, parameter.annotation)):
                given = repr(value) if isinstance(value, str | int | float | None) else f"a {type(value).__name__}"
                owner = target.__qualname__.removesuffix(".__init__")
                raise ArgumentError(f"{owner}: {name} must be {wanted}, not {given[:80]}.")
        return target(*arguments, **keywords)

    return call  # type: ignore[return-value]


def _misfit(value: Any, annotation: Any) -> str:
    """What `value` should have been, or nothing if it will do."""
    kind, parts = get_origin(annotation) or annotation, get_args(annotation)
    if kind in (Union, UnionType):
        wanted = [_misfit(value, part) for part in parts]
        return " or ".join(wanted) if all(wanted) else ""
    if kind in (int, float):
        value = value.item() if getattr(value, "shape", None) == () else value
        return "" if isinstance(value, Real) and (kind is float or value % 1 == 0) else _WORDS[kind]
    if kind in _WORDS:
        return "" if isinstance(value, os.PathLike if kind is Path else kind) else _WORDS[kind]
    if kind is Callable:
        return "" if callable(value) else "a function"
    if isinstance(kind, type) and is_dataclass(kind):
        return "" if isinstance(value, kind) else f"a {kind.__name__}"
    if isinstance(kind, type) and issubclass(kind, Mapping):
        return "" if isinstance(value, Mapping) else "a dictionary"
    if parts and isinstance(kind, type) and issubclass(kind, Iterable) and kind.__module__ != "numpy":
        if isinstance(value, str) or not isinstance(value, Iterable):
            return "a sequence"
        if isinstance(value, tuple | list) and len(set(parts) - {...}) == 1:  # all items have one type
            for item in value:
                if each := _misfit(item, parts[0]):
                    return f"a sequence, each item {each}"
    return ""
