"""Where a team of threads has to wait: before a launch that may see what one since the last barrier changes."""

from collections.abc import Sequence
from functools import cache

from mdlite.formula.program import Instruction
from mdlite.plan import Buffer, Launch, Loop, Map, Together

Use = tuple[Buffer, str]  # "own" means that each thread changes a part that only it touches
_CLASHES = {"read": ("own", "write"), "own": ("read", "write"), "write": ("read", "own", "write")}


def barriers_after(launches: Sequence[Launch]) -> list[bool]:
    uses = cache(_uses)

    @cache
    def follow(earlier: frozenset[Use], launch: Launch) -> tuple[bool, frozenset[Use]]:
        clash = any((buffer, other) in earlier for buffer, how in uses(launch) for other in _CLASHES[how])
        return clash, uses(launch) if clash else earlier | uses(launch)

    before, earlier = [], frozenset[Use]()
    for launch in launches:
        clash, earlier = follow(earlier, launch)
        before.append(clash)
    return [*before[1:], False]


def _uses(launch: Launch) -> frozenset[Use]:
    if isinstance(launch, Together):
        return frozenset[Use]().union(*map(_uses, launch.maps))
    if isinstance(launch, Map):
        instructions = launch.program.instructions
        return frozenset(
            (launch.arguments[instructions[operand].detail.number], _use_of(instruction))
            for instruction in instructions
            for operand in instruction.operands
            if instructions[operand].operation == "buffer"
        )
    assert isinstance(launch, Loop)
    buffers = [argument for argument in launch.arguments if isinstance(argument, Buffer)]
    if launch.changes is None:
        return frozenset((buffer, "write") for buffer in buffers)
    changed = {launch.given[name]: how for name, how in launch.changes.items()}
    return frozenset((buffer, changed.get(buffer, "read")) for buffer in buffers)


def _use_of(instruction: Instruction) -> str:
    if instruction.operation in ("accumulate", "add_to_sum"):
        return "own"
    return "write" if instruction.kind == "effect" else "read"
