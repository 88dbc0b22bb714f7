"""What each launch does to its buffers, and so which earlier launches it needs.

Two launches may run side by side unless they share a buffer that one writes, or that one reads and the other adds to.
Additions commute: they are atomic and in fixed point on a GPU, and go to a layer for each share on the CPU.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from mdlite.formula.program import Instruction
from mdlite.plan.buffers import Buffer
from mdlite.plan.launches import Fused, Launch, Loop, Map, Together, Use

Needs = list[tuple[int, ...]]  # for each launch, the numbers of earlier ones that must have finished


def uses(launch: Launch) -> dict[Buffer, Use]:
    """How a launch uses each of its buffers. One that is used in more than one way counts as written."""
    found: dict[Buffer, Use] = {}
    for buffer, use in _every_use(launch):
        found[buffer] = use if found.get(buffer, use) == use else "write"
    return found


def clash(one: Use, other: Use) -> bool:
    return one != other or one == "write"


def needs(launches: Sequence[Launch], side_by_side_adds: bool = True) -> Needs:
    """The earlier launches that each one depends on directly, without those that follow from the others."""
    uses_of = cache(uses)
    # A set of launches is an int with a bit for each. A buffer has its latest use, the launches that share that use,
    # and those that shared the one before.
    history: dict[Buffer, tuple[Use, int, int]] = {}
    ancestors: list[int] = []  # of each launch, with itself
    found = []
    for number, launch in enumerate(launches):
        itself, wanted = 1 << number, 0
        for buffer, use in uses_of(launch).items():
            latest, sharing, before = history.get(buffer, ("write", 0, 0))
            if clash(use, latest) or (use == "add" and not side_by_side_adds):
                sharing, before = 0, sharing
            history[buffer] = use, sharing | itself, before
            wanted |= before
        direct, covered = [], 0
        while missing := wanted & ~covered:
            direct.append(missing.bit_length() - 1)
            covered |= ancestors[direct[-1]]
        ancestors.append(covered | itself)
        found.append(tuple(reversed(direct)))
    return found


def levels(needed: Needs) -> list[int]:
    """For each launch, the length of the longest chain before it. Launches of one level need none of each other."""
    found: list[int] = []
    for direct in needed:
        found.append(max((found[earlier] + 1 for earlier in direct), default=0))
    return found


class Placement(NamedTuple):
    queue: int
    awaited: tuple[int, ...]  # launches on other queues


def on_queues(needed: Needs, count: int, pinned: Sequence[int | None]) -> list[Placement]:
    """Deal launches out to `count` queues that each run in order. `pinned` has a launch's queue, if it has no choice.

    A launch follows one that it needs, if that is the last on its queue, so a chain stays on one queue.
    """
    tails, ancestors, found = [-1] * count, list[int](), list[Placement]()
    for number, (direct, queue) in enumerate(zip(needed, pinned, strict=True)):
        covered = 0
        for earlier in direct:
            covered |= ancestors[earlier]
        if queue is None:
            follows = [each for each, tail in enumerate(tails) if tail in direct]
            free = [each for each, tail in enumerate(tails) if tail < 0 or covered >> tail & 1]
            queue = (follows or free or [tails.index(min(tails))])[0]
        found.append(Placement(queue, tuple(earlier for earlier in direct if found[earlier].queue != queue)))
        ancestors.append(covered | 1 << number)
        tails[queue] = number
    return found


def _every_use(launch: Launch) -> list[tuple[Buffer, Use]]:
    if isinstance(launch, Together):
        return [each for part in launch.maps for each in _every_use(part)]
    if isinstance(launch, Fused):
        return [each for part in launch.parts for each in _every_use(part)]
    if isinstance(launch, Map):
        instructions = launch.program.instructions
        return [
            (launch.arguments[instructions[operand].detail.number], _use_of(instruction))
            for instruction in instructions
            for operand in instruction.operands
            if instructions[operand].operation == "buffer"
        ]
    buffers = [argument for argument in launch.arguments if isinstance(argument, Buffer)]
    if not isinstance(launch, Loop) or launch.changes is None:
        return [(buffer, "write") for buffer in buffers]
    changed = [(launch.given[name], use) for name, use in launch.changes.items()]
    return changed + [(buffer, "read") for buffer in buffers if all(buffer is not each for each, _ in changed)]


def _use_of(instruction: Instruction) -> Use:
    if instruction.operation in ("accumulate", "add_to_sum"):
        return "add"
    return "write" if instruction.kind == "effect" else "read"
