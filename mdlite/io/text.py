"""Text files, and lines that know where they came from."""

import difflib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from mdlite import limits
from mdlite.errors import InputError
from mdlite.io.foreign import foreign_error


def unreadable(path: str | Path, error: OSError) -> InputError:
    return InputError(f"{path}: cannot be read ({error.strerror or error}). Check the path.")


def read_text(path: Path) -> str:
    """With bare newlines, and without the marks that editors put at the start and the end of a file."""
    try:
        text = path.read_bytes().decode(errors="surrogateescape")  # other bytes than UTF-8 stay apart
    except OSError as error:
        raise unreadable(path, error) from None
    if text.count("\0", 0, 1000) > 4:
        foreign = None if path.suffix.lower() in (".top", ".itp", ".mdp", ".ndx") else foreign_error(path)
        raise foreign or InputError(
            f"{path}: this is not plain text; it may be UTF-16, compressed or binary. Save it as UTF-8 text."
        )
    # A stray carriage return does not end a comment. Files that were joined have byte-order marks within.
    return text.replace("\r", "" if "\n" in text else "\n").replace("\ufeff", "").replace("\x1a", "")


def is_number(word: str) -> bool:
    try:
        return "_" not in word and abs(float(word)) < limits.MAGNITUDE
    except ValueError:
        return False


def suggest(word: str, known: Iterable[str], otherwise: str) -> str:
    """A remedy: the known word that `word` resembles, if there is one."""
    spellings = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), spellings, n=1, cutoff=0.7)
    return f"Did you mean '{spellings[close[0]]}'?" if close else otherwise


class Line(NamedTuple):
    path: Path
    number: int  # from 1
    text: str

    @property
    def place(self) -> str:
        return f"{self.path}, line {self.number}"

    def error(self, message: str) -> InputError:
        return InputError(f"{self.place}: {message}")

    def fields(self, least: int, layout: str) -> list[str]:
        words = self.text.split()
        if len(words) < least:
            raise self.error(f"'{self.text[:80]}' has too few fields. Write: {layout}.")
        return words

    def real(self, word: str) -> float:
        if not is_number(word):
            remedy = "Write a number there." if word.isascii() else "Type it again, with a plain minus sign and digits."
            remedy = "Use a decimal point, and spaces between values." if "," in word else remedy
            raise self.error(f"'{word[:80]}' is not a finite number. {remedy}")
        return float(word)

    def integer(self, word: str) -> int:
        digits = word[1:] if word.startswith(("+", "-")) else word
        if not (digits.isdecimal() and len(digits) <= 18):
            raise self.error(f"'{word[:80]}' is not a whole number. Write one there, in at most 18 digits.")
        return int(word)

    def atom_count(self, word: str) -> int:
        count = self.integer(word.strip())
        if not 0 < count <= limits.ATOMS:
            raise self.error(f"the number of atoms is {count}. It must be from 1 to {limits.ATOMS:,}.")
        return count


def read_lines(path: Path) -> list[Line]:
    """The lines that hold more than a comment, without it."""
    texts = (text.partition(";")[0].strip() for text in read_text(path).split("\n"))
    return [Line(path, number, text) for number, text in enumerate(texts, 1) if text]
