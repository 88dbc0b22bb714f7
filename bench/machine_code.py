"""A CUDA kernel's machine code, and the cycles that one warp needs for it. NVRTC and nvdisasm need no GPU."""

import re
import subprocess
import tempfile
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from cuda.bindings import nvrtc

OPTIONS = "--fmad=false", "-ftz=true", "--std=c++17", "-arch=sm_90"  # as CuPy compiles for an H100

# Assumed cycles until a result arrives, for the instructions whose delay the compiler does not encode.
LATENCIES = {"LDG": 270, "ATOMG": 350, "LDS": 29, "SHFL": 25, "LDC": 30, "S2R": 30, "S2UR": 30}
LATENCIES |= dict.fromkeys(("MUFU", "F2I", "I2F", "FRND", "FCHK", "POPC"), 18)
OTHER_LATENCY = 20
OPERAND_LATENCY = 10  # until such an instruction has read its registers
TAKEN_BRANCH = 10
SCOREBOARDS = 6


class Instruction(NamedTuple):
    operation: str
    is_conditional: bool
    target: int | None  # of a branch
    stall: int  # cycles before the warp's next instruction
    result_board: int  # the scoreboard that is busy until its result arrives, or 7
    operand_board: int  # likewise, until it has read its operands
    awaited_boards: int  # a bit for each


class Walk(NamedTuple):
    instructions: int
    cycles: int


Code = tuple[Instruction, ...]


@cache
def compiled(source: str) -> Code:
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(OPTIONS), [option.encode() for option in OPTIONS])
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
        nvrtc.nvrtcGetProgramLog(program, log)
        raise RuntimeError(log.decode())
    binary = b" " * nvrtc.nvrtcGetCUBINSize(program)[1]
    nvrtc.nvrtcGetCUBIN(program, binary)
    nvrtc.nvrtcDestroyProgram(program)
    (tool,) = (file.locate() for file in metadata.files("nvidia-cuda-nvdisasm") or () if file.name == "nvdisasm")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.cubin").write_bytes(binary)
        return parse(subprocess.check_output([tool, "-c", "-hex", "kernel.cubin"], cwd=folder, text=True))


def parse(listing: str) -> Code:
    """An instruction takes two lines. Its second 64-bit word has the compiler's scheduling, from bit 41 on."""
    label = r"^(?P<label>[.$]\S+):"
    instruction = r"^\s+/\*\w+\*/\s+(?P<condition>@\S+\s+)?(?P<operation>\w+)(?P<rest>.*);.*\n\s+/\* (?P<word>\w+)"
    places, found = {}, []
    for match in re.finditer(f"{label}|{instruction}", listing, re.M):
        if match["label"]:
            places[match["label"]] = len(found)
        else:
            found.append(match)
    code = []
    for match in found:
        bits, goal = int(match["word"], 16) >> 41, re.search(r"`\((\S+)\)", match["rest"])
        target = places.get(goal[1]) if goal and match["operation"] == "BRA" else None
        is_conditional = bool(match["condition"]) or (target is not None and "," in match["rest"])
        boards = bits >> 5 & 7, bits >> 8 & 7, bits >> 11 & 63
        code.append(Instruction(match["operation"], is_conditional, target, bits & 15, *boards))
    return tuple(code)


def longest_path(code: Code, start: int, end: int, avoided: range = range(0)) -> list[int]:
    """The most instructions that lead from `start` to `end` or an exit, with each loop's body taken once.

    It avoids calls, which are the rare cases of a division or a root.
    """
    lengths, following = {end: 0.0}, {}
    for place in reversed(range(start, end)):
        each, choices = code[place], [place + 1]
        leaves = end if each.operation == "EXIT" else each.target
        if leaves is not None and leaves > place:
            choices = [place + 1, min(leaves, end)] if each.is_conditional else [min(leaves, end)]
        following[place] = max(choices, key=lengths.__getitem__)
        lengths[place] = lengths[following[place]] + (-1e6 if each.operation == "CALL" or place in avoided else 1)
    path = [start]
    while following[path[-1]] != end:
        path.append(following[path[-1]])
    return path


def walk(code: Code, path: list[int]) -> Walk:
    """Of a warp that has its scheduler to itself."""
    now, ready = 0, [0] * SCOREBOARDS
    for place, following in zip(path, [*path[1:], path[-1] + 1]):
        each = code[place]
        now = max([now, *(ready[board] for board in range(SCOREBOARDS) if each.awaited_boards >> board & 1)])
        latency = LATENCIES.get(each.operation, OTHER_LATENCY)
        for board, delay in (each.result_board, latency), (each.operand_board, OPERAND_LATENCY):
            if board < SCOREBOARDS:
                ready[board] = max(ready[board], now + delay)
        now += max(1, each.stall) + (TAKEN_BRANCH if following != place + 1 else 0)
    return Walk(len(path), now)


def whole_kernel(code: Code) -> Walk:
    return walk(code, longest_path(code, 0, len(code)))


def main_loop(code: Code) -> range:
    """The longest stretch that a branch goes back over."""
    loops = (range(each.target, place + 1) for place, each in enumerate(code) if each.target is not None)
    return max(loops, key=len)


def loop_variants(code: Code) -> tuple[Walk, Walk]:
    """A round of a main loop that chooses between two long bodies: by the shorter, and by the longer."""
    loop = main_loop(code)
    longer = longest_path(code, loop.start, loop.stop)
    middle = longer[len(longer) // 2]
    shorter = longest_path(code, loop.start, loop.stop, avoided=range(middle, middle + 1))
    return walk(code, shorter), walk(code, longer)
