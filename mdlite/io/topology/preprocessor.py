"""Includes, macros, conditionals, continued lines and comments."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from mdlite.io import limits
from mdlite.io.text import Line, read_text
from mdlite.io.topology.library import library_folders

WORD = re.compile(r"\w+")
COMMAND = re.compile(r"#\s*(\w*)\s*([^;]*)")
FILE_NAME = re.compile(r'["<]([^">]+)[">]')


@dataclass
class _Conditional:
    line: Line
    holds: bool
    in_else: bool = False


class Preprocessor:
    """`macros` is always as of the line last yielded."""

    def __init__(self, macros: dict[str, str], folders: Iterable[Path]) -> None:
        self.macros = dict(macros)
        self._folders = list(folders)
        self._includes = 0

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
        if text:
            yield self._expand(Line(pieces[0].path, pieces[0].number, text))

    def _active_lines(self, path: Path, depth: int) -> Iterator[Line]:
        conditionals: list[_Conditional] = []
        active = True
        for number, text in enumerate(read_text(path).split("\n"), 1):
            line = Line(path, number, text.strip())
            match = COMMAND.match(line.text)
            if not match:
                if active:
                    yield line
                continue
            command, argument = match[1], match[2].strip()
            if command in ("ifdef", "ifndef", "if", "elif", "else", "endif"):
                self._branch(line, command, argument, conditionals)
                active = all(conditional.holds for conditional in conditionals)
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
            conditionals.append(_Conditional(line, holds=defined == (command == "ifdef")))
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
        name = match[1]
        self._includes += 1
        if depth >= limits.INCLUDE_DEPTH or self._includes > limits.INCLUDES:
            raise line.error(
                f"including {name} exceeds {limits.INCLUDE_DEPTH} levels or {limits.INCLUDES:,} files. "
                "Check for files that include each other."
            )
        for folder in (line.path.parent, *self._folders, *library_folders()):
            if os.path.isfile(folder / name):
                return folder / name
        raise line.error(f"cannot find {name}. Put it beside this file, or add its folder to GMXLIB.")

    def _expand(self, line: Line) -> Line:
        if not any(map(self.macros.get, WORD.findall(line.text))):
            return line
        text, added = line.text, 0
        for _ in range(limits.MACRO_DEPTH + 1):
            added += sum(len(self.macros.get(word, "")) for word in WORD.findall(text))
            if added > limits.MACRO_CHARACTERS:
                break
            previous, text = text, WORD.sub(lambda match: self.macros.get(match[0]) or match[0], text)
            if text == previous:
                return line._replace(text=text)
        raise line.error(
            f"macros here exceed {limits.MACRO_DEPTH} levels or {limits.MACRO_CHARACTERS:,} characters. "
            "Check for a #define that refers to itself."
        )


def _macro_name(line: Line, argument: str) -> str:
    if not argument:
        raise line.error(f"{line.text} lacks a macro's name. Add one.")
    return argument.split()[0]
