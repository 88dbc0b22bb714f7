"""The units of work in a plan. Each one sees all that those before it wrote."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from mdlite.formula import Program, Value, trace
from mdlite.plan.buffers import Buffer

Use = Literal["read", "add", "write"]  # what a launch does to a buffer


@dataclass(frozen=True, eq=False)
class Map:
    """A traced function of an item's number, run for each item: a SIMD lane on the CPU, a thread on a GPU."""

    name: str
    program: Program
    items: int
    # Of an item, relative to the other maps of its launch, or 0 if unknown. The CPU divides the items among its threads
    # by it. That decides the order of additions, so it must be the same whether or not a step is observed.
    cost: int = 0

    @property
    def single(self) -> bool:
        return not self.program.inputs

    @property
    def arguments(self) -> tuple[Any, ...]:
        return self.program.arguments


@dataclass(frozen=True, eq=False)
class Together:
    """Maps of which none needs another's results. They share one launch on a GPU, and one barrier on the CPU."""

    name: str
    maps: tuple[Map, ...]

    @property
    def arguments(self) -> tuple[Any, ...]:
        return tuple(argument for each in self.maps for argument in each.arguments)


@dataclass(frozen=True, eq=False)
class Loop:
    """A hand-tuned loop of one backend. `given` holds buffers, ints, floats and formulas by parameter name.

    On the CPU it may also hold named tuples of buffers and numbers.
    """

    name: str  # "file.function" on the CPU, a file of kernels/ on a GPU
    given: dict[str, Any]
    constants: dict[str, int] = field(default_factory=dict)  # known when the loop is compiled; a flag is a bool
    groups: int = 1  # work-groups on a GPU
    group_size: int = 1
    changes: Mapping[str, Use] | None = None  # by parameter name, for all that it does not just read; if known
    beside: bool = False  # on the CPU: threads that have finished it go on with later launches that do not need it

    @property
    def arguments(self) -> tuple[Any, ...]:
        """`given` in order, with each record replaced by its members, and each formula by its own arguments."""
        members = (member for item in self.given.values() for member in (item if isinstance(item, tuple) else (item,)))
        nested = (member.arguments if isinstance(member, Program) else (member,) for member in members)
        return tuple(argument for arguments in nested for argument in arguments)


@dataclass(frozen=True, eq=False)
class Fused:
    """A loop and some maps in one kernel. A GPU's backend makes these of a plan's launches; no plan holds one.

    Without `taken`, none needs another's results. With it, each item of a map first runs the loop for some atoms.
    """

    name: str
    loop: Loop
    maps: tuple[Map, ...]
    taken: tuple[Program, ...] = ()  # for each map: item -> those atoms

    @property
    def parts(self) -> tuple[Loop | Map, ...]:
        return (self.loop, *self.maps)

    @property
    def arguments(self) -> tuple[Any, ...]:
        return tuple(argument for each in self.parts for argument in each.arguments)


@dataclass(frozen=True, eq=False)
class HostCall:
    """Python code that changes one replica's copy of its `arguments` in place. The batch has to stop for it."""

    name: str
    function: Callable[..., None]
    arguments: tuple[Buffer, ...]


@dataclass(frozen=True, eq=False)
class DeviceCall:
    """Work that a library puts on a GPU's queue. `prepare(executor, replica)` returns the function that does so."""

    name: str
    prepare: Callable[[Any, int], Callable[[], object]]
    arguments: tuple[Buffer, ...]


Launch: TypeAlias = Map | Together | Loop | Fused | HostCall | DeviceCall


def for_each(name: str, items: int, function: Callable[[Value], None]) -> Map:
    return Map(name, trace(function, "int"), items)


def once(name: str, function: Callable[[], None]) -> Map:
    return Map(name, trace(function), 1)


def together(name: str, maps: Sequence[Map]) -> list[Launch]:
    """One launch of all these maps, or none if there are none."""
    return [Together(name, tuple(maps))] if len(maps) > 1 else [*maps]


def buffers_of(launches: Iterable[Launch]) -> list[Buffer]:
    found = (argument for launch in launches for argument in launch.arguments if isinstance(argument, Buffer))
    return list(dict.fromkeys(found))
