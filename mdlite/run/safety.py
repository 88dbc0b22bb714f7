"""How a run's files are kept safe from mistaken names and from other runs."""

import errno
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from mdlite.errors import InputError
from mdlite.io.writing import writing

log = logging.getLogger("mdlite")


def check_output(path: Path, *inputs: Path | None) -> None:
    """Refuse a path that cannot be written, or that is one of the `inputs`, before any work is done."""
    if not os.path.isdir(path.parent):
        raise InputError(f"cannot write {path}: {path.parent} is not a folder. Create it, or choose another place.")
    if os.path.isdir(path) or not os.access(path.parent, os.W_OK):
        reason = "it is a folder" if os.path.isdir(path) else f"{path.parent} is read-only"
        raise InputError(f"cannot write {path}: {reason}. Choose another name for the output.")
    if os.path.exists(path) and any(given and given.exists() and path.samefile(given) for given in inputs):
        raise InputError(f"{path} is an input, and would be replaced. Choose another name for the output.")


def with_suffix(prefix: str | Path, suffix: str) -> Path:
    """md and csv make md.csv; md and _pullx.xvg make md_pullx.xvg."""
    return Path(f"{prefix}{suffix}" if suffix.startswith("_") else f"{prefix}.{suffix}")


def prefixed(prefix: str | Path, suffixes: Iterable[str]) -> dict[str, Path]:
    """Paths that can be written, by their suffixes."""
    if os.path.basename(prefix) in ("", ".", ".."):
        raise InputError(f"the output prefix '{prefix}' names no file. Use one such as {os.path.join(prefix, 'md')}.")
    paths = {suffix: with_suffix(prefix, suffix) for suffix in suffixes}
    for path in paths.values():
        check_output(path)
    return paths


@contextmanager
def locked(prefix: str | Path) -> Iterator[None]:
    """The operating system holds the lock, and drops it when the process dies. A leftover file means nothing."""
    path = Path(f"{prefix}.lock")
    with writing(path):
        file = path.open("ab")
    with file:
        try:
            _lock(file)
            ours = os.path.samestat(os.fstat(file.fileno()), path.stat())  # unless its last holder has just removed it
        except OSError as error:
            if ours := error.errno in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
                log.warning("This file system has no locks, so make sure that no other run uses the prefix %s.", prefix)
        if not ours:
            raise InputError(f"another run is writing to {prefix}.*. Wait for it, or choose another output prefix.")
        try:
            yield
        finally:
            if sys.platform == "win32":  # an open file cannot be removed there, which also protects the next run's lock
                file.close()
            with suppress(OSError):
                if not path.stat().st_size:  # else it is another program's
                    path.unlink()


def _lock(file: IO[bytes]) -> None:
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
