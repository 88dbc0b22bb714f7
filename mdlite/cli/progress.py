"""A run's progress bar, and Ctrl-C as a request to stop in good order."""

import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import timedelta
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # it imports numpy, which --help does not wait for
    from mdlite.settings import Settings

BAR_PERIOD, LINE_PERIOD = 0.2, 30.0  # s


class StopRequest(ExitStack):
    """From `listen` until the exit, SIGINT and SIGTERM only set `stopped`."""

    stopped = False

    def listen(self) -> None:
        for number in signal.SIGINT, signal.SIGTERM:
            self.callback(signal.signal, number, signal.signal(number, self._stop))

    def _stop(self, *_: object) -> None:
        self.stopped = True


class RunProgress(StopRequest):
    """Called with the step at the start and after each batch. Without a terminal, it prints a line now and then."""

    def __init__(self, settings: "Settings") -> None:
        super().__init__()
        self._settings = settings
        self._first: tuple[float, int] | None = None  # the time and step at the start
        self.listen()

    @property
    def has_begun(self) -> bool:
        return self._first is not None

    def __call__(self, step: int) -> bool:
        now, settings = time.perf_counter(), self._settings
        if self._first is None:
            self._begin()
            self._first, self._shown = (now, step), now
        elif now - self._shown > self._period and step > self._first[1]:
            self._shown, rate, done = now, (step - self._first[1]) / (now - self._first[0]), step - settings.first_step
            text = f"step {step:,}, {rate * settings.time_step * 86.4:.1f} ns/day"
            if settings.steps >= 0:
                text += f", {timedelta(seconds=round((settings.steps - done) / rate))} left"
            self._show(done, text)
        return self.stopped

    def _begin(self) -> None:
        self._period, self._show = (BAR_PERIOD, self._open_bar()) if sys.stderr.isatty() else (LINE_PERIOD, _print_line)

    def _open_bar(self) -> Callable[[int, str], None]:
        from rich.console import Console  # slow to import
        from rich.progress import BarColumn, Progress, TextColumn

        columns = BarColumn(), TextColumn("{task.description}")
        bar = self.enter_context(Progress(*columns, console=Console(stderr=True), auto_refresh=False, transient=True))
        task = bar.add_task("", total=self._settings.steps if self._settings.steps >= 0 else None)
        return lambda done, text: bar.update(task, completed=done, description=text, refresh=True)


def _print_line(_: int, text: str) -> None:
    print(text, file=sys.stderr)
