"""A run's progress bar, and the timer for other commands' lines of progress."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING

from mdlite.cli.signals import StopRequest

if TYPE_CHECKING:  # it imports numpy, which --help does not wait for
    from mdlite.settings import Settings

BAR_PERIOD, LINE_PERIOD = 0.2, 30.0  # s
CENTURY = 3.2e9  # s


class LineTimer:
    """Spaces lines of progress `period` seconds apart."""

    def __init__(self, period: float = 5.0) -> None:
        self._period, self._shown = period, time.perf_counter()

    def is_due(self) -> bool:
        return time.perf_counter() - self._shown > self._period

    def show(self, line: str) -> None:
        self._shown = time.perf_counter()
        print(line, file=sys.stderr)


class RunProgress(StopRequest):
    """Called with the step at the start and after each batch. Without a terminal, it prints a line now and then."""

    def __init__(self, settings: "Settings") -> None:
        super().__init__()
        self._settings = settings
        self._first: tuple[float, int] | None = None  # the time and step at the start
        self._period = LINE_PERIOD
        self._show: Callable[[int, str], None] = lambda _, text: print(text, file=sys.stderr)
        self.listen()

    @property
    def has_begun(self) -> bool:
        return self._first is not None

    def __call__(self, step: int) -> bool:
        now = time.perf_counter()
        with suppress(Exception):  # nothing about showing progress may fail a run
            if self._first is None:
                self._first, self._shown = (now, step), now
                if sys.stderr.isatty():
                    self._period, self._show = BAR_PERIOD, self._open_bar()
            elif step == self._first[1]:  # windows are being steered to their start
                self._first = now, step
            elif now - self._shown > self._period:
                self._shown, rate = now, (step - self._first[1]) / (now - self._first[0])
                self._show(step - self._settings.first_step, describe_progress(self._settings, step, rate))
        return self.stopped

    def _open_bar(self) -> Callable[[int, str], None]:
        from rich.console import Console  # slow to import
        from rich.progress import BarColumn, Progress, TextColumn

        columns = BarColumn(), TextColumn("{task.description}")
        bar = self.enter_context(Progress(*columns, console=Console(stderr=True), auto_refresh=False, transient=True))
        bar.console.show_cursor()  # a run that is killed would leave it hidden
        task = bar.add_task("", total=self._settings.steps if self._settings.steps >= 0 else None)
        return lambda done, text: bar.update(task, completed=done, description=text, refresh=True)


def describe_progress(settings: "Settings", step: int, rate: float) -> str:
    """`rate` is in steps a second."""
    text = f"step {step:,}, {rate * settings.time_step * 86.4:.1f} ns/day"
    left = settings.first_step + settings.steps - step
    if settings.steps < 0:
        return text
    return f"{text}, {timedelta(seconds=round(left / rate)) if left < rate * CENTURY else 'over a century'} left"
