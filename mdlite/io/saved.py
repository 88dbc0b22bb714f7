"""Saved systems: a zip file of .npy arrays and one JSON outline, as `numpy.savez` writes it. Nothing is pickled.

Dataclasses are kept field by field, so a new field with a default needs no code here and no new version.
"""

import importlib
import json
import re
import zipfile
import zlib
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mdlite.errors import InputError
from mdlite.settings import Settings
from mdlite.system import System

SUFFIX = ".mdlite"
VERSION = 1


def save(path: str | Path, system: System, settings: Settings) -> None:
    """Keep everything at full precision in a .mdlite file, which `mdlite.load` and the commands take."""
    if Path(path).suffix.lower() != SUFFIX:
        raise InputError(f"{path}: the name of a saved system must end in {SUFFIX}.")
    arrays: dict[str, Any] = {}
    outline = {"version": VERSION, "system": packed(system, arrays), "settings": packed(settings, arrays)}
    with open(path, "wb") as file:
        np.savez_compressed(file, outline=np.frombuffer(json.dumps(outline).encode(), np.uint8), **arrays)


def read_saved(path: Path) -> tuple[System, Settings]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            outline = json.loads(arrays["outline"].tobytes())
            if outline["version"] <= VERSION:
                return unpacked(outline["system"], arrays), unpacked(outline["settings"], arrays)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error}). Check the path.") from None
    except (ImportError, AttributeError):
        pass  # it names a class that this version lacks
    except (ValueError, LookupError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{path}: this is not a saved system, or it is damaged. Save it again.") from None
    raise InputError(f"{path}: it was saved by a later version of mdlite. Upgrade mdlite.")


def packed(value: Any, arrays: dict[str, Any]) -> Any:
    """`value` as JSON. Its arrays go to `arrays`."""
    if isinstance(value, np.ndarray) and value.dtype != object:
        name = f"array{len(arrays)}"
        arrays[name] = value
        return {"array": name}
    if is_dataclass(value) and _is_own(type(value).__module__):
        members = {item.name: packed(getattr(value, item.name), arrays) for item in fields(value) if item.init}
        return {"class": f"{type(value).__module__}:{type(value).__name__}", "items": members}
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
    if "class" not in value:
        return items
    module, name = value["class"].split(":")
    kind: Any = getattr(importlib.import_module(module), name) if _is_own(module) else None
    if not is_dataclass(kind) or not isinstance(kind, type):
        raise ValueError(name)
    if items.keys() - {item.name for item in fields(kind)}:
        raise AttributeError(name)
    return kind(**items)


def _is_own(module: str) -> bool:
    """Only the package's plain descriptions may be made from a file."""
    return bool(re.fullmatch(r"mdlite\.(system|settings|jigs|(physics|nano|jigs)(\.[a-z]\w*)+)", module))
