"""A run's progress bar, and Ctrl-C as a request to stop in good order."""

import signal
import sys
import time
from contextlib import ExitStack
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from mdlite.settings import Settings


class RunProgress(ExitStack):
    """Called with the step after each batch. Where there is no terminal, it prints a line now and then."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings, self.stopped = settings, False
        console = Console(stderr=True)
        self._period = 0.2 if console.is_terminal else 30.0  # s
        columns = BarColumn(), TextColumn("{task.description}")
        self._bar = Progress(
            *columns, console=console, auto_refresh=False, transient=True, disable=not console.is_terminal
        )
        self._task = self._bar.add_task("", total=settings.steps if settings.steps >= 0 else None)
        self._first: tuple[float, int] | None = None  # the time and step after the first batch
        self._shown = 0.0

    def __enter__(self) -> "RunProgress":
        if not self._bar.disable:
            self.enter_context(self._bar)
        for number in signal.SIGINT, signal.SIGTERM:
            self.callback(signal.signal, number, signal.signal(number, self._stop))
        return self

    def _stop(self, *_: object) -> None:
        self.stopped = True

    def __call__(self, step: int) -> bool:
        now, settings = time.perf_counter(), self._settings
        if self._first is None:
            self._first, self._shown = (now, step), now
        elif now - self._shown > self._period:
            self._shown, rate, done = now, (step - self._first[1]) / (now - self._first[0]), step - settings.first_step
            text = f"step {step:,}, {rate * settings.time_step * 86.4:.1f} ns/day"
            if settings.steps >= 0:
                text += f", {timedelta(seconds=round((settings.steps - done) / rate))} left"
            self._bar.update(self._task, completed=done, description=text, refresh=True)
            if self._bar.disable:
                print(text, file=sys.stderr)
        return self.stopped
