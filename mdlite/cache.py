"""Where compiled kernels and the results of device checks are kept between runs."""

import contextlib
import os
import tempfile
from pathlib import Path


def _path(name: str) -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mdlite"
    return Path(os.environ.get("MDLITE_CACHE") or default) / name


def recall(name: str) -> bytes | None:
    try:
        return _path(name).read_bytes()
    except OSError:
        return None


def remember(name: str, content: bytes) -> None:
    """Atomic, so that runs side by side never see half a file. A read-only cache only costs time."""
    path = _path(name)
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(content)
        os.replace(file.name, path)
