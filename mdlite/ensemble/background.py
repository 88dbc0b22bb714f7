"""Make the CPU take a batch as a GPU does, while Python goes on. One thread of Python then keeps all cores busy."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from mdlite.backends.cpu import CpuDevice
from mdlite.backends.interface import Executor, Request
from mdlite.plan import Buffer, Launch


class BackgroundCpu(CpuDevice):
    """Up to `teams` of its executors work at once, each with the request's threads."""

    def __init__(self, request: Request, teams: int) -> None:
        super().__init__(request)
        self._leaders = ThreadPoolExecutor(teams, "mdlite")

    def load(self, buffers: Sequence[Buffer], replicas: int = 1) -> Executor:
        return _BackgroundExecutor(super().load(buffers, replicas), self._leaders)


class _BackgroundExecutor(Executor):
    def __init__(self, inner: Executor, leaders: ThreadPoolExecutor) -> None:
        self._inner, self._leaders = inner, leaders
        self._running: Future[None] | None = None

    def write(self, buffer: Buffer, data: np.ndarray, replica: int = 0) -> None:
        self._inner.write(buffer, data, replica)

    def read(self, buffer: Buffer, replica: int = 0) -> np.ndarray:
        return self._inner.read(buffer, replica)

    def record(self, launches: Sequence[Launch]) -> Any:
        return self._inner.record(launches)

    def submit(self, recording: Any) -> None:
        self._inner.submit(recording)
        self._running = self._leaders.submit(self._inner.wait)  # in which the CPU does its work, without the GIL

    def wait(self) -> None:
        if self._running:
            self._running.result()

    def run(self, launches: Sequence[Launch]) -> None:
        self._inner.run(launches)
