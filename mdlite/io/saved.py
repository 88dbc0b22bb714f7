"""Saved systems: a zip file of .npy arrays and one JSON outline, as `numpy.savez` writes it. Nothing is pickled.

Dataclasses are kept field by field under a tag, so neither a new field with a default nor a move to another module
needs a new version.
"""

import inspect
import json
import zipfile
import zlib
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from mdlite.arguments import checked
from mdlite.errors import InputError
from mdlite.io.text import unreadable
from mdlite.io.writing import replacing
from mdlite.jigs import KINDS
from mdlite.lambdas import FreeEnergy
from mdlite.pulling import Measure, Metadynamics, PullCoordinate, PullGroup, Variable
from mdlite.settings import Bath, Settings
from mdlite.system import CalculatorTerm, Changed, Interactions, ManyBody, NonbondedTerm, StateB, System, UserTerm

SUFFIX = ".mdlite"
VERSION = 2
# By the tags that files hold. A tag never changes, even if its class is renamed.
TYPES: dict[str, Any] = {
    **{"System": System, "Interactions": Interactions, "UserTerm": UserTerm, "Settings": Settings, "Bath": Bath},
    "ManyBody": ManyBody,
    "NonbondedTerm": NonbondedTerm,
    "CalculatorTerm": CalculatorTerm,
    **{"FreeEnergy": FreeEnergy, "StateB": StateB, "Changed": Changed},
    **{"PullGroup": PullGroup, "Measure": Measure, "Variable": Variable, "PullCoordinate": PullCoordinate},
    "Metadynamics": Metadynamics,
    **KINDS,
}


class LaterVersion(Exception):
    """A file names a type or a field that this version lacks."""


@checked
def save(path: str | Path, system: System, settings: Settings) -> None:
    """Keep everything at full precision in a .mdlite file, which `mdlite.load` and the commands take."""
    if Path(path).suffix.lower() != SUFFIX:
        raise InputError(f"{path}: the name of a saved system must end in {SUFFIX}.")
    arrays: dict[str, Any] = {}
    outline = {"version": VERSION, "system": packed(system, arrays), "settings": packed(settings, arrays)}
    with replacing(Path(path)) as draft, draft.open("wb") as file:
        np.savez_compressed(file, outline=np.frombuffer(json.dumps(outline).encode(), np.uint8), **arrays)


def read_saved(path: Path) -> tuple[System, Settings]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            outline = json.loads(arrays["outline"].tobytes())
            if outline["version"] <= VERSION:
                return unpacked(outline["system"], arrays), unpacked(outline["settings"], arrays)
    except OSError as error:
        raise unreadable(path, error) from None
    except LaterVersion:
        pass
    except (ValueError, LookupError, TypeError, AttributeError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{path}: this is not a saved system, or it is damaged. Save it again.") from None
    raise InputError(f"{path}: it was saved by a later version of mdlite. Upgrade mdlite.")


def packed(value: Any, arrays: dict[str, Any]) -> Any:
    """`value` as JSON. Its arrays go to `arrays`."""
    if isinstance(value, np.ndarray) and value.dtype != object:
        name = f"array{len(arrays)}"
        arrays[name] = value
        return {"array": name}
    for tag, kind in TYPES.items():
        if type(value) is kind:
            members = {item.name: packed(getattr(value, item.name), arrays) for item in fields(value) if item.init}
            return {"type": tag, "items": members}
    if isinstance(value, dict):
        return {"items": {key: packed(item, arrays) for key, item in value.items()}}
    if isinstance(value, tuple | list | range):
        return [packed(item, arrays) for item in value]
    if value is None or isinstance(value, str | int | float | np.generic):
        return value.item() if isinstance(value, np.generic) else value
    raise InputError(f"a {type(value).__name__} cannot be saved. Leave it out, and add it again after loading.")


def unpacked(value: Any, arrays: Any) -> Any:
    if isinstance(value, list):
        return tuple(unpacked(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    items = {key: unpacked(item, arrays) for key, item in value["items"].items()}
    tag = value.get("type") or value.get("class", "").partition(":")[2]  # version 1 had "module:tag"
    if not tag:
        return items
    if tag not in TYPES or items.keys() - inspect.signature(TYPES[tag]).parameters.keys():
        raise LaterVersion(tag)
    return TYPES[tag](**items)
