"""The command line: one command to a file, with argument parsing and printing only."""

import atexit
import ctypes
import gc
import logging
import os
import platform
import re
import sys
import warnings

import typer

from mdlite.cli import (
    bench,
    build,
    check,
    devices,
    energy,
    ensemble,
    examples,
    free_energy,
    minimize,
    plot,
    prepare,
    rerun,
    run,
    view,
)
from mdlite.cli.terminal import protect_streams
from mdlite.errors import InputError, SimulationError

M_MMAP_THRESHOLD = -3  # of malloc.h

app = typer.Typer(
    help="Fast molecular dynamics from GROMACS files.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(prepare.prepare)
app.command()(run.run)
app.command()(energy.energy)
app.command()(rerun.rerun)
app.command()(minimize.minimize)
app.command()(ensemble.ensemble)
app.command()(free_energy.free_energy)
app.command()(plot.plot)
app.command()(view.view)
app.command()(bench.bench)
app.command()(examples.examples)
app.command()(devices.devices)
app.command()(check.check)
app.add_typer(build.app, name="build")


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)  # looked up each time: a progress bar redirects it


def main() -> None:
    protect_streams()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin on the cores that the run needs
    gc.set_threshold(400_000)  # imports and tracing make many objects that live on, and little garbage
    atexit.register(gc.freeze)  # or the exit would spend 50 ms looking for garbage among them
    if platform.libc_ver()[0] == "glibc":  # it would keep a large system's freed arrays, a tenth of the peak
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 2**22)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    logger = logging.getLogger("mdlite")
    logger.addHandler(_Messages())
    logger.setLevel(logging.INFO)
    try:
        app(prog_name="mdlite")
    except (InputError, SimulationError, OSError) as error:
        print(f"mdlite: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except (MemoryError, ImportError) as error:
        if isinstance(error, ImportError) and not re.search(
            "failed to map|cannot allocate|cannot map", str(error), re.I
        ):
            raise
        cause = f" ({str(error).strip().splitlines()[-1]})" if str(error).strip() else ""
        sys.exit(f"mdlite: the memory ran out{cause}. Allow more, or use a smaller system, PME grid or cut-off.")
