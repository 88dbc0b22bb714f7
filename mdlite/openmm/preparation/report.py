"""What a preparation tells its user."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from mdlite.errors import warn

Progress = Callable[[str, float], object]  # the stage, and the fraction of all work that is done

log = logging.getLogger("mdlite")


class Report:
    def __init__(self, progress: Progress | None = None) -> None:
        self.lines: list[str] = []
        self.stage: Progress = progress or (lambda stage, fraction: None)

    def say(self, topic: str, text: str) -> None:
        self.lines.append(f"{topic + ':':15}{text}")
        log.info("%s", self.lines[-1])

    def say_each(self, topic: str, items: Iterable[str], preface: str = "") -> None:
        """Nothing, if there are no items."""
        if text := ", ".join(items):
            self.say(topic, preface + text)

    def warn(self, text: str) -> None:
        self.lines.append(f"{'Warning:':15}{warn(text)}")


def address(residue: Any) -> str:
    """Such as A:52B, which `--remove` takes."""
    return f"{residue.chain.id.strip()}:{residue.id}{residue.insertionCode.strip()}"


def label(residue: Any) -> str:
    return f"{residue.name} {address(residue).removeprefix(':')}"


def counted(residues: Iterable[Any]) -> list[str]:
    return [f"{count:,} {name}" for name, count in Counter(residue.name for residue in residues).items()]
