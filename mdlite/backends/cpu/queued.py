"""An executor whose workers go on with the next batch while the calling thread reads and reports the last one."""

import os
import threading
from collections import deque
from collections.abc import Sequence
from weakref import WeakSet

import numpy as np

from mdlite.backends.cpu.executor import CpuExecutor, Recording, Submission, Table
from mdlite.backends.cpu.layout import BEGUN, DONE
from mdlite.backends.timing import LAUNCH_TIMES
from mdlite.plan import Buffer, Launch


class QueuedExecutor(CpuExecutor):
    """For one replica. The workers take over the calling thread's shares until it joins them in `wait`."""

    queue_depth = 2

    def __init__(self, buffers: Sequence[Buffer], threads: int, shares: int) -> None:
        self._unfinished = deque[Submission]()
        super().__init__(buffers, 1, threads, shares)
        self._watched = [buffer for buffer in buffers if buffer.watched]
        self._mirrors: dict[Buffer, np.ndarray] = {}  # as the watched buffers were before the workers began
        self._caller = 0  # the thread that last let them begin
        _executors.add(self)

    def __del__(self) -> None:
        self._join_workers()  # before their memory is freed

    def write(self, buffer: Buffer, data: np.ndarray, replica: int = 0) -> None:
        self._wait_for_all()
        super().write(buffer, data)

    def read(self, buffer: Buffer, replica: int = 0) -> np.ndarray:
        if buffer in self._mirrors:
            return self._mirrors[buffer].copy()
        self._wait_for_all()
        return super().read(buffer)

    def view(self, buffer: Buffer, replica: int = 0) -> np.ndarray:
        if buffer in self._mirrors:
            return self._mirrors[buffer]
        self._wait_for_all()
        return super().view(buffer)

    def record(self, launches: Sequence[Launch]) -> Recording:
        self._join_workers()  # a new launch adds to the masks of the layers
        return super().record(launches)

    def submit(self, recording: Recording) -> None:
        self._unfinished.append(Submission(recording))
        if len(self._unfinished) == 1:
            self._let_workers_begin()

    def wait(self) -> None:
        if not self._unfinished:
            return
        self._mirrors, self._submission = {}, self._unfinished[0]
        super().wait()
        self._unfinished.popleft()
        if self._unfinished:
            self._let_workers_begin()

    def _wait_for_all(self) -> None:
        while self._unfinished:
            self.wait()

    def _let_workers_begin(self) -> None:
        oldest = self._unfinished[0]
        self._mirrors = {buffer: CpuExecutor.read(self, buffer) for buffer in self._watched}
        if oldest.recording and isinstance(table := oldest.recording[0], Table) and not LAUNCH_TIMES.get():
            self._caller = threading.get_ident()
            self._own_team().run(table.job, oldest.progress, only_begins=True)

    def _join_workers(self) -> None:
        for submission in self._unfinished:
            for table in submission.recording[submission.progress[DONE] : submission.progress[BEGUN]]:
                assert isinstance(table, Table)
                self._team.run(table.job, submission.progress)


def _join_before_fork() -> None:
    """A child has no workers, so it could not finish the shares that they are in."""
    for executor in [*_executors]:
        if executor._caller == threading.get_ident():
            executor._join_workers()


_executors = WeakSet[QueuedExecutor]()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_join_before_fork)
