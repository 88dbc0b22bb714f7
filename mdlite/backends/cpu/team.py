"""The threads that walk a table of kernels together. `loops/team.py` says how they share the work and wait."""

import ctypes
import os
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from mdlite.backends.cpu import layout, target
from mdlite.backends.cpu.compiler import kernel_address
from mdlite.errors import InputError
from mdlite.plan import Array, Loop

NATIVE_KERNEL = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
WORDS = Array("words", 1, np.int64)  # stands for any address
Job = ctypes.c_int64 * (layout.TICKS + 1)
Progress = ctypes.c_int64 * 2
_Arguments = ctypes.c_int64 * 4
_TAKE_PART = Loop("team.take_part", {"control": WORDS, "job": 0, "progress": WORDS, "only_begins": 0})
_STOP = Loop("team.stop", {"control": WORDS})
TEAM_LOOPS = _TAKE_PART, _STOP

# A thread sleeps on one of the locks of Python's C interface. Those exist on every platform, need no GIL, and may be
# released by any thread.
_allocate_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_acquire = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(("PyThread_acquire_lock", ctypes.pythonapi))
_release = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyThread_release_lock", ctypes.pythonapi))
_free_lock = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyThread_free_lock", ctypes.pythonapi))


class Team:
    """The calling thread and its workers, which end when the team is dropped."""

    def __init__(self, threads: int, shares: int) -> None:
        self.process, self._threads, self._control = os.getpid(), threads, _Control(threads, shares)
        self._take_part: Callable[..., None] = NATIVE_KERNEL(kernel_address(_TAKE_PART))
        if threads > 1:
            self._start_workers()

    def run(
        self, job: ctypes.Array[ctypes.c_int64], progress: ctypes.Array[ctypes.c_int64], only_begins: bool = False
    ) -> None:
        """One call of machine code, which no Python exception can interrupt, does the job and counts it.

        With `only_begins` it sets the workers going and returns. The next call must then be for the same job.
        """
        arguments = _Arguments(self._control.address, ctypes.addressof(job), ctypes.addressof(progress), only_begins)
        self._take_part(arguments, 0, self._threads)

    def _start_workers(self) -> None:
        stop = NATIVE_KERNEL(kernel_address(_STOP))
        stop_workers = weakref.finalize(self, _stop_workers, stop, self._control, self._threads, self.process)
        cores = target.cores_for_all(self._threads)
        for thread in range(1, self._threads):
            arguments = self._take_part, self._control, thread, self._threads, cores[thread] if cores else None
            worker = threading.Thread(target=_work, args=arguments, name="mdlite", daemon=True)
            try:
                worker.start()
            except RuntimeError:
                stop_workers()
                raise InputError(
                    f"cannot start {self._threads} threads: the system allows this process only {thread}. "
                    "Ask for fewer with --threads, or raise the limits on processes and memory (ulimit -u and -v)."
                ) from None


class _Control:
    """The words and locks that the threads share. Every worker holds a reference, so they outlive all workers."""

    def __init__(self, threads: int, shares: int) -> None:
        self._words = words = layout.aligned_zeros(((threads + 1) * layout.THREAD_WORDS,), np.dtype(np.int64))
        locks = [_allocate_lock() for _ in range(threads)]
        if not all(locks):
            raise MemoryError
        for lock in locks:
            _acquire(lock, 1)
            weakref.finalize(self, _free_lock, lock).atexit = False
        words[layout.LOCK :: layout.THREAD_WORDS] = locks
        words[layout.SHARES_PER_THREAD] = shares // threads
        words[layout.ACQUIRE] = ctypes.cast(_acquire, ctypes.c_void_p).value
        words[layout.RELEASE] = ctypes.cast(_release, ctypes.c_void_p).value
        self.address = words.ctypes.data
        self._as_parameter_ = _Arguments(self.address)  # what ctypes passes to a worker's kernel


def _work(take_part: Callable[..., None], control: _Control, thread: int, threads: int, core: set[int] | None) -> None:
    """The calling thread is never pinned, as its children would inherit that. It gets the one core that is left."""
    if core and sys.platform == "linux":
        with suppress(OSError):  # a sandbox may forbid it
            os.sched_setaffinity(0, core)
    take_part(control, thread, threads)


def _stop_workers(stop: Callable[..., None], control: _Control, threads: int, process: int) -> None:
    if os.getpid() == process:  # a forked child has none of them
        stop(control, 0, threads)
