"""Run the CPU's batches in the background, as a GPU's are, so that one thread of Python keeps all cores busy."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from mdlite.backends.cpu import CpuDevice
from mdlite.backends.interface import Executor, Request
from mdlite.errors import InputError
from mdlite.plan import Buffer, Launch


class BackgroundCpu(CpuDevice):
    """Up to `teams` of its executors work at once, each with the request's threads."""

    def __init__(self, request: Request, teams: int) -> None:
        super().__init__(request)
        self._teams, self.runs_beside_host = teams, False  # the pool's threads make the calls instead
        self._pool, self._process = ThreadPoolExecutor(teams, "mdlite"), os.getpid()

    def load(self, buffers: Sequence[Buffer], replicas: int = 1) -> Executor:
        return _BackgroundExecutor(super().load(buffers, replicas), self._start)

    def _start(self, work: Callable[[], None]) -> Future[None]:
        if self._process != os.getpid():  # threads do not survive a fork
            self._pool, self._process = ThreadPoolExecutor(self._teams, "mdlite"), os.getpid()
        try:
            return self._pool.submit(work)
        except RuntimeError as error:
            raise InputError(
                f"cannot start {self._teams} threads for the replicas ({error}). "
                "Ask for fewer with --threads, or raise the limits on processes and memory (ulimit -u and -v)."
            ) from None


class _BackgroundExecutor(Executor):
    def __init__(self, inner: Executor, start: Callable[[Callable[[], None]], Future[None]]) -> None:
        self._inner, self._start = inner, start
        self._due, self._working = False, threading.Lock()  # only background threads take it
        self._running: Future[None] | None = None

    def write(self, buffer: Buffer, data: np.ndarray, replica: int = 0) -> None:
        self._inner.write(buffer, data, replica)

    def read(self, buffer: Buffer, replica: int = 0) -> np.ndarray:
        return self._inner.read(buffer, replica)

    def record(self, launches: Sequence[Launch]) -> Any:
        return self._inner.record(launches)

    def submit(self, recording: Any) -> None:
        self._running = None
        self._inner.submit(recording)
        self._due = True
        self._running = self._start(self._finish)

    def wait(self) -> None:
        if not self._running:  # an interrupted submit may or may not have started the batch
            self._running = self._start(self._finish)
        self._running.result()

    def run(self, launches: Sequence[Launch]) -> None:
        self._inner.run(launches)

    def _finish(self) -> None:
        with self._working:
            if self._due:
                self._due = False
                self._inner.wait()  # in which the CPU does its work, without the GIL
