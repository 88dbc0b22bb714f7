"""Print a formula's instructions in the kernels' C dialect."""

import math
from collections.abc import Sequence

import numpy as np

from mdlite.formula.program import Instruction, Program

TYPES = {"float": "float", "int": "int", "bool": "bool", "row": "float4"}

# {0}, {1}, ... are the operands, and {detail} is the instruction's.
_TEMPLATES = {
    "identity": "{0}",
    "add": "{0} + {1}",
    "multiply": "{0} * {1}",
    "negate": "-{0}",
    "divide": "{0} / {1}",
    "quotient": "{0} / {1}",
    "abs": "fabs({0})",
    "nearest": "rint({0})",
    **{name: name + "({0})" for name in ("sqrt", "exp", "log", "sin", "cos", "floor")},
    "atan2": "atan2({0}, {1})",
    "fma": "fma({0}, {1}, {2})",
    "less": "{0} < {1}",
    "less_or_equal": "{0} <= {1}",
    "equal": "{0} == {1}",
    "and": "{0} && {1}",
    "or": "{0} || {1}",
    "xor": "{0} != {1}",
    "select": "{0} ? {1} : {2}",
    "to_float": "(float){0}",
    "to_int": "(int){0}",
    "reinterpret": "bits_float({0})",
    "load": "{0}[{1}]",
    "load_row": "{0}[{1}]",
    "load_own": "{0}[{1} + item]",
    "load_accumulated": "load_accumulated({0}, {1}, {2})",
    "load_sum": "from_fixed({0}[2 * {detail}], {0}[2 * {detail} + 1])",
    "store": "{0}[{1}] = {2}",
    "store_row": "{0}[{1}] = make_float4({2}, {3}, {4}, {5})",
    "raise_flag": "if ({1}) set_flag({0} + {detail})",
    "accumulate": "accumulate({0}, {1}, {2}, {3}, {4}, {5})",
    "clear_accumulated": "clear_accumulated({0}, {1}, {2})",
    "clear_sum": "{0}[2 * {detail}] = {0}[2 * {detail} + 1] = 0",
    "add_to_sum": "{0}_sum{detail} += {1}",  # the kernel reduces this variable across the group
    "counter": "round{detail}",
    "longest": "{0}",
    "proceed_if": "if (!{0}) break",
    "load_variable": "{0}",
    "store_variable": "{0} = {1}",
    "load_local": "{0}[{1}]",
    "store_local": "{0}[{1}] = {2}",
    "load_slot": "{0}[{3} * {2} + {4}]",
    "store_slot": "{0}[{3} * {2} + {4}] = {5}",
    "exchange": "{3} = exchange_int({0} + {1}, {2})",
}
_INTEGER_TEMPLATES = {  # unsigned, because signed overflow is undefined
    "add": "(int)((uint){0} + (uint){1})",
    "multiply": "(int)((uint){0} * (uint){1})",
    "negate": "(int)(0u - (uint){0})",
    "multiply_high": "(int)multiply_high((uint){0}, (uint){1})",
    "shift_left": "(int)((uint){0} << {1})",
    "shift_right": "(int)((uint){0} >> {1})",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "reinterpret": "float_bits({0})",
}
_FAST_TEMPLATES = {"divide": "fast_divide({0}, {1})", "sqrt": "fast_sqrt({0})"}


def statements(
    program: Program, arguments: Sequence[str], inputs: Sequence[str], fast: bool = False
) -> tuple[list[str], list[str]]:
    """The program's statements, and the names of its outputs. `fast` allows approximate roots and quotients."""
    lines: list[str] = []
    section: dict[int, str] = {}  # the statements since the last effect
    names: list[str] = []
    early: set[int] = set()  # loads and integers that depend on no arithmetic with floats
    for number, instruction in enumerate(program.instructions):
        operation, kind, operands, detail = instruction
        if operation in ("input", "parameter", "buffer"):
            names.append(inputs[detail] if operation == "input" else arguments[detail.number])
            continue
        if (kind == "int" or operation.startswith("load")) and all(o in early or o not in section for o in operands):
            early.add(number)
        names.append(f"v{number}")
        section[number] = _statement(instruction, names[-1], [names[operand] for operand in operands], fast)
        if kind == "effect":
            lines += _loads_first(section, early)
            section = {}
    return lines + _loads_first(section, early), [names[output] for output in program.outputs]


def _loads_first(section: dict[int, str], early: set[int]) -> list[str]:
    """Loads go first so that their latencies overlap. No compiler moves one past the branch in a division or a root."""
    return [section[number] for number in sorted(section, key=lambda number: number not in early)]


def _statement(instruction: Instruction, name: str, operands: list[str], fast: bool) -> str:
    operation, kind, _, detail = instruction
    if operation == "begin":
        number, repeats = detail
        return f"for (int round{number} = 0; ; round{number}++) {{" if repeats else "do {"
    if operation == "end":
        return "}" if detail else "} while (false);"
    if operation == "declare_variable":
        return f"{TYPES[kind]} {name};"
    if operation == "declare_local":
        return f"{TYPES[kind]} {name}[{detail[1]}];"
    expression = _expression(instruction, operands, fast)
    return f"{expression};" if kind == "effect" else f"{TYPES[kind]} {name} = {expression};"


def _expression(instruction: Instruction, operands: list[str], fast: bool) -> str:
    operation, kind, _, detail = instruction
    if operation == "constant":
        return _literal(detail, kind)
    if operation == "part":
        return f"{operands[0]}.{'xyzw'[detail]}"
    special = _INTEGER_TEMPLATES if kind == "int" else _FAST_TEMPLATES if fast else {}
    return (special.get(operation) or _TEMPLATES[operation]).format(*operands, detail=detail)


def _literal(number: float, kind: str) -> str:
    if kind == "bool":
        return "true" if number else "false"
    if kind == "int":
        return str(number) if number >= 0 else f"(int){int(number) % 2**32:#x}u"
    rounded = np.float32(number)
    return f"{float(rounded):.8e}f" if math.isfinite(rounded) else f"bits_float((int){rounded.view(np.uint32):#x}u)"
