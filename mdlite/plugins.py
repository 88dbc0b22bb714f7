"""Find a backend or an FFT provider by name: built in, or from another package's entry point."""

import pkgutil
from typing import Any

from mdlite.errors import InputError


def _offered(kind: str) -> Any:
    from importlib.metadata import entry_points  # slow to import

    return entry_points(group=f"mdlite.{kind}")


def names(kind: str, built_in: dict[str, str]) -> list[str]:
    """Other packages list theirs in the entry-point group `mdlite.<kind>`."""
    return [*built_in, *sorted(_offered(kind).names - built_in.keys())]


def find(kind: str, name: str, built_in: dict[str, str]) -> Any:
    if name in built_in:
        return pkgutil.resolve_name(built_in[name])
    if name not in _offered(kind).names:
        raise InputError(f"--{kind} {name} is unknown; choose from auto, {', '.join(names(kind, built_in))}")
    entry = _offered(kind)[name]
    remedy = f"Mend, update or uninstall the package {entry.dist.name}."
    try:
        found = entry.load()
    except (ImportError, AttributeError) as error:
        raise InputError(f"--{kind} {name} cannot be loaded: {error}. {remedy}") from error
    if not isinstance(found, type):
        raise InputError(f"--{kind} {name} cannot be used: {entry.value} is not a class. {remedy}")
    return found
