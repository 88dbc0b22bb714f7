"""Walk a table of kernels with a team of threads, without returning to Python.

The kernels between two barriers are a phase, which has a few shares of work for each thread. A thread claims its own
shares first, and then any that are still unclaimed. So a fast core does more than a slow one, nobody waits for a thread
that has lost its core between two shares, and the results, which depend only on how the work is divided, stay the same.

A phase may be put on a side track. The next phases then start with it, so that whoever is free goes on with those.

Finished shares are counted in groups of threads, and finished groups in the team. The last opens the next phase.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from mdlite.backends.cpu import layout
from mdlite.backends.cpu.layout import MAIN, SIDE
from mdlite.backends.cpu.loops.atomics import add, exchange, observe, raise_to
from mdlite.backends.cpu.simd import Intrinsic, Ints, advance, call_address, compiled, inlined, intrinsic
from mdlite.backends.cpu.target import IS_X86
from mdlite.backends.cpu.vectors import INT, LONG

GROUP_SIZE = 8  # threads that share a counter
# A spin takes 10 to 50 ns.
SPINS_BEFORE_CLAIMING = 100  # longer than a running thread needs to claim its own share
SPINS_BEFORE_SLEEPING = 10_000  # longer than waking takes, and much shorter than the scheduler's time slice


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
def _spin(control: Ints, events: int, spins: int) -> bool:
    """Whether there was a further event within so many spins."""
    for _ in range(spins):
        if observe(control, layout.EVENTS) != events:
            return True
        _pause()
    return False


@compiled
def _wake(control: Ints, first: int, end: int) -> None:
    for thread in range(first, end):
        own = advance(control, thread * layout.THREAD_WORDS)
        if observe(own, layout.ASLEEP) and exchange(own, layout.ASLEEP, 0):
            call_address(control[layout.RELEASE], (own[layout.LOCK],))


@inlined
def _sleep(control: Ints, events: int, thread: int, threads: int) -> None:
    """Whoever clears the thread's flag releases its lock, unless that is the thread itself.

    Waking takes a system call, so a thread that has been woken helps with two others, as in a tree.
    """
    own = advance(control, thread * layout.THREAD_WORDS)
    exchange(own, layout.ASLEEP, 1)
    if not (observe(control, layout.EVENTS) != events and exchange(own, layout.ASLEEP, 0)):
        call_address(control[layout.ACQUIRE], (own[layout.LOCK], 1))
        _wake(control, 2 * thread + 1, min(2 * thread + 3, threads))


@inlined
def _announce(control: Ints, threads: int) -> None:
    add(control, layout.EVENTS, 1)
    _wake(control, 0, threads)


@compiled
def _open_next_phase(control: Ints, threads: int) -> None:
    """Once the main track is open, the job may end and its memory be freed."""
    job, phase = _words_at(control[layout.JOB]), control[layout.PHASE + MAIN] + 1
    if phase == job[layout.PHASES]:
        exchange(control, layout.JOB, 0)
    else:
        if _words_at(job[layout.KINDS])[phase] == layout.BESIDE:
            control[layout.PHASE + SIDE] = phase
            add(control, layout.OPENED + SIDE, control[layout.SHARES_PER_THREAD])
            phase += 1
        control[layout.PHASE + MAIN] = phase
        add(control, layout.OPENED + MAIN, control[layout.SHARES_PER_THREAD])
    _announce(control, threads)


@inlined
def _run_share(job: Ints, phase: int, share: int, shares: int, thread: int) -> None:
    table, starts = _words_at(job[layout.TABLE]), _words_at(job[layout.STARTS])
    for row in range(starts[phase], starts[phase + 1]):
        start = _ticks() if job[layout.TICKS] else 0
        call_address(table[2 * row], (table[2 * row + 1], share, shares))
        if job[layout.TICKS]:
            times = advance(_words_at(job[layout.TICKS]), 3 * (share * starts[job[layout.PHASES]] + row))
            times[0], times[1], times[2] = thread, start, _ticks()


@inlined
def _is_last_to_finish(control: Ints, track: int, owner: int, threads: int) -> bool:
    """Count one of the owner's shares as done."""
    each = control[layout.SHARES_PER_THREAD]
    arrivals = each * threads
    if threads > GROUP_SIZE:
        first, arrivals = owner - owner % GROUP_SIZE, (threads + GROUP_SIZE - 1) // GROUP_SIZE
        counter = first * layout.THREAD_WORDS + layout.GROUP_ARRIVALS + track
        if (add(control, counter, 1) + 1) % (each * min(GROUP_SIZE, threads - first)):
            return False
    return (add(control, layout.ARRIVALS + track, 1) + 1) % arrivals == 0


@compiled
def _claim_and_run(control: Ints, track: int, owner: int, thread: int, threads: int) -> bool:
    """Whether any of the owner's shares was still unclaimed. Only a claim keeps the job from ending."""
    counter, each = owner * layout.THREAD_WORDS + layout.CLAIMED + track, control[layout.SHARES_PER_THREAD]
    opened, claimed, found = observe(control, layout.OPENED + track), observe(control, counter), False
    for number in range(claimed, opened):
        if raise_to(control, counter, number + 1) == number:
            job, phase, found = _words_at(control[layout.JOB]), control[layout.PHASE + track], True
            _run_share(job, phase, owner * each + number % each, threads * each, thread)
            alone = _words_at(job[layout.KINDS])[phase] == layout.PLAIN
            if _is_last_to_finish(control, track, owner, threads) and (alone or add(control, layout.JOINED, 1) & 1):
                _open_next_phase(control, threads)
    return found


@compiled
def take_part(thread: int, threads: int, control: Ints, job: int, progress: Ints, only_begins: int) -> None:
    """Thread 0 begins the job at that address, unless it has, and counts it when done. Others work until stopped."""
    if thread == 0 and progress[layout.BEGUN] <= progress[layout.DONE]:
        progress[layout.BEGUN] = progress[layout.DONE] + 1
        control[layout.JOB], control[layout.PHASE + MAIN] = job, -1
        _open_next_phase(control, threads)
    if only_begins:
        return
    stood_in = False  # for a thread that is probably still away
    while True:
        events = observe(control, layout.EVENTS)
        if thread == 0 and not observe(control, layout.JOB):
            progress[layout.DONE] += 1
            return
        if thread > 0 and observe(control, layout.STOP):
            return
        for track in range(SIDE, MAIN - 1, -1):
            _claim_and_run(control, track, thread, thread, threads)
        if not stood_in and _spin(control, events, SPINS_BEFORE_CLAIMING):
            continue
        stood_in = False
        for track in range(SIDE, MAIN - 1, -1):
            for other in range(thread + 1, thread + threads):
                if observe(control, layout.EVENTS) == events:
                    stood_in |= _claim_and_run(control, track, other % threads, thread, threads)
        if not _spin(control, events, SPINS_BEFORE_SLEEPING):
            _sleep(control, events, thread, threads)


@compiled
def stop(thread: int, threads: int, control: Ints) -> None:
    exchange(control, layout.STOP, 1)
    _announce(control, threads)


@compiled
def read_ticks(thread: int, threads: int, ticks: Ints) -> None:
    ticks[0] = _ticks()
