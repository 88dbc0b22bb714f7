"""Walk a table of kernels with a team of threads, without returning to Python.

The kernels between two barriers are a phase, which has one share of work for each thread. A thread claims its own
share first, and then any that is still unclaimed. So nobody waits for a thread that has lost its core between two
shares, and the results, which depend only on how the work is divided, stay the same.

One counter holds the shares done so far; divided by the number of threads, it is the current phase. Two jobs are
separated by a phase that nobody can claim, which thread 0 counts as done when it starts the next job.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from mdlite.backends.cpu import layout
from mdlite.backends.cpu.simd import Intrinsic, Ints, advance, call_address, compiled, inlined, intrinsic
from mdlite.backends.cpu.target import IS_X86
from mdlite.backends.cpu.vectors import INT, LONG

# A spin takes 10 to 50 ns.
SPINS_BEFORE_CLAIMING = 200  # longer than a running thread needs to claim its own share
SPINS_BEFORE_SLEEPING = 10_000  # longer than waking takes, and much shorter than the scheduler's time slice
NEVER = 2**62


def _atomic(operation: str) -> Any:
    @intrinsic
    def update(_: Any, words: Any, index: Any, operand: Any) -> Intrinsic:
        def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
            return builder.atomic_rmw(operation, builder.gep(given[0], [given[1]]), given[2], "seq_cst")

        return types.int64(words, types.int64, types.int64), emit

    return update


_add, _exchange, _raise_to = _atomic("add"), _atomic("xchg"), _atomic("max")  # each returns the word's old value


@intrinsic
def _observe(_: Any, words: Any, index: Any) -> Intrinsic:
    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        return builder.load_atomic(builder.gep(given[0], [given[1]]), "seq_cst", 8)

    return types.int64(words, types.int64), emit


@intrinsic
def _words_at(_: Any, address: Any) -> Intrinsic:
    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        return builder.inttoptr(given[0], LONG.as_pointer())

    return types.CPointer(types.int64)(types.int64), emit


@intrinsic
def _pause(_: Any) -> Intrinsic:
    """On Arm an instruction barrier, since most cores treat `yield` as no instruction at all."""

    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> None:
        name, operands = ("llvm.x86.sse2.pause", []) if IS_X86 else ("llvm.aarch64.isb", [INT(15)])
        function_type = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), operands)

    return types.void(), emit


@intrinsic
def _ticks(_: Any) -> Intrinsic:
    """A counter of constant rate: x86's time stamp, or Arm's virtual count."""

    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        counter = ir.FunctionType(LONG, [])
        return builder.call(cgutils.get_or_insert_function(builder.module, counter, "llvm.readcyclecounter"), [])

    return types.int64(), emit


@inlined
def _spin(control: Ints, shares: int, spins: int) -> bool:
    """Whether so many shares were done within so many spins."""
    for _ in range(spins):
        if _observe(control, layout.SHARES_DONE) >= shares:
            return True
        _pause()
    return False


@inlined
def _sleep(control: Ints, shares: int, thread: int) -> None:
    """Whoever clears the thread's flag releases its lock, unless that is the thread itself."""
    own = advance(control, thread * layout.THREAD_WORDS)
    _exchange(own, layout.ASLEEP, 1)
    too_late = _observe(control, layout.SHARES_DONE) >= shares or (thread > 0 and _observe(control, layout.STOP) != 0)
    if not (too_late and _exchange(own, layout.ASLEEP, 0)):
        call_address(control[layout.ACQUIRE], (own[layout.LOCK], 1))


@compiled
def _wake(control: Ints, threads: int) -> None:
    for thread in range(threads):
        own = advance(control, thread * layout.THREAD_WORDS)
        if _observe(own, layout.ASLEEP) and _exchange(own, layout.ASLEEP, 0):
            call_address(control[layout.RELEASE], (own[layout.LOCK],))


@inlined
def _run_share(job: Ints, phase: int, share: int, threads: int) -> None:
    """`phase` counts from the job's start."""
    table, starts, slots = _words_at(job[layout.TABLE]), _words_at(job[layout.STARTS]), _words_at(job[layout.SLOTS])
    timed, times = job[layout.PITCH] > 0, advance(_words_at(job[layout.TICKS]), share * job[layout.PITCH])
    if timed:
        now = _ticks()
        if phase > 0:
            times[2 * slots[starts[phase] - 1] + 2] += now - times[0]
        times[0] = now
    for row in range(starts[phase], starts[phase + 1]):
        call_address(table[2 * row], (table[2 * row + 1], share, threads))
        if timed:
            now = _ticks()
            times[2 * slots[row] + 1] += now - times[0]
            times[0] = now


@compiled
def _claim_and_run(control: Ints, phase: int, share: int, threads: int) -> bool:
    """Whether the share was still unclaimed. Only a claim keeps the job from ending and its memory from being freed."""
    unclaimed = layout.UNCLAIMED + share * layout.THREAD_WORDS
    if _observe(control, unclaimed) != phase or _raise_to(control, unclaimed, phase + 1) != phase:
        return False
    job, phase_of_job = _words_at(control[layout.JOB]), phase - control[layout.FIRST_PHASE]
    _run_share(job, phase_of_job, share, threads)
    if phase_of_job == job[layout.PHASES] - 1:
        _add(control, unclaimed, 1)  # past the phase between jobs
    if _add(control, layout.SHARES_DONE, 1) + 1 == (phase + 1) * threads:
        _wake(control, threads)
    return True


@compiled
def take_part(thread: int, threads: int, control: Ints, job: int, jobs_done: Ints) -> None:
    """Thread 0 starts the job at that address, and counts it when it is done. The others work until stopped."""
    end = NEVER
    if thread == 0:
        control[layout.JOB] = job
        control[layout.FIRST_PHASE] = _observe(control, layout.SHARES_DONE) // threads + 1
        end = control[layout.FIRST_PHASE] + _words_at(job)[layout.PHASES]
        _add(control, layout.SHARES_DONE, threads)
        _wake(control, threads)
    stood_in = False  # for a thread that is probably still away
    while thread == 0 or not _observe(control, layout.STOP):
        phase = _observe(control, layout.SHARES_DONE) // threads
        if phase >= end:
            jobs_done[0] += 1
            return
        shares = (phase + 1) * threads
        _claim_and_run(control, phase, thread, threads)
        if not stood_in and _spin(control, shares, SPINS_BEFORE_CLAIMING):
            continue
        stood_in = False
        for other in range(thread + 1, thread + threads):
            if _observe(control, layout.SHARES_DONE) >= shares:
                break
            stood_in |= _claim_and_run(control, phase, other % threads, threads)
        if not _spin(control, shares, SPINS_BEFORE_SLEEPING):
            _sleep(control, shares, thread)


@compiled
def stop(thread: int, threads: int, control: Ints) -> None:
    _exchange(control, layout.STOP, 1)
    _wake(control, threads)


@compiled
def read_ticks(thread: int, threads: int, ticks: Ints) -> None:
    ticks[0] = _ticks()
