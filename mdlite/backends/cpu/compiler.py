"""From launches to the addresses of machine code, through a cache of object files.

A run whose kernels are all there imports no numba, and so starts sooner.
"""

import gc
import hashlib
import importlib.metadata
import logging
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import llvmlite
import llvmlite.binding as llvm

from mdlite.backends.cpu import target
from mdlite.backends.cpu.loop_kernels import identity, loop_modules, module_of, without_data
from mdlite.backends.cpu.maps import map_lanes, map_module
from mdlite.backends.cpu.processes import in_processes
from mdlite.backends.interface import COULOMB_SLOT, LENNARD_JONES_SLOT, Flag
from mdlite.cache import recall, remember
from mdlite.formula import Program
from mdlite.plan import Loop, Map

_lock = threading.RLock()
_addresses: dict[str, int] = {}
_expected: list[Loop] = []
if hasattr(os, "register_at_fork"):  # a child must not inherit the lock from a thread that it does not have
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)

# Rough seconds of compiling, by which the work is shared out.
LOOP_SECONDS, SECONDS_PER_INSTRUCTION, WORTH_PROCESSES = 0.25, 1e-4, 1.0
MOST_PROCESSES = 8  # each takes 0.2 GB, and no file of loops is split between two


class Effort(Enum):
    """How far LLVM optimises."""

    LIGHT = auto()  # in half the time, for maps that add no forces: a step spends little in them
    FORMULA = auto()
    LOOP = auto()


class Kernel(NamedTuple):
    """All that compiling a function takes. It holds no buffer, so another process can be given it."""

    identity: str
    modules: Callable[[str], list[str]]  # symbol -> LLVM IR that defines it
    effort: Effort = Effort.FORMULA
    seconds: float = 0.0
    file: str = ""  # of a loop; numba types the helpers that its loops share only once

    @property
    def symbol(self) -> str:
        return "mdlite_" + hashlib.sha256((_toolchain() + self.identity).encode()).hexdigest()[:32]


def kernel_address(launch: Map | Loop) -> int:
    return function_address(_kernel(launch))


def function_address(kernel: Kernel) -> int:
    with _lock:
        if not _is_ready(kernel.symbol):
            _announce()
            with _collector_paused():
                _keep(_object_files([kernel]))
        return _addresses[kernel.symbol]


def expect(loop: Loop) -> None:
    """Have the next `compile_side_by_side` include a loop that no plan holds."""
    _expected.append(loop)


def compile_side_by_side(launches: Iterable[Map | Loop], cores: int, saves_memory: bool) -> None:
    """In other processes, if much is missing from the cache or if this one is to do without the compiler's 0.1 GB.

    Whatever is left is compiled when its address is first asked for.
    """
    with _lock:
        kernels = {kernel.symbol: kernel for kernel in map(_kernel, [*launches, *_expected])}
        _expected.clear()
        jobs = defaultdict[str, list[Kernel]](list)
        for symbol, kernel in kernels.items():
            if not _is_ready(symbol):
                jobs[kernel.file or symbol].append(kernel)
        processes = min(cores, len(jobs), MOST_PROCESSES)
        if jobs and (saves_memory or (processes > 1 and sum(map(_seconds, jobs.values())) > WORTH_PROCESSES)):
            _announce()
            for files in in_processes(_object_files, sorted(jobs.values(), key=_seconds, reverse=True), processes):
                _keep(files)


def _kernel(launch: Map | Loop) -> Kernel:
    if isinstance(launch, Map):
        program, lanes = launch.program, map_lanes(launch)
        modules = partial(_map_modules, without_data(program), lanes)
        adds_forces = any(step.operation == "accumulate" for step in program.instructions)
        effort = Effort.FORMULA if adds_forces or program.has_control_flow else Effort.LIGHT
        return Kernel(f"{program.digest} {lanes}", modules, effort, SECONDS_PER_INSTRUCTION * len(program.instructions))
    loop = Loop(launch.name, {name: without_data(each) for name, each in launch.given.items()}, launch.constants)
    return Kernel(identity(loop), partial(loop_modules, loop, _toolchain()), Effort.LOOP, LOOP_SECONDS, module_of(loop))


def _seconds(kernels: list[Kernel]) -> float:
    return sum(kernel.seconds for kernel in kernels)


def _object_files(kernels: list[Kernel]) -> dict[str, bytes]:
    return {kernel.symbol: _compile(kernel) for kernel in kernels}


def _is_ready(symbol: str) -> bool:
    """Loads it if the cache has it."""
    if symbol not in _addresses and (code := recall(f"cpu/{symbol}.o")):
        _load(symbol, code)
    return symbol in _addresses


def _keep(files: dict[str, bytes]) -> None:
    for symbol, code in files.items():
        remember(f"cpu/{symbol}.o", code)
        _load(symbol, code)


def _load(symbol: str, code: bytes) -> None:
    _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
    _engine().finalize_object()
    _addresses[symbol] = _engine().get_function_address(symbol)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """numba makes millions of objects that live on, and scanning them again and again slows compiling."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@cache
def _announce() -> None:
    logging.getLogger("mdlite").info("Compiling kernels for this processor; later runs reuse them.")


@cache
def _toolchain() -> str:
    """All that the machine code depends on besides the launch. numba's own cache would miss edits in other files."""
    package = Path(__file__).parents[2]
    sources = sorted([*Path(__file__).parent.rglob("*.py"), *package.glob("formula/*.py")])
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    slots = COULOMB_SLOT, LENNARD_JONES_SLOT, int(Flag.LIST_OVERFLOW)
    versions = importlib.metadata.version("numba"), llvmlite.__version__
    return repr((digest, slots, versions, llvm.get_process_triple(), target.NAME, target.FEATURES, target.LANES))


def _machine(level: int) -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        target.NAME, target.FEATURES, opt=level, reloc="static" if target.IS_X86 else "default", jit=True
    )


@cache
def _engine() -> llvm.ExecutionEngine:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(1))


def _compile(kernel: Kernel) -> bytes:
    symbol, effort = kernel.symbol, kernel.effort
    machine = _machine(1 if effort is Effort.LIGHT else 3)
    module, *others = map(llvm.parse_assembly, kernel.modules(symbol))
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    for other in others:
        module.link_in(other)
    for definition in (*module.functions, *module.global_variables):
        if not definition.is_declaration and definition.name != symbol and not definition.name.startswith("llvm."):
            definition.linkage = "internal"
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=3 if effort is Effort.LOOP else 2)
    tuning.loop_vectorization = tuning.loop_unrolling = effort is Effort.LOOP  # a formula is vectorised already
    tuning.slp_vectorization = False
    builder = llvm.create_pass_builder(machine, tuning)
    if effort is Effort.LIGHT:
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
    else:
        passes = builder.getModulePassManager()
    passes.run(module, builder)
    return machine.emit_object(module)


def _map_modules(program: Program, lanes: int, symbol: str) -> list[str]:
    return [map_module(program, lanes, symbol)]
