"""`mdlite run`"""

import json
import sys
from dataclasses import replace
from typing import Annotated

from typer import Exit, Option

import mdlite
from mdlite.cli import options


def run(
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
    steps: Annotated[int | None, Option(metavar="N", min=-1, help="Steps in all, in place of the .mdp's.")] = None,
    seed: Annotated[int | None, Option(metavar="N", min=0, help="For all random numbers.")] = None,
    output: options.Output = "md",
    as_json: options.Json = False,
) -> None:
    """Run dynamics, and write PREFIX.gro, .xtc, .csv and .log."""
    from mdlite.cli.progress import RunProgress
    from mdlite.engine.outputs import output_paths

    system, settings = mdlite.load(conf, top=top, mdp=mdp, index=index, restraints=restraints, forcefield=forcefield)
    settings = settings if steps is None else replace(settings, steps=steps)
    settings = settings if seed is None else replace(settings, seed=seed, draw_seed=None)
    paths = output_paths(output, settings).values()
    for path in paths:
        options.check_output(path, conf, top, mdp, index, restraints)
    simulation = mdlite.Simulation(
        system, settings, backend=backend, device=device, threads=threads, fft=fft, precise_maths=precise_maths
    )
    print(simulation, file=sys.stderr)
    with RunProgress(settings) as progress:
        timing = simulation.run_to_files(output, progress=progress)
    print(f"Wrote {', '.join(map(str, paths))}", file=sys.stderr)
    if as_json:
        speed = {"ns_per_day": timing.ns_per_day, "microseconds_per_step": timing.microseconds_per_step}
        print(json.dumps({"steps": timing.steps, "seconds": timing.seconds, **speed, "seed": simulation.seed}))
    else:
        print(timing)
    if progress.stopped:
        print(f"mdlite: stopped on request at step {simulation.step}.", file=sys.stderr)
        raise Exit(1)
