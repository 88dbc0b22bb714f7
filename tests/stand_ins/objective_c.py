"""A base for stand-in Metal objects that holds them to Apple's API, as listed in metal_api.json."""

import inspect
import json
from functools import wraps
from pathlib import Path

API = json.loads(Path(__file__).with_name("metal_api.json").read_text())


def _is_whole(value):
    return type(value) is int and value >= 0


def _is_struct(size):
    return lambda value: type(value) is tuple and len(value) == size and all(map(_is_whole, value))


_ACCEPTS = {
    "Q": _is_whole,
    "q": _is_whole,
    "Z": lambda value: type(value) is bool,
    "@": lambda value: isinstance(value, Object | str),
    "?": lambda value: isinstance(value, Object) or _is_whole(value),
    "^@": lambda value: value is None,
    "o^@": lambda value: value is None,
    "{MTLSize=QQQ}": _is_struct(3),
    "{_NSRange=QQ}": _is_struct(2),
}


class Object:
    """A subclass has the name of one of Apple's classes, and its public methods must be selectors of that class."""

    def __init__(self, driver, **state):
        self._driver = driver
        vars(self).update({f"_{name}": value for name, value in state.items()})

    def __init_subclass__(cls):
        for name, method in list(vars(cls).items()):
            if not name.startswith("_"):
                setattr(cls, name, _checked(cls.__name__, name.replace("_", ":"), method))


def _checked(owner, selector, method):
    if selector not in API["classes"][owner]:
        raise AttributeError(f"Apple's {owner} has no selector {selector}")
    types = API["classes"][owner][selector].split()
    assert len(inspect.signature(method).parameters) == 1 + len(types), selector

    @wraps(method)
    def send(self, *arguments):
        if len(arguments) != len(types) or not all(_ACCEPTS[kind](each) for kind, each in zip(types, arguments)):
            raise TypeError(f"{selector} takes {types}, not {arguments}")
        assert self._driver.pools, f"{selector} was sent outside an autorelease pool"
        self._driver.counts["calls"] += 1
        return method(self, *arguments)

    return send
