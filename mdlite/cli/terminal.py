"""A terminal or a pipe may close at any time, and a command goes on without it."""

import os
import sys
from contextlib import suppress
from typing import Any, TextIO


class _Stream:
    """Drops the text that meets one of the `harmless` errors."""

    def __init__(self, stream: TextIO, harmless: type[OSError]) -> None:
        self._stream, self._harmless = stream, harmless

    def write(self, text: str) -> int:
        encoding = self._stream.encoding or "utf-8"
        with suppress(self._harmless):
            self._stream.write(str.encode(text, encoding, "backslashreplace").decode(encoding))
            self._stream.flush()
        return len(text)

    def flush(self) -> None:
        """Each write has done so."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def protect_streams() -> None:
    """Messages may always be lost. Results may be only if their reader has left, as `head` does."""
    for name, harmless in ("stdin", None), ("stdout", BrokenPipeError), ("stderr", OSError):
        if getattr(sys, name) is None:  # closed: the next file would get its descriptor, and the libraries' messages
            setattr(sys, name, open(os.devnull, "r+", encoding="utf-8"))  # noqa: SIM115
        if harmless:
            stream = getattr(sys, name)
            setattr(sys, name, _Stream(stream, OSError if stream.isatty() else harmless))
