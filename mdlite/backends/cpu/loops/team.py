"""Walk a table of kernels with a team of threads, without returning to Python."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from mdlite.backends.cpu.simd import Intrinsic, Ints, advance, call_address, compiled, inlined, intrinsic
from mdlite.backends.cpu.target import IS_X86

# Spinning alone costs milliseconds when threads outnumber free cores, so a waiting thread soon yields.
SPINS = 200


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
def _barrier(control: Ints, arrivals: int, yield_address: int) -> bool:
    """False if the walk is to be given up."""
    _arrive(control)
    spins = 0
    while _observe(control) < arrivals:
        spins += 1
        if spins < SPINS:
            _pause()
        elif _observe(advance(control, 1)):
            return False
        else:
            call_address(yield_address, ())
    return True


@compiled
def walk(thread: int, threads: int, table: Ints, launches: int, control: Ints, yield_address: int) -> None:
    """`table` holds each launch's kernel, its arguments, and whether a barrier follows.

    `control` is the barrier's count, then a request to give up.
    """
    arrivals = 0
    for launch in range(launches):
        call_address(table[3 * launch], (table[3 * launch + 1], thread, threads))
        if threads > 1 and table[3 * launch + 2]:
            arrivals += threads
            if not _barrier(control, arrivals, yield_address):
                return


@compiled
def timed_walk(
    thread: int,
    threads: int,
    table: Ints,
    launches: int,
    control: Ints,
    yield_address: int,
    slots: Ints,
    ticks: Ints,
    pitch: int,
) -> None:
    """Adds each launch's work and wait to the pair `slots[launch]` of this thread's row of `ticks`."""
    arrivals, row, before = 0, advance(ticks, thread * pitch), _ticks()
    for launch in range(launches):
        call_address(table[3 * launch], (table[3 * launch + 1], thread, threads))
        slot, done = 2 * slots[launch], _ticks()
        row[slot] += done - before
        before = done
        if threads > 1 and table[3 * launch + 2]:
            arrivals += threads
            if not _barrier(control, arrivals, yield_address):
                return
            before = _ticks()
            row[slot + 1] += before - done


@compiled
def read_ticks(thread: int, threads: int, ticks: Ints) -> None:
    ticks[0] = _ticks()
