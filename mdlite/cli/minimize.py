"""`mdlite minimize`"""

import json
import signal
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from typer import Exit

import mdlite
from mdlite.cli import options

LINE_PERIOD = 5.0  # s


class _Progress(ExitStack):
    """Prints a line now and then. Once there is a point to keep, Ctrl-C is a request to stop in good order."""

    stopped, _shown = False, 0.0

    def __call__(self, step: int, row: dict[str, float]) -> bool:
        for number in (signal.SIGINT, signal.SIGTERM) if step == 0 else ():
            self.callback(signal.signal, number, signal.signal(number, self._stop))
        if step == 0 or time.perf_counter() - self._shown > LINE_PERIOD:
            self._shown = time.perf_counter()
            print(
                f"step {step:,}: potential {row['Potential']:.6g}, largest force {row['Max. force']:.4g}",
                file=sys.stderr,
            )
        return self.stopped

    def _stop(self, *_: object) -> None:
        self.stopped = True


def minimize(
    conf: options.Conf,
    top: options.Top = None,
    mdp: options.Mdp = None,
    index: options.Index = None,
    restraints: options.Restraints = None,
    forcefield: options.Forcefield = None,
    backend: options.Backend = "auto",
    device: options.Device = 0,
    threads: options.Threads = None,
    fft: options.Fft = "auto",
    precise_maths: options.PreciseMaths = False,
    output: options.Output = "md",
    as_json: options.Json = False,
) -> None:
    """Minimise the energy, and write PREFIX.gro, .csv and .log. A structure is also saved as PREFIX.mdlite."""
    from mdlite.engine.production import back_up
    from mdlite.io.loading import OTHER_SUFFIXES
    from mdlite.io.saved import SUFFIX, save
    from mdlite.minimization import minimizer_paths

    system, settings = mdlite.load(conf, top=top, mdp=mdp, index=index, restraints=restraints, forcefield=forcefield)
    saved = None if conf.suffix.lower() not in OTHER_SUFFIXES else Path(f"{output}{SUFFIX}")
    paths = [*minimizer_paths(output, settings).values(), *filter(None, [saved])]
    for path in paths:
        options.check_output(path, conf, top, mdp, index, restraints)
    for note in settings.notes:
        print(note, file=sys.stderr)
    with _Progress() as progress:
        result = mdlite.minimize(
            system,
            settings,
            backend=backend,
            device=device,
            threads=threads,
            fft=fft,
            precise_maths=precise_maths,
            output=output,
            reporter=progress,
        )
    if saved:
        back_up(saved)
        save(saved, result.system, settings)
    print(f"Wrote {', '.join(map(str, paths))}", file=sys.stderr)
    print(result, file=sys.stderr if as_json else sys.stdout)
    if as_json:
        names = "converged", "steps", "largest_force", "potential", "energies"
        print(json.dumps({name: getattr(result, name) for name in names}))
    if progress.stopped:
        raise Exit(1)
