"""Turn a launch into a kernel: source text in the C dialect, its arguments, and its size."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from textwrap import indent
from typing import Any, NamedTuple

from mdlite.backends.gpu.printer import TYPES, statements
from mdlite.backends.interface import COULOMB_SLOT, LENNARD_JONES_SLOT, Flag
from mdlite.formula import Program
from mdlite.plan import Buffer, Fused, Loop, Map, Together, Use

_PACKAGE = Path(__file__).parents[2]
FOLDER = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"  # or a checkout's

Argument = Buffer | int | float
_USES_SHARED = "#define USES_SHARED"


class Dialect(NamedTuple):
    """What a device's kernels are compiled for."""

    api: str  # the prelude's name
    lanes: int  # 16, 32 or 64
    warps: int  # in a group; 1 without shuffles
    shuffles: bool
    wide_atomics: bool  # 64 bits

    @property
    def group_size(self) -> int:
        return self.lanes * self.warps

    def __str__(self) -> str:
        shuffles = "shuffles" if self.shuffles else "no shuffles"
        return f"{self.lanes} lanes, {shuffles}, {64 if self.wide_atomics else 32}-bit atomics"


@dataclass(frozen=True)
class Kernel:
    """`source` defines `run(here, [shared,] a0, a1, ...)`. A backend appends an entry point that calls it."""

    name: str
    header: str  # the dialect's macros, the prelude and common.h
    body: str
    arguments: tuple[Argument, ...]
    groups: int
    group_size: int

    @property
    def source(self) -> str:
        return self.header + self.body

    @property
    def uses_shared(self) -> bool:
        return _USES_SHARED in self.body

    def call(self, in_group: str, group: str, arguments: list[str]) -> str:
        """The statements of an entry point, from expressions for the thread's place and the arguments."""
        lines = [
            "DECLARE_LOCAL float exchange[EXCHANGE_SIZE];",
            "DECLARE_LOCAL Fixed partial_sums[PARTIAL_SUMS];",
            f"Place here = {{(int){in_group}, (int){group}, exchange, partial_sums}};",
        ]
        if self.uses_shared:
            lines.append("DECLARE_LOCAL Shared shared;")
            arguments = ["&shared", *arguments]
        lines.append(f"run({', '.join(['here', *arguments])});")
        return block(lines)


def c_type(argument: Argument) -> str:
    if not isinstance(argument, Buffer):
        return "float" if isinstance(argument, float) else "int"
    return f"GLOBAL {({'float': 'float', 'int': 'int', 'rows': 'float4'}).get(argument.form, 'Fixed')}*"


