"""Refuse to go on from a checkpoint with other physics, and say what differs."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from mdlite.engine.stepping.steering import OF_MINIMIZATION, OF_THE_OUTPUT, OF_THE_START
from mdlite.errors import InputError
from mdlite.io.checkpoint import Checkpoint
from mdlite.io.defaults import SOLID_COMPRESSIBILITY
from mdlite.settings import Settings
from mdlite.system import System

MOST_SHOWN = 8
# Whatever is not listed must stay the same, so a new field is safe by default.
FREE_SETTINGS = {*OF_THE_OUTPUT, *OF_THE_START, *OF_MINIMIZATION, "dynamics_refusals", "notes", "origins"}
FREE_IN_SYSTEM = {
    *("title", "atom_names", "residue_names", "residue_numbers", "velocities"),
    *("elements", "chain_ids", "insertion_codes"),
}
_WORDS = {
    "positions": "starting positions",
    "box": "starting box",
    "c6": "Lennard-Jones C6",
    "c12": "Lennard-Jones C12",
    "settles": "rigid waters",
}


def refuse_changes(path: Path, checkpoint: Checkpoint, system: System, settings: Settings) -> None:
    """`system` is as a run starts with it, and `settings` as it started or as it was steered to.

    A seed of None stands for the checkpoint's.
    """
    free = FREE_SETTINGS | {*checkpoint.unknown_settings}
    if (
        checkpoint.settings.compressibility == Settings.compressibility
        and SOLID_COMPRESSIBILITY in settings.compressibility
    ):
        free.add("compressibility")  # earlier releases gave a solid the compressibility of water
    since_start, since_then = (
        [*_in_settings(stored, settings, free)] for stored in (checkpoint.settings, checkpoint.current_settings)
    )
    changes = since_start if since_then else []
    changes += islice(_in_system(checkpoint.system, system), MOST_SHOWN)
    if changes:
        raise InputError(
            "\n  ".join([f"{path} is of a run with other physics. These have changed:", *changes])
            + "\nGive the inputs that it started with, or start a new run with it as CONF and another prefix."
        )


def _in_settings(old: Settings, new: Settings, free: set[str]) -> Iterator[str]:
    for name in (item.name for item in fields(Settings)):
        if name in free or (name == "seed" and new.seed is None):
            continue
        origin = new.origins.get(name) or (old.origins.get(name) and f"formerly {old.origins[name]}")
        for change in islice(_differences(name, getattr(old, name), getattr(new, name)), MOST_SHOWN):
            yield f"{change}; {origin}" if origin else change


def _in_system(old: System, new: System) -> Iterator[str]:
    if len(old) != len(new):
        yield f"the number of atoms was {len(old):,}, and is now {len(new):,}"
        return
    shared = [name for name in old.groups if name in new.groups]  # one that comes or goes shows in the settings
    old, new = (replace(each, groups={name: each.groups[name] for name in shared}) for each in (old, new))
    for name in (item.name for item in fields(System) if item.name not in FREE_IN_SYSTEM):
        yield from _differences(_WORDS.get(name, name), getattr(old, name), getattr(new, name))


def _differences(name: str, old: Any, new: Any) -> Iterator[str]:
    if is_dataclass(old) and type(old) is type(new):
        for item in fields(old):
            yield from _differences(f"{name}.{item.name}", getattr(old, item.name), getattr(new, item.name))
    elif isinstance(old, dict):
        yield from (f"{name}: {key} is gone" for key in old if key not in new)
        yield from (f"{name}: {key} is new" for key in new if key not in old)
        for key in filter(new.__contains__, old):
            yield from _differences(f"{name}: {key}", old[key], new[key])
    elif isinstance(old, np.ndarray) and new is not None:
        yield from _in_array(name, old, np.asarray(new))
    elif name.endswith(".expression"):
        if old != new:
            yield f"{name}: the energy function differs"
    elif isinstance(old, tuple) and isinstance(new, tuple | list | np.ndarray):
        if len(old) != len(new):
            yield f"{name}: there were {len(old):,}, and are now {len(new):,}"
        for place, pair in enumerate(zip(old, new) if len(old) == len(new) else ()):
            yield from _differences(f"{name}[{place}]", *pair)
    elif not (np.array_equal(old, new) or (isinstance(old, float) and isinstance(new, float) and _close(old, new))):
        was, now = (type(value).__name__ if is_dataclass(value) else value for value in (old, new))
        yield f"{name} was {was}, and is now {now}"


def _in_array(name: str, old: np.ndarray, new: np.ndarray) -> Iterator[str]:
    if old.shape != new.shape:
        yield f"{name}: the shape was {old.shape}, and is now {new.shape}"
        return
    differing = np.argwhere(~_close(old, new) if old.dtype.kind == "f" else old != new)
    for first in map(tuple, differing[:1].tolist()):
        yield f"{name}: {len(differing):,} differ; {list(first)} was {old[first]}, and is now {new[first]}"


def _close(old: Any, new: Any) -> Any:
    """Another machine may round a builder's sines differently."""
    return np.isclose(old, new, rtol=1e-10, atol=1e-14 * np.abs(old).max(initial=0, where=np.isfinite(old)))
