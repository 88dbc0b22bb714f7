"""`mdlite run`"""

import json
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

import mdlite
from mdlite.cli import options
from mdlite.cli.progress import RunProgress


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
    steps: options.Steps = None,
    seed: options.Seed = None,
    output: options.Output = "md",
    checkpoint_every: options.CheckpointEvery = None,
    resume: options.Resume = False,
    max_hours: options.MaxHours = None,
    profile: Annotated[bool, Option("--profile", help="Time each kernel. It slows a GPU.")] = False,
    as_json: options.Json = False,
    center: Annotated[
        str | None, Option(metavar="GROUP", help="Keep Solute, Protein or another group centred in the .xtc; or none.")
    ] = None,
) -> None:
    """Run dynamics, and write PREFIX.gro, .xtc, .csv, .edr, .log and .checkpoint."""
    began = time.monotonic()
    from mdlite.io.xtc import expect_frames
    from mdlite.run.files import NEWEST, PREVIOUS, newest_readable, output_paths
    from mdlite.run.log import LogWriter
    from mdlite.run.production import last_step

    resumes_conf = resume and conf.resolve() in (Path(f"{output}.{suffix}").resolve() for suffix in (NEWEST, PREVIOUS))
    if resumes_conf:  # a run's plan follows from where it started
        conf, checkpoint = newest_readable(conf)
        start = {name: getattr(checkpoint.system, name) for name in ("positions", "box", "jigs")}
        del checkpoint  # as large as the run's own state
    system, settings = options.load(conf, top=top, mdp=mdp, index=index, restraints=restraints, forcefield=forcefield)
    settings = options.overridden(settings, steps, seed)
    if center is not None:
        name, origins = "" if center.lower() == "none" else center, settings.origins | {"frame_center": "--center"}
        settings = replace(settings, frame_center=name, origins=origins)
    paths = output_paths(output, system, settings)
    system = replace(system, **start) if resumes_conf else system
    for path in paths.values():
        options.check_output(path, None if resumes_conf else conf, top, mdp, index, restraints)
    if "xtc" in paths:
        expect_frames()
    simulation = mdlite.Simulation(
        system, settings, backend=backend, device=device, threads=threads, fft=fft, precise_maths=precise_maths
    )
    del system  # the simulation has a copy of its positions
    max_hours = options.hours_left(max_hours, began)
    end = last_step(settings)
    times = None

    def watch(step: int) -> bool:
        """Its first call follows any resuming. The profile covers the steps alone, and not the files' opening."""
        nonlocal times
        if not progress.has_begun:
            print(simulation, file=sys.stderr)
            if profile:
                from mdlite.benchmark import profiled

                times = profiling.enter_context(profiled(simulation))
        if step == end or progress.stopped:
            profiling.close()
        return progress(step)

    with RunProgress(settings) as progress, ExitStack() as profiling:
        timing = simulation.run_to_files(
            output, resume=resume, checkpoint_every=checkpoint_every, max_hours=max_hours, progress=watch
        )
    print(f"Wrote {', '.join(str(path) for suffix, path in paths.items() if suffix != PREVIOUS)}", file=sys.stderr)
    if times:
        print(times, file=sys.stderr)
        with closing(LogWriter(paths["log"])) as log:
            log.write(times)
    finished = end is not None and simulation.step >= end
    if not finished:
        cause = "on request" if progress.stopped else "at the time limit"
        print(f"Stopped {cause} at step {simulation.step}. Add --resume to go on.", file=sys.stderr)
    speed = {"ns_per_day": timing.ns_per_day, "microseconds_per_step": timing.microseconds_per_step}
    result = {"steps": timing.steps, "seconds": timing.seconds, **speed, "seed": simulation.seed}
    result |= {"step": simulation.step, "finished": finished}
    print(json.dumps(result | ({"profile": times.as_dict()} if times else {})) if as_json else timing)
