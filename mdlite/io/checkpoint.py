"""Checkpoints: a signature, a version, the SHA-256 of the rest, and then a zip file laid out as a saved system's is.

Nothing is pickled.
"""

import hashlib
import io
import json
import struct
import zipfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from mdlite.errors import InputError
from mdlite.io.saved import LaterVersion, packed, unpacked
from mdlite.io.text import unreadable
from mdlite.settings import Settings
from mdlite.system import System

SUFFIX = ".checkpoint"
VERSION = 2
SIGNATURE = b"mdlite checkpoint\n"
HEADER = struct.Struct(f"<{len(SIGNATURE)}sI32s")


class DamagedCheckpoint(InputError):
    pass


@dataclass(frozen=True)
class Checkpoint:
    system: System  # as the run started, since its plan follows from that
    settings: Settings  # likewise, with the seed that was used
    device: str
    portable: dict[str, Any]  # the engine's saving.py describes both parts
    exact: dict[str, Any]
    # By suffix: the size of each output before this step's frames, and a CRC-32 of its end.
    outputs: dict[str, tuple[int, int]] = field(default_factory=dict)
    ensemble: dict[str, Any] | None = None  # what identifies the ensemble that this replica is in
    unknown_settings: tuple[str, ...] = ()  # those that the version which wrote it read from no file

    @property
    def step(self) -> int:
        return self.portable["step"]

    @property
    def current(self) -> System:
        advanced = self.portable.keys() & {"positions", "velocities", "box", "jigs", "metadynamics"}
        return replace(self.system, **{name: self.portable[name] for name in advanced})

    @property
    def current_settings(self) -> Settings:
        return replace(self.settings, **self.portable["settings"])


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    arrays: dict[str, Any] = {}
    outline = np.frombuffer(json.dumps(packed(vars(checkpoint), arrays)).encode(), np.uint8)
    with path.open("w+b") as file:
        file.seek(HEADER.size)
        np.savez(file, outline=outline, **arrays)
        digest = _digest(VERSION, file)
        file.seek(0)
        file.write(HEADER.pack(SIGNATURE, VERSION, digest))


def read_checkpoint(path: Path) -> Checkpoint:
    damaged = DamagedCheckpoint(f"{path} is damaged, or is not a checkpoint of mdlite's. Use an earlier one.")
    try:
        with path.open("rb") as file:
            signature, version, digest = HEADER.unpack(file.read(HEADER.size).ljust(HEADER.size))
            if signature != SIGNATURE or digest != _digest(version, file):
                raise damaged
            if version <= VERSION:
                with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                    content = unpacked(json.loads(arrays["outline"].tobytes()), arrays)
                    return _from_version_1(**content) if version == 1 else Checkpoint(**content)
    except OSError as error:
        raise unreadable(path, error) from None
    except LaterVersion:
        pass
    except (ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile):
        raise damaged from None
    raise InputError(f"{path}: it was written by a later version of mdlite. Upgrade mdlite.")


def _from_version_1(
    system: System, settings: Settings, device: str, step: int, moved: dict, state: dict, outputs: dict
) -> Checkpoint:
    """Its `state` had all of the device's buffers in one dictionary, with charges and masses as a fourth column."""
    buffers = state["buffers"]
    variables = {name: values for name, values in buffers.items() if values.ndim == 1}
    variables["center_of_mass_velocity"] = variables.pop("drift")
    # It coupled at every step, and the run goes on as it began.
    intervals = {"thermostat_interval": 1, "drift_removal_interval": min(settings.drift_removal_interval, 1)}
    portable = {"step": step, "seed": settings.seed, **moved, "settings": intervals, "variables": variables}
    rows = {name: values[:, :3] for name, values in buffers.items() if values.ndim == 2 and name != "velocities"}
    rows["origin"] = np.zeros((1, 3))
    exact = {"layout": 1, "rows": rows, "list_costs": state["policy_basis"]}
    exact |= {"policy": state["policy"], "must_search": state["must_search"]}
    return Checkpoint(
        system, settings, device, portable, exact, outputs, state.get("ensemble"), ("thermostat_interval",)
    )


def _digest(version: int, file: io.BufferedIOBase) -> bytes:
    """Of all after the header. It covers the version, so that damage there is not taken for a later format."""
    file.seek(HEADER.size)
    return hashlib.file_digest(file, lambda: hashlib.sha256(version.to_bytes(4, "little"))).digest()
