"""Tracing: from a Python function to a flat list of instructions, which the backends compile."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

from mdlite.formula.value import Kind, Number, Value, constant

_effects: ContextVar[list[Value]] = ContextVar("effects")


class Argument(NamedTuple):
    number: int  # in Program.arguments
    form: str | None  # of a buffer: what a kernel must know of it when it is compiled


class Instruction(NamedTuple):
    operation: str
    kind: Kind
    operands: tuple[int, ...]  # earlier instructions
    detail: Any  # an Argument if the operation is "parameter" or "buffer"


@dataclass(frozen=True, eq=False)
class Program:
    """A traced function. Effects come last, so every load sees memory as it was when the function began."""

    instructions: tuple[Instruction, ...]
    inputs: tuple[Kind, ...]
    outputs: tuple[int, ...]
    arguments: tuple[Any, ...]  # the buffers and parameters, which are passed at launch

    @cached_property
    def digest(self) -> str:
        """Equal for programs that differ only in their arguments."""
        return hashlib.sha256(repr((self.instructions, self.inputs, self.outputs)).encode()).hexdigest()


def parameter(number: float) -> Number:
    """A number that is passed at launch, so that another value needs no other kernel. Outside a trace, itself."""
    if _effects.get(None) is None:
        return number
    if isinstance(number, Integral):
        return Value("parameter", "int", detail=constant(number, "int").detail)
    return Value("parameter", "float", detail=float(number))


def record_effect(operation: str, *operands: Value, detail: Any = None) -> None:
    """Add a write to the function that is being traced."""
    _effects.get().append(Value(operation, "effect", operands, detail))


def ancestry(values: Iterable[Value]) -> list[Value]:
    """The values and all they depend on, each after its operands."""
    ordered: dict[Value, None] = {}
    pending = list(values)[::-1]
    while pending:
        missing = [operand for operand in pending[-1].operands if operand not in ordered]
        if missing:
            pending += reversed(missing)
        else:
            ordered[pending.pop()] = None
    return list(ordered)


def values_of(program: Program) -> list[Value]:
    """Each instruction as a Value again, from which another program with the same inputs can be traced."""
    values: list[Value] = []
    for operation, kind, operands, detail in program.instructions:
        given = program.arguments[detail.number] if isinstance(detail, Argument) else detail
        values.append(Value(operation, kind, tuple(values[operand] for operand in operands), given))
    return values


def trace(function: Callable[..., Sequence[Number] | None], *inputs: Any) -> Program:
    """Call `function` with one symbol of each Kind in `inputs`, and note what it returns and writes."""
    effects: list[Value] = []
    token = _effects.set(effects)
    try:
        results = function(*(Value("input", kind, detail=number) for number, kind in enumerate(inputs)))
    finally:
        _effects.reset(token)
    outputs = [constant(result) for result in results or ()]
    values = ancestry([*outputs, *(operand for effect in effects for operand in effect.operands)]) + effects

    instructions: list[Instruction] = []
    arguments: list[Any] = []
    known: dict[Any, int] = {}  # equal instructions are kept once
    numbers: dict[Value, int] = {}
    for value in values:
        instruction = Instruction(value.operation, value.kind, tuple(numbers[o] for o in value.operands), value.detail)
        identity = value if value.kind == "effect" or value.operation == "parameter" else instruction
        if identity not in known:
            known[identity] = len(instructions)
            if value.operation in ("parameter", "buffer"):
                buffer_form = value.detail.form if value.operation == "buffer" else None
                instruction = instruction._replace(detail=Argument(len(arguments), buffer_form))
                arguments.append(value.detail)
            instructions.append(instruction)
        numbers[value] = known[identity]
    return Program(tuple(instructions), inputs, tuple(numbers[output] for output in outputs), tuple(arguments))
