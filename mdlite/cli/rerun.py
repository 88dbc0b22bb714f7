"""`mdlite rerun`"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Annotated

from typer import Argument

import mdlite
from mdlite.cli import options
from mdlite.cli.progress import LineTimer
from mdlite.cli.signals import StopRequest

SUFFIXES = "csv", "edr", "trr"


def rerun(
    conf: options.Conf,
    trajectory: Annotated[Path, Argument(metavar="TRAJECTORY", help="Positions of all atoms (.xtc, .trr).")],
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
) -> None:
    """Write the energies of each frame to PREFIX.csv and .edr, split by energygrps, and the forces to PREFIX.trr."""
    from mdlite.run.safety import locked, prefixed

    paths = prefixed(output, SUFFIXES)
    for path in paths.values():
        options.check_output(path, conf, trajectory, top, mdp, index, restraints)
    system, settings = options.load(conf, top=top, mdp=mdp, index=index, restraints=restraints, forcefield=forcefield)
    for note in settings.notes:
        if not note.startswith("energygrps"):  # which points here
            print(note, file=sys.stderr)
    frames = mdlite.rerun(
        system,
        settings,
        trajectory,
        backend=backend,
        device=device,
        threads=threads,
        fft=fft,
        precise_maths=precise_maths,
    )
    first = next(frames)  # bad input is refused before any file moves
    with locked(output):
        count, stopped = _write(paths, chain([first], frames))
    print(f"Wrote {count:,} frames to {', '.join(map(str, paths.values()))}", file=sys.stderr)
    if stopped:
        print(f"Stopped before the end of {trajectory}.", file=sys.stderr)


def _write(paths: dict[str, Path], frames: "Iterator[mdlite.Frame]") -> tuple[int, bool]:
    """Returns the number of frames, and whether a signal cut them short."""
    from mdlite.io.writing import back_up, writing
    from mdlite.run.outputs import WRITERS, close_quietly

    back_up(*paths.values())
    with ExitStack() as files, StopRequest() as request:
        request.listen()
        writers, count, timer = {}, 0, LineTimer()
        for suffix, path in paths.items():
            with writing(path):
                writers[suffix] = WRITERS[suffix](path)
            files.callback(close_quietly, writers[suffix])
        for frame in frames:
            if request.stopped:
                return count, True
            row = {"step": frame.step, "time": frame.time, **frame.energies}
            atoms = frame.step, frame.time, frame.box, frame.positions, None, frame.forces
            for suffix, path in paths.items():
                with writing(path):
                    writers[suffix].write(*(atoms if suffix == "trr" else [row]))
            count += 1
            if timer.is_due():
                timer.show(f"frame {count:,}, at {frame.time:g} ps")
    return count, False
