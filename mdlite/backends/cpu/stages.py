"""Cut a formula into stages, each of which a Map runs over many vectors before it starts the next.

A dihedral is one chain of some 250 cycles, too long for a processor to overlap with the next vector's. It does overlap
the rounds of a short loop.
"""

from mdlite.formula import Program

STAGE = 60  # cycles along the longest chain of a stage
REPEATED = ("input", "load_own", "identity", "negate")  # cheaper to make in each stage than to hand on
_CYCLES = {
    **dict.fromkeys((*REPEATED, "part"), 0),
    **dict.fromkeys(("sqrt", "divide", "load", "load_row", "load_accumulated"), 12),
    **dict.fromkeys(("exp", "log", "sin", "cos", "atan2"), 60),
}


def stages(program: Program, varying: set[int]) -> list[list[int]]:
    """The varying instructions but the repeated ones, and then the effects, all of which are in the last stage."""
    ready: dict[int, tuple[int, int]] = {}  # the stage, and the cycle within it
    for number in sorted(varying):
        instruction = program.instructions[number]
        stage, start = max((ready.get(operand, (0, 0)) for operand in instruction.operands), default=(0, 0))
        cycles = _CYCLES.get(instruction.operation, 4)
        ready[number] = (stage + 1, cycles) if cycles and start and start + cycles > STAGE else (stage, start + cycles)

    last = max((stage for stage, _ in ready.values()), default=0)
    cut: list[list[int]] = [[] for _ in range(last + 1)]
    for number, instruction in enumerate(program.instructions):
        if instruction.kind == "effect":
            cut[last].append(number)
        elif number in varying and instruction.operation not in REPEATED:
            cut[ready[number][0]].append(number)
    return [stage for stage in cut if stage]


def handed_on(program: Program, cut: list[list[int]]) -> set[int]:
    """The instructions whose results a later stage needs."""
    earlier, needed = set[int](), set[int]()
    for stage in cut:
        operands = [operand for number in stage for operand in program.instructions[number].operands]
        for operand in operands:
            if program.instructions[operand].operation in REPEATED:
                operands += program.instructions[operand].operands
        needed |= earlier.intersection(operands)
        earlier.update(stage)
    return needed
