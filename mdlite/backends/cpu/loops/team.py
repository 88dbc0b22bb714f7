"""Walk a table of kernels with a team of threads, without returning to Python."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from mdlite.backends.cpu.layout import ANNOUNCED, ARGUMENTS, ARRIVALS, FINISHED, JOBS_DONE, KERNEL, STARTED
from mdlite.backends.cpu.simd import Intrinsic, Ints, advance, call_address, compiled, inlined, intrinsic
from mdlite.backends.cpu.target import IS_X86

# Spinning alone costs milliseconds when threads outnumber free cores, so a waiting thread soon yields.
SPINS = 200
IDLE_ROUNDS = 3000  # about a millisecond, after which a helper without a job goes to sleep
FOR_EVER = 2**62


@intrinsic
def _arrive(_: Any, counter: Any) -> Intrinsic:
    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> None:
        builder.atomic_rmw("add", given[0], ir.IntType(64)(1), "release")

    return types.void(counter), emit


@intrinsic
def _observe(_: Any, counter: Any) -> Intrinsic:
    return types.int64(counter), lambda _, builder, signature, given: builder.load_atomic(given[0], "acquire", 8)


@intrinsic
def _pause(_: Any) -> Intrinsic:
    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> None:
        if IS_X86:
            nothing = ir.FunctionType(ir.VoidType(), [])
            builder.call(cgutils.get_or_insert_function(builder.module, nothing, "llvm.x86.sse2.pause"), [])

    return types.void(), emit


@intrinsic
def _ticks(_: Any) -> Intrinsic:
    """A counter of constant rate: x86's time stamp, or ARM's virtual count."""

    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        counter = ir.FunctionType(ir.IntType(64), [])
        return builder.call(cgutils.get_or_insert_function(builder.module, counter, "llvm.readcyclecounter"), [])

    return types.int64(), emit


@inlined
def _await(counter: Ints, count: int, yield_address: int, patience: int) -> bool:
    """Whether the count was reached within `patience` rounds."""
    for spins in range(patience):
        if _observe(counter) >= count:
            return True
        if spins < SPINS:
            _pause()
        else:
            call_address(yield_address, ())
    return False


@compiled
def take_part(thread: int, threads: int, control: Ints, yield_address: int) -> None:
    """Thread 0 starts the job in `control`, and sees it finished. The others take jobs until none has come for long."""
    while True:
        job = control[JOBS_DONE + thread] + 1
        if thread == 0:
            control[ARRIVALS] = 0
            _arrive(advance(control, STARTED))
        while not _await(advance(control, STARTED), job, yield_address, IDLE_ROUNDS):
            if not _observe(advance(control, ANNOUNCED)):
                return
        call_address(control[KERNEL], (control[ARGUMENTS], thread, threads))
        control[JOBS_DONE + thread] = job
        _arrive(advance(control, FINISHED))
        if thread == 0:
            _await(advance(control, FINISHED), job * threads, yield_address, FOR_EVER)
            return


@compiled
def walk(
    thread: int,
    threads: int,
    control: Ints,
    yield_address: int,
    table: Ints,
    launches: int,
    slots: Ints,
    ticks: Ints,
    pitch: int,
) -> None:
    """`table` holds each launch's kernel, its arguments, and whether a barrier follows.

    Unless `pitch` is 0, each launch's work and wait are added to the pair `slots[launch]` of a thread's row of `ticks`.
    """
    arrivals, row, before = 0, advance(ticks, thread * pitch), _ticks() if pitch else 0
    for launch in range(launches):
        call_address(table[3 * launch], (table[3 * launch + 1], thread, threads))
        done, waits = _ticks() if pitch else 0, threads > 1 and table[3 * launch + 2] != 0
        if waits:
            arrivals += threads
            _arrive(advance(control, ARRIVALS))
            _await(advance(control, ARRIVALS), arrivals, yield_address, FOR_EVER)
        if pitch:
            slot, after = 2 * slots[launch], _ticks() if waits else done
            row[slot], row[slot + 1], before = row[slot] + done - before, row[slot + 1] + after - done, after


@compiled
def read_ticks(thread: int, threads: int, ticks: Ints) -> None:
    ticks[0] = _ticks()
