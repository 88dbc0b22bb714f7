"""The `key = value` lines of an .mdp file, read as numbers, words and choices."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeVar

from mdlite.errors import InputError
from mdlite.io.mdp import keys
from mdlite.io.text import Line, read_lines, suggest

Value = TypeVar("Value")
BOOLEANS = {"no": False, "yes": True, "false": False, "true": True, "off": False, "on": True}
AXIS_FLAGS = {"Y": True, "N": False, "yes": True, "no": False}
Assignment = tuple[str, str, object]  # a field of Settings, the key that set it, and its value


def plain(word: str) -> str:
    """Case, dashes and underscores matter neither in keys nor in choices."""
    return word.lower().replace("-", "").replace("_", "")


_KNOWN = [*keys.DEFAULTS, *keys.CHANGE_ENERGIES, *keys.CHANGE_DYNAMICS, *keys.INERT]
_KEY_OF = {plain(key): key for key in _KNOWN} | {plain(old): new for old, new in keys.RENAMED.items()}


class Entries:
    """Values by key. A key that is absent or left empty has GROMACS's default."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.given: dict[str, Line] = {}  # each line's text is the value alone
        self._defaults = dict(keys.DEFAULTS)
        self._of_families: list[tuple[str, Line]] = []  # names and values that nothing has asked for yet
        for line in read_lines(path):
            name, equals, value = (part.strip() for part in line.text.partition("="))
            if line.text.startswith(("#", "//", "!", "%")):
                raise line.error(f"'{line.text[:80]}' is no setting. Start a comment with ';'.")
            if not equals:
                raise line.error(f"'{line.text[:80]}' has no '='. Write key = value, or start a comment with ';'.")
            key = _KEY_OF.get(plain(name))
            if not value:
                continue
            if key is not None:
                self._add(key, line._replace(text=value))
            elif keys.INERT_FAMILIES.fullmatch(plain(name)):
                self._of_families.append((name, line._replace(text=value)))
            else:
                raise self.unknown(name, line)

    def _add(self, key: str, line: Line) -> None:
        earlier = self.given.setdefault(key, line)
        if earlier.text.lower().split() != line.text.lower().split():
            raise line.error(f"{key} is already set to {earlier.text} on line {earlier.number}. Keep one of them.")

    def unknown(self, name: str, line: Line) -> InputError:
        remedy = suggest(name, [*_KNOWN, *self._defaults], "Correct its name.")
        return line.error(f"'{name[:80]}' is not an .mdp key. {remedy}")

    def adopt(self, defaults: dict[str, str]) -> None:
        """Make these keys known, which belong to a family whose switch is on."""
        self._defaults |= defaults
        key_of = {plain(key): key for key in defaults}
        for name, line in self._of_families:
            if plain(name) in key_of:
                self._add(key_of[plain(name)], line)
        self._of_families = [(name, line) for name, line in self._of_families if plain(name) not in key_of]

    def left_over(self, family: str) -> list[tuple[str, Line]]:
        return [(name, line) for name, line in self._of_families if plain(name).startswith(family)]

    def origin(self, key: str) -> str:
        return f"{self.given[key].place} ({key})" if key in self.given else f"{self.path} ({key}, left at its default)"

    def error(self, key: str, message: str) -> InputError:
        return InputError(f"{self.origin(key)}: {message}")

    def require_count(self, key: str, count: int, reason: str) -> None:
        if (found := len(self.words(key))) != count:
            raise self.error(key, f"the number of values is {found}. Give {count}: {reason}.")

    def text(self, key: str) -> str:
        return self._line(key).text

    def words(self, key: str) -> list[str]:
        return self.text(key).split()

    def real(self, key: str) -> float:
        return self._line(key).real(self.text(key))

    def reals(self, key: str) -> list[float]:
        return [self._line(key).real(word) for word in self.words(key)]

    def integer(self, key: str) -> int:
        return self._line(key).integer(self.text(key))

    def integers(self, key: str) -> list[int]:
        return [self._line(key).integer(word) for word in self.words(key)]

    def boolean(self, key: str) -> bool:
        return self.choice(key, BOOLEANS)

    def axis_flags(self, key: str) -> list[bool]:
        return [self.choice(key, AXIS_FLAGS, word) for word in self.words(key)]

    def choice(self, key: str, options: Mapping[str, Value], word: str | None = None) -> Value:
        """What `options` holds for the key's value, or for one word of it."""
        word = word or self.text(key)
        for option, value in options.items():
            if plain(option) == plain(word):
                return value
        raise self._line(key).error(f"{key} = {word} is not supported. Use one of {', '.join(options)}.")

    def is_any(self, key: str, options: Iterable[str]) -> bool:
        return plain(self.text(key)) in map(plain, options)

    def _line(self, key: str) -> Line:
        return self.given.get(key) or Line(self.path, 0, self._defaults[key])
