"""Find a backend or an FFT provider by name: built in, or from another package's entry point."""

import pkgutil
from typing import Any

from mdlite.errors import InputError


def find(kind: str, name: str, built_in: dict[str, str]) -> Any:
    """Other packages list theirs in the entry-point group `mdlite.<kind>`."""
    if name in built_in:
        return pkgutil.resolve_name(built_in[name])
    from importlib.metadata import entry_points  # slow to import

    offered = entry_points(group=f"mdlite.{kind}")
    if name not in offered.names:
        raise InputError(
            f"--{kind} {name} is unknown; choose from auto, {', '.join([*built_in, *sorted(offered.names)])}"
        )
    return offered[name].load()
