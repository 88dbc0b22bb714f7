"""Where compiled kernels and the results of device checks are kept between runs."""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

_UNUSABLE = OSError, RuntimeError  # the latter: no home folder


def _path(name: str) -> Path:
    if chosen := os.environ.get("MDLITE_CACHE"):
        return Path(chosen, name)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mdlite", name)


def _checksum(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


def recall(name: str) -> bytes | None:
    """None if the entry is missing or damaged."""
    try:
        stored = _path(name).read_bytes()
    except _UNUSABLE:
        return None
    checksum, content = stored[:32], stored[32:]
    return content if checksum == _checksum(name, content) else None


def remember(name: str, content: bytes) -> None:
    """Atomic, so that runs side by side never see half a file. A read-only or full cache only costs time."""
    with contextlib.suppress(*_UNUSABLE):
        path = _path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(_checksum(name, content) + content)
            draft.replace(path)
