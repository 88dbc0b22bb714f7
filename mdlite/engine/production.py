"""A whole run with its output files, its log and its timing."""

import itertools
import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from mdlite import __version__
from mdlite.engine.outputs import Outputs, output_paths
from mdlite.engine.reporting import Frame, Runner, Subscription
from mdlite.engine.stepper import Stepper
from mdlite.errors import InputError, SimulationError
from mdlite.settings import Settings

log = logging.getLogger("mdlite")


@dataclass(frozen=True)
class Timing:
    """Of a run's steps and output, without its set-up and compiling."""

    steps: int
    seconds: float
    time_step: float  # ps

    @property
    def ns_per_day(self) -> float:
        return self.steps * self.time_step / 1000 * 86400 / self.seconds

    @property
    def microseconds_per_step(self) -> float:
        return self.seconds / self.steps * 1e6 if self.steps else 0.0

    def __str__(self) -> str:
        speed = f"{self.ns_per_day:.1f} ns/day, {self.microseconds_per_step:.1f} µs/step"
        return f"{self.steps:,} steps in {self.seconds:.1f} s: {speed}"


def back_up(path: Path) -> None:
    """Move an earlier file out of the way, under the name that GROMACS would give it."""
    if path.exists():
        names = (path.with_name(f"#{path.name}.{number}#") for number in itertools.count(1))
        log.info("Kept the earlier %s as %s", path, path.rename(next(name for name in names if not name.exists())))


def run_to_files(
    runner: Runner,
    stepper: Stepper,
    settings: Settings,
    prefix: str | Path,
    summary: str,
    progress: Callable[[int], object] | None,
) -> Timing:
    paths, first = output_paths(prefix, settings), stepper.step
    end = None if settings.steps < 0 else max(first, settings.first_step + settings.steps)
    if not paths["log"].parent.is_dir():
        raise InputError(f"{paths['log'].parent} is not a folder. Create it, or choose another output prefix.")
    # first, so that giving up during it leaves earlier files alone
    for path in paths.values():
        back_up(path)

    with ExitStack() as files:
        log_file = files.enter_context(paths["log"].open("w", encoding="utf-8", buffering=1))
        outputs = Outputs(paths, stepper.system, settings, files)
        print(f"mdlite {__version__}, {time.strftime('%Y-%m-%d %H:%M:%S')}\n{summary}", file=log_file)
        print(_output_choices(settings, paths), file=log_file)

        def log_energies(frame: Frame) -> None:
            shown = (
                f"{name} {frame.energies[name]:.6g}"
                for name in ("Potential", "Conserved En.", "Temperature", "Pressure")
            )
            print(f"Step {frame.step}, {frame.time:g} ps: {', '.join(shown)}", file=log_file)

        ours = outputs.subscriptions + [Subscription(log_energies, settings.log_interval, False)] * bool(
            settings.log_interval
        )
        theirs, runner.subscriptions = runner.subscriptions, runner.subscriptions + ours
        started = time.perf_counter()
        try:
            runner.run(end, lambda: progress is not None and progress(stepper.step) is True)
            runner.report_now([outputs.table] * (outputs.table.last_step != stepper.step))
        except SimulationError as error:
            print(f"Error: {error}\n{paths['gro']} holds the last good step.", file=log_file)
            outputs.write_structure(stepper.current_system())
            raise
        finally:
            runner.subscriptions = theirs
        timing = Timing(stepper.step - first, time.perf_counter() - started, settings.time_step)
        outputs.write_structure(stepper.current_system())
        if stepper.step != end:
            print(f"Stopped on request at step {stepper.step}.", file=log_file)
        print(timing, file=log_file)
    return timing


def _output_choices(settings: Settings, paths: dict[str, Path]) -> str:
    steps = "without end" if settings.steps < 0 else f"{settings.steps:,} ({settings.steps * settings.time_step:g} ps)"
    energies = f"every {settings.energy_interval} steps" if settings.energy_interval else "at the start and the end"
    frames = f"a frame every {settings.frame_interval}" if settings.frame_interval else "no frames"
    return f"{'Steps:':15}{steps}\n{'Output:':15}energies {energies}, {frames}; {', '.join(map(str, paths.values()))}"
