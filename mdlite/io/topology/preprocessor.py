"""Includes, macros, conditionals, continued lines and comments."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from mdlite import limits
from mdlite.io.text import Line, read_text
from mdlite.io.topology.library import library_folders

WORD = re.compile(r"\w+")
FIELD = re.compile(r"\S+")
COMMAND = re.compile(r'#\s*(\w*)\s*((?:"[^"]*")?[^;]*)')
USUAL_MACRO = 200  # characters
FILE_NAME = re.compile(r'["<]([^">]+)')  # as in grompp, the closing quote may be missing


@dataclass
class _Conditional:
    line: Line
    reached: bool  # whether those around it hold
    holds: bool
    in_else: bool = False


class Preprocessor:
    """`macros` is always as of the line last yielded."""

    def __init__(self, macros: dict[str, str], folders: Iterable[Path]) -> None:
        self.macros = dict(macros)
        self._folders = [*folders, *library_folders()]
        self._includes = 0
        self._seen: set[Path] = set()
        self._repeated = 0  # characters of files that are read again, and that macros add beyond the usual

    def lines(self, path: Path) -> Iterator[Line]:
        """Whole, non-empty lines without comments. As in GROMACS, a backslash continues a comment too."""
        pieces: list[Line] = []
        for line in self._active_lines(path, depth=0):
            pieces.append(line)
            if not line.text.endswith("\\"):
                yield from self._join(pieces)
                pieces = []
        yield from self._join(pieces)

    def _join(self, pieces: list[Line]) -> Iterator[Line]:
        text = " ".join(piece.text.removesuffix("\\") for piece in pieces).partition(";")[0].strip()
        text = text.partition(" #")[0].rstrip()  # grompp passes over such a remark too
        if text:
            yield self._expand(Line(pieces[0].path, pieces[0].number, text))

    def _active_lines(self, path: Path, depth: int) -> Iterator[Line]:
        conditionals: list[_Conditional] = []
        active = True
        whole = read_text(path)
        if path.resolve() in self._seen:
            self._repeat(Line(path, 1, ""), len(whole))
        self._seen.add(path.resolve())
        texts = enumerate(whole.split("\n"), 1)
        for number, text in texts:
            line = Line(path, number, text.strip())
            match = COMMAND.match(line.text)
            if not match:
                if active:
                    yield line
                continue
            command, argument = match[1], match[2].strip()
            pieces = [argument]
            while command == "define" and pieces[-1].endswith("\\"):
                pieces.append(next(texts, (0, ""))[1].partition(";")[0].strip())
            argument = " ".join(piece.removesuffix("\\") for piece in pieces).strip()
            if command in ("ifdef", "ifndef", "if", "elif", "else", "endif"):
                self._branch(line, command, argument, conditionals)
                active = _is_active(conditionals)
            elif active and command == "include":
                yield from self._active_lines(self._find(line, argument, depth), depth + 1)
            elif active:
                self._define(line, command, argument)
        if conditionals:
            raise conditionals[-1].line.error("this conditional is never closed. Add #endif.")

    def _branch(self, line: Line, command: str, argument: str, conditionals: list[_Conditional]) -> None:
        if command in ("if", "elif"):
            raise line.error(f"#{command} is not supported. Use #ifdef, #ifndef and #else.")
        if command in ("ifdef", "ifndef"):
            defined = _macro_name(line, argument) in self.macros
            reached = _is_active(conditionals)
            if reached and len(argument.split()) > 1:
                raise line.error(f"#{command} takes one name. Nest conditionals, and start a comment with ';'.")
            conditionals.append(_Conditional(line, reached, holds=defined == (command == "ifdef")))
        elif not conditionals or (command == "else" and conditionals[-1].in_else):
            raise line.error(f"#{command} has no #ifdef or #ifndef of its own. Add one, or remove this line.")
        elif command == "else":
            conditionals[-1].holds, conditionals[-1].in_else = not conditionals[-1].holds, True
        else:
            conditionals.pop()

    def _define(self, line: Line, command: str, argument: str) -> None:
        if command == "define":
            name = _macro_name(line, argument)
            self.macros[name] = argument.removeprefix(name).strip()
        elif command == "undef":
            self.macros.pop(_macro_name(line, argument), None)
        elif command == "error":
            raise line.error(f"the topology stops itself with #error {argument}")
        else:
            raise line.error(f"#{command} is not a preprocessor command. Start a comment with ';'.")

    def _find(self, line: Line, argument: str, depth: int) -> Path:
        match = FILE_NAME.match(argument)
        if not match:
            raise line.error('#include needs a file name in quotes. Write #include "name.itp".')
        name = match[1].replace("\\", "/")  # as written on Windows
        self._includes += 1
        if depth >= limits.INCLUDE_DEPTH or self._includes > limits.INCLUDES:
            raise line.error(
                f"including {name} exceeds {limits.INCLUDE_DEPTH} levels or {limits.INCLUDES:,} files. "
                "Check for files that include each other."
            )
        for folder in (line.path.parent, *self._folders):
            if os.path.isfile(folder / name):
                return folder / name
        raise line.error(f"cannot find {name}. Put it beside this file, or add its folder to GMXLIB.")

    def _repeat(self, line: Line, characters: int) -> None:
        self._repeated += characters
        if self._repeated > limits.REPEATED_CHARACTERS:
            raise line.error(
                f"long macros and files that are included again add over {limits.REPEATED_CHARACTERS:,} characters. "
                "Check for files that include each other, and macros that refer to each other."
            )

    def _value(self, word: str) -> str:
        """Empty for a word that is to stay."""
        value = self.macros.get(word, "")
        return "" if value == word else value

    def _expand(self, line: Line) -> Line:
        if not any(map(self.macros.get, WORD.findall(line.text) + line.text.split())):
            return line
        text, added = line.text, 0
        for _ in range(limits.MACRO_DEPTH + 1):
            before = added
            for name in FIELD, WORD:  # a macro's name may have punctuation, as atom types do
                added += sum(len(self._value(word)) for word in name.findall(text))
                if added <= limits.MACRO_CHARACTERS:
                    text = name.sub(lambda match: self._value(match[0]) or match[0], text)
            if added > limits.MACRO_CHARACTERS:
                break
            if added == before:
                self._repeat(line, max(added - USUAL_MACRO, 0))
                return line._replace(text=text)
        raise line.error(
            f"macros here exceed {limits.MACRO_DEPTH} levels or {limits.MACRO_CHARACTERS:,} characters. "
            "Check for a #define that refers to itself."
        )


def _is_active(conditionals: list[_Conditional]) -> bool:
    return not conditionals or (conditionals[-1].reached and conditionals[-1].holds)


def _macro_name(line: Line, argument: str) -> str:
    if not argument:
        raise line.error(f"{line.text} lacks a macro's name. Add one.")
    return argument.split()[0]