@cache
def version() -> str:
    """A hash of every source file that goes into a kernel."""
    folders = FOLDER, *(_PACKAGE / name for name in ("backends", "engine", "fft", "formula", "physics", "plan"))
    files = sorted(file for folder in folders for file in folder.rglob("*") if file.suffix in (".c", ".h", ".py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def loop(name: str, known: dict[str, Any], constants: Mapping[str, int], groups: int, group_size: int) -> Loop:
    """A launch of kernels/NAME.c, whose parameters are filled by name. One whose `#if` is false is left out."""
    declared = re.search(
        rf"DEVICE void {name}\(Place here(?:, LOCAL Shared\* shared)?(.*?)\) {{", source_of(f"{name}.c"), re.S
    )
    assert declared is not None
    kept = re.sub(
        r"#if (\w+)(.*?)#endif", lambda found: found[2] if constants[found[1].lower()] else "", declared[1], flags=re.S
    )
    parameters = [parameter.split() for parameter in kept.split(",")[1:]]
    names = [words[0].removesuffix("_given") if words[0].endswith("_given") else words[-1] for words in parameters]
    changes: dict[str, Use] = {
        name: "add" if "ADD_ONLY" in words else "write"
        for name, words in zip(names, parameters)
        if isinstance(known[name], Buffer) and "const" not in words
    }
    return Loop(name, {name: known[name] for name in names}, dict(constants), groups, group_size, changes)


def threads_of(launch: Map | Together | Loop, dialect: Dialect) -> int:
    """Each map takes a run of whole warps, so that no warp diverges."""
    if isinstance(launch, Together):
        return sum(threads_of(each, dialect) for each in launch.maps)
    if isinstance(launch, Loop):
        return launch.groups * launch.group_size
    return -(-launch.items // dialect.lanes) * dialect.lanes


def kernel_of(launch: Map | Together | Loop | Fused, dialect: Dialect) -> Kernel:
    source, size = _Source(dialect), launch.group_size if isinstance(launch, Loop) else dialect.group_size
    if isinstance(launch, Loop):
        lines, threads = source.loop(launch), threads_of(launch, dialect)
    elif isinstance(launch, Fused):
        lines, threads = _loop_then_maps(source, launch) if launch.taken else _loop_beside_maps(source, launch)
    else:
        maps = launch.maps if isinstance(launch, Together) else (launch,)
        lines, threads = source.maps(maps, "thread_of(here)"), threads_of(launch, dialect)
    name, groups = re.sub(r"\W", "_", launch.name), max(1, -(-threads // size))
    return Kernel(name, header(dialect, size), source.text(lines), tuple(source.arguments), groups, size)


def _loop_beside_maps(source: "_Source", fused: Fused) -> tuple[list[str], int]:
    """The loop has the first groups. Returns the statements, and the number of threads."""
    first = source.name(threads_of(fused.loop, source.dialect))
    lines = [f"if (thread_of(here) < {first}) {block(source.loop(fused.loop))}"]
    lines += source.maps(fused.maps, f"thread_of(here) - {first}")
    return lines, sum(threads_of(each, source.dialect) for each in fused.parts)


def _loop_then_maps(source: "_Source", fused: Fused) -> tuple[list[str], int]:
    """PARTS threads run the loop for an item's atoms. After a barrier, the group's first threads take an item each."""
    most = max(len(atoms.outputs) for atoms in fused.taken)
    lines = [f"int taken[TAKEN] = {{{', '.join(['EMPTY'] * most)}}};"]
    bodies = []
    for atoms in fused.taken:
        body, outputs = statements(atoms, [source.name(argument) for argument in atoms.arguments], ["item"])
        bodies.append([*body, *(f"taken[{number}] = {output};" for number, output in enumerate(outputs))])
    lines.append(block(source.branches(fused.maps, "thread_of(here) / PARTS", bodies)))
    lines += source.loop(replace(fused.loop, constants=fused.loop.constants | {"taken": most}), "taken")
    lines.append("sync_group();")
    thread = "(here.in_group < GROUP_SIZE / PARTS ? here.group * (GROUP_SIZE / PARTS) + here.in_group : -1)"
    lines += source.maps(fused.maps, thread)
    return lines, sum(threads_of(each, source.dialect) for each in fused.maps) * fused.loop.constants["parts"]


class _Source:
    """Gives the statements of a kernel's `run`, and gathers the arguments and definitions that they need."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect, self.arguments, self._definitions = dialect, list[Argument](), list[str]()

    def name(self, argument: Argument) -> str:
        """The parameter that passes an argument. A buffer is passed once, however often it is used."""
        if isinstance(argument, Buffer) and argument in self.arguments:
            return f"a{self.arguments.index(argument)}"
        self.arguments.append(argument)
        return f"a{len(self.arguments) - 1}"

    def loop(self, loop: Loop, *further: str) -> list[str]:
        """The statements that call a hand-tuned loop, of which a kernel has at most one."""
        text, lines = source_of(f"{loop.name}.c"), []
        passed = ["here", "shared"] if _USES_SHARED in text else ["here"]
        self._definitions.append(_macros(loop.constants))
        for name, given in loop.given.items():
            if isinstance(given, Program):
                self._definitions.append(_formula(name, given, fast=bool(loop.constants.get("fast_maths"))))
                lines.append(f"{name}_given given_{name} = {{{', '.join(map(self.name, given.arguments)) or '0'}}};")
            passed.append(f"given_{name}" if isinstance(given, Program) else self.name(given))
        self._definitions.append(text)
        return [*lines, f"{loop.name}({', '.join([*passed, *further])});"]

    def maps(self, maps: Sequence[Map], thread: str) -> list[str]:
        """The expression `thread` counts from the first map's first item. Sums are reduced after all branches."""
        bodies, sums = [], dict[tuple[str, int], None]()
        for each in maps:
            names = [self.name(argument) for argument in each.arguments]
            bodies.append(statements(each.program, names, ["item"])[0])
            for operation, _, operands, slot in each.program.instructions:
                if operation == "add_to_sum":
                    sums[names[each.program.instructions[operands[0]].detail.number], slot] = None
        return [
            *(f"float {buffer}_sum{slot} = 0.0f;" for buffer, slot in sums),
            *self.branches(maps, thread, bodies),
            *(f"add_group_to_sum(here, {buffer}, {slot}, {buffer}_sum{slot});" for buffer, slot in sums),
        ]

    def branches(self, maps: Sequence[Map], thread: str, bodies: Sequence[list[str]]) -> list[str]:
        lines, first = ["int item;"], 0
        for each, body in zip(maps, bodies):
            lines.append(f"item = {thread} - {self.name(first)};")
            lines.append(f"if (item >= 0 && item < {self.name(int(each.items))}) {block(body)}")
            first += threads_of(each, self.dialect)
        return lines

    def text(self, lines: list[str]) -> str:
        declared = ["Place here"]
        if any(_USES_SHARED in definition for definition in self._definitions):
            declared.append("LOCAL Shared* shared")
        declared += [f"{c_type(argument)} a{number}" for number, argument in enumerate(self.arguments)]
        return "\n".join([*self._definitions, f"DEVICE void run({', '.join(declared)}) {block(lines)}\n"])


def _formula(name: str, program: Program, fast: bool) -> str:
    members = [f"{c_type(argument)} a{number};" for number, argument in enumerate(program.arguments)] or ["int none;"]
    inputs = [f"x{number}" for number in range(len(program.inputs))]
    body, outputs = statements(program, [f"given.a{number}" for number in range(len(members))], inputs, fast)
    body += [f"{name}_results results = {{{{{', '.join(outputs)}}}}};", "return results;"]
    declared = "".join(f", {TYPES[kind]} {variable}" for kind, variable in zip(program.inputs, inputs))
    from_array = "".join(f", (inputs)[{number}]" for number in range(len(inputs)))
    return (
        f"typedef struct {block(members)} {name}_given;\n"
        f"typedef struct {{ float value[{len(outputs)}]; }} {name}_results;\n"
        f"DEVICE {name}_results {name}({name}_given given{declared}) {block(body)}\n"
        f"#define {name}_of(given, inputs) {name}(given{from_array})\n"
    )


def header(dialect: Dialect, group_size: int) -> str:
    macros = {
        **{name: value for name, value in dialect._asdict().items() if name != "api"},
        "group_size": group_size,
        "coulomb_slot": COULOMB_SLOT,
        "lennard_jones_slot": LENNARD_JONES_SLOT,
        **Flag.__members__,
    }
    return _macros(macros) + source_of(f"preludes/{dialect.api}.h") + source_of("common.h")


def _macros(values: Mapping[str, int]) -> str:
    return "".join(f"#define {name.upper()} {int(value)}\n" for name, value in values.items())


@cache
def source_of(name: str) -> str:
    """The text of a file in kernels/, with its includes filled in, since the APIs compile from a string."""
    return re.sub(r'#include "(.+)"', lambda found: source_of(found[1]), (FOLDER / name).read_text())


def block(lines: list[str]) -> str:
    return "{\n" + indent("\n".join(lines), "    ") + "\n}"
