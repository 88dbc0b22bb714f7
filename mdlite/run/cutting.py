"""Cut growing files back to a checkpoint. What is cut keeps a copy, until it is certain that the run wrote it."""

import logging
import os
import shutil
from contextlib import suppress
from pathlib import Path

from mdlite.io.writing import backup_names, replacing, writing

LARGEST_WHOLE_COPY = 2**26  # bytes that stay; of a longer file, only what is cut is copied
BLOCK = 2**20  # bytes

log = logging.getLogger("mdlite")


class Copies:
    """A resumed run writes again what it wrote after its checkpoint, and those copies are then removed."""

    def __init__(self) -> None:
        self._copies: dict[Path, tuple[Path, int]] = {}  # by file: its copy, and the byte at which that starts

    def cut(self, sizes: dict[Path, int]) -> None:
        """No file is cut before all have their copies."""
        longer = {path: size for path, size in sizes.items() if path.exists() and path.stat().st_size > size}
        for path, copy in backup_names(*longer).items():
            start = longer[path] if longer[path] > LARGEST_WHOLE_COPY else 0
            with replacing(copy) as draft, path.open("rb") as source, draft.open("wb") as target:
                source.seek(start)
                shutil.copyfileobj(source, target)
            self._copies[path] = copy, start
            kept = f"what {path} held after byte {start:,}" if start else path
            log.info("Kept %s as %s, until the run has written the same again.", kept, copy)
        for path, size in longer.items():
            with writing(path):
                os.truncate(path, size)

    def remove_rewritten(self) -> None:
        """Remove each copy whose bytes the run has written again. The files must have been synced."""
        for path, (copy, start) in list(self._copies.items()):
            with suppress(OSError), path.open("rb") as file:
                if path.stat().st_size >= start + copy.stat().st_size:
                    del self._copies[path]
                    file.seek(start)
                    with copy.open("rb") as kept:
                        same = all(block == file.read(len(block)) for block in iter(lambda: kept.read(BLOCK), b""))
                    if same:
                        copy.unlink()
