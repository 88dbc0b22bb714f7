"""How a write that fails, or is killed, loses nothing: backups, and the atomic replace that every writer uses."""

import errno
import filecmp
import itertools
import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mdlite.errors import SimulationError

log = logging.getLogger("mdlite")


class WriteError(SimulationError, OSError):
    """A run counts it among its failures, and other callers catch it as what `open` raises."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name the file, which a failed write does not."""
    try:
        yield
    except WriteError:
        raise
    except OSError as error:
        remedy = " Make room." if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else ""
        failure = WriteError(f"cannot write {path}: {error.strerror or error}.{remedy}")
        failure.errno = error.errno
        raise failure from error


@contextmanager
def replacing(path: Path, keep_as: Path | None = None, *, keep: bool = False) -> Iterator[Path]:
    """Yields a draft to write. It takes the place of `path` once it is whole and on the disk.

    The earlier file moves to `keep_as`, or with `keep` to a backup unless it has the same content.
    """
    with writing(path):
        if path.exists() and not path.is_file():  # a device or a pipe, such as /dev/null
            yield path
            return
        if path.is_symlink() and not (keep or keep_as):
            path = Path(os.path.realpath(path))
        if path.exists() and not (keep or keep_as or os.access(path, os.W_OK)):
            raise PermissionError(errno.EACCES, "it is read-only")
        draft = path.with_name(f"{path.name}.part")
        if draft.is_file():
            back_up(draft)
        try:
            yield draft
            sync(draft)
            if keep_as and path.exists():
                path.replace(keep_as)
            elif keep and path.exists() and not filecmp.cmp(path, draft, shallow=False):
                back_up(path)
            with suppress(OSError):  # there may be no earlier file, or no modes
                shutil.copymode(path, draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    with suppress(OSError):  # not every system can sync a folder
        sync(path.parent, os.O_RDONLY)


def write_lines(path: str | Path, lines: Iterable[str], *, keep: bool = False) -> None:
    """Bytes that were read in another encoding than UTF-8 are written as they were."""
    with (
        replacing(Path(path), keep=keep) as draft,
        draft.open("w", encoding="utf-8", errors="surrogateescape", newline="\n") as file,
    ):
        file.writelines(f"{line}\n" for line in lines)


def sync(path: Path, mode: int = os.O_WRONLY) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def backup_names(*paths: Path) -> dict[Path, Path]:
    """Unused names such as GROMACS gives. They share one number."""
    for number in itertools.count(1):
        names = {path: path.with_name(f"#{path.name}.{number}#") for path in paths}
        if not any(map(os.path.lexists, names.values())):
            break
    return names


def back_up(*paths: Path) -> dict[Path, Path]:
    """Move earlier files out of the way, in order. Returns where each went."""
    backups = {path: backup for path, backup in backup_names(*paths).items() if os.path.exists(path)}
    for path, backup in backups.items():
        with writing(backup):
            log.info("Kept the earlier %s as %s", path, path.rename(backup))
    return backups


@contextmanager
def backed_up(path: Path) -> Iterator[None]:
    """Around a writer that replaces `path`. If that fails, the earlier file gets its name back."""
    backups = back_up(path)
    try:
        yield
    finally:
        if backups and not path.exists():
            log.info("Restored %s", backups[path].rename(path))
