"""Run a kernel on several threads at once. Between batches the helpers spin for a while, as waking them is slow."""

import ctypes
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from mdlite.backends.cpu.compiler import kernel_address
from mdlite.backends.cpu.layout import ANNOUNCED, ARGUMENTS, JOBS_DONE, KERNEL, aligned_zeros
from mdlite.plan import Array, Loop

NATIVE_KERNEL = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
WORDS = Array("words", 1, np.int64)  # stands for any address
if sys.platform == "win32":
    _YIELD = ctypes.windll.kernel32.SwitchToThread
else:
    _YIELD = ctypes.CDLL(None).sched_yield
_TAKE_PART = Loop("team.take_part", {"control": WORDS, "yield_address": 0})


class Team:
    """The calling thread is one of them."""

    def __init__(self, threads: int) -> None:
        self._threads, self._control = threads, aligned_zeros((JOBS_DONE + threads,), np.dtype(np.int64))
        self.words = self._control.ctypes.data, ctypes.cast(_YIELD, ctypes.c_void_p).value or 0  # for barriers
        self._arguments = (ctypes.c_int64 * 2)(*self.words)
        self._arguments.control = self._control  # type: ignore[attr-defined]  # a helper may outlive the team
        self._take_part: Callable[..., None] = NATIVE_KERNEL(kernel_address(_TAKE_PART))
        self._helpers = {thread: ThreadPoolExecutor(1, "mdlite") for thread in range(1, threads)}
        self._next_shifts: dict[int, Future[None]] = {}

    def run(self, kernel: int, arguments: int) -> None:
        """Both are addresses."""
        control = self._control
        try:
            control[KERNEL], control[ARGUMENTS], control[ANNOUNCED] = kernel, arguments, 1
            for thread, helper in self._helpers.items():
                shift = self._next_shifts.get(thread)
                if not shift or shift.running() or shift.done():  # one that runs may be about to end
                    self._next_shifts[thread] = helper.submit(self._take_part, self._arguments, thread, self._threads)
            self._take_part(self._arguments, 0, self._threads)
        finally:
            control[ANNOUNCED] = 0
