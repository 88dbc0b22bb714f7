"""`mdlite ensemble`"""

import json
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import mdlite
from mdlite.cli import options
from mdlite.cli.progress import RunProgress
from mdlite.errors import InputError


def ensemble(
    conf: options.Conf,
    top: options.Top = None,
    mdp: options.Mdp = None,
    index: options.Index = None,
    restraints: options.Restraints = None,
    forcefield: options.Forcefield = None,
    backend: options.Backend = "auto",
    device: Annotated[int | None, Option(metavar="N", min=0, help="Use only this one of the backend's GPUs.")] = None,
    threads: options.Threads = None,
    fft: options.Fft = "auto",
    precise_maths: options.PreciseMaths = False,
    steps: options.Steps = None,
    seed: options.Seed = None,
    output: Annotated[Path, Option(metavar="FOLDER", help="Where to write; it is made if need be.")] = Path("ensemble"),
    replicas: Annotated[int | None, Option(metavar="N", min=1, help="Run N copies with different seeds.")] = None,
    temperatures: Annotated[str | None, Option(metavar="T1,T2,...", help="Run a replica at each, in K.")] = None,
    lambdas: Annotated[str | None, Option(metavar="all|I,J,...", help="Run a window in each lambda state.")] = None,
    umbrellas: Annotated[
        str | None, Option(metavar="X1,X2,...|FIRST:LAST:STEP", help="Run a window at each position of pull-coord1.")
    ] = None,
    steer_steps: Annotated[
        int | None, Option(metavar="N", min=0, help="Of the steered run to each umbrella: a tenth of the steps.")
    ] = None,
    exchange_every: Annotated[
        int | None,
        Option(metavar="STEPS", min=0, help="Between exchanges, or 0 for none. By default 100 for temperatures."),
    ] = None,
    keep_going: Annotated[bool, Option("--keep-going", help="Drop a replica that blows up, and go on.")] = False,
    checkpoint_every: options.CheckpointEvery = None,
    resume: options.Resume = False,
    max_hours: options.MaxHours = None,
    as_json: options.Json = False,
) -> None:
    """Run replicas on all cores or GPUs, or under mpirun, and write FOLDER/replica000.* and so on."""
    began = time.monotonic()
    from mdlite.ensemble.ranks import Ranks, ending_together, launched_communicator
    from mdlite.run.production import last_step

    def read_inputs() -> tuple["mdlite.System", "mdlite.Settings", dict[str, Any]]:
        if sum(each is not None for each in (replicas, temperatures, lambdas, umbrellas)) != 1:
            raise InputError("give either --replicas N or --temperatures T1,T2,..., or else --lambdas or --umbrellas.")
        varied: dict[str, Any] = {}
        if temperatures is not None:
            varied["temperatures"] = _numbers(temperatures, float, "--temperatures takes numbers", "300,310,320")
        if lambdas is not None:
            some = lambdas.strip().lower() != "all"
            varied["lambdas"] = _numbers(lambdas, int, "--lambdas takes all, or states", "0,2,4") if some else "all"
        if umbrellas is not None:
            varied["umbrellas"] = _positions(umbrellas)
        if conf.name.startswith("replica") and conf.resolve().parent == output.resolve():
            raise InputError(f"{conf} is an input, and would be replaced. Choose another output folder.")
        files = dict(top=top, mdp=mdp, index=index, restraints=restraints)
        system, settings = options.load(conf, **files, forcefield=forcefield)
        return system, options.overridden(settings, steps, seed), varied

    communicator = launched_communicator()
    with ending_together(communicator):
        ranks = Ranks(communicator)
        system, settings, varied = ranks.own(read_inputs)
        run = mdlite.Ensemble(
            system,
            settings,
            replicas=replicas,
            **varied,
            steer_steps=steer_steps,
            keep_going=keep_going,
            exchange_every=exchange_every,
            backend=backend,
            device=device,
            threads=threads,
            fft=fft,
            precise_maths=precise_maths,
            communicator=communicator,
        )
        if ranks.rank == 0 and not resume:  # else the seed is yet to be read
            print(*settings.notes, run, sep="\n", file=sys.stderr)
        max_hours = options.hours_left(max_hours, began)
        with RunProgress(settings) as progress:
            shown = progress if ranks.rank == 0 else lambda _: progress.stopped
            timing = run.run_to_files(
                output, resume=resume, checkpoint_every=checkpoint_every, max_hours=max_hours, progress=shown
            )
    if ranks.rank:
        return
    print(f"Wrote {output / 'replica000'}.* to replica{len(run) - 1:03}.*, and ensemble.log", file=sys.stderr)
    if not (finished := (end := last_step(settings)) is not None and run.step >= end):
        print(f"Stopped at step {run.step}. Add --resume to go on.", file=sys.stderr)
    if run.dropped:
        print(f"Dropped {len(run.dropped)} of {len(run)}: replica {', '.join(map(str, run.dropped))}.", file=sys.stderr)
    total = timing.ns_per_day * (len(run) - len(run.dropped))
    result: dict[str, Any] = {"replicas": len(run), "steps": timing.steps, "seconds": timing.seconds}
    result |= {"ns_per_day": timing.ns_per_day, "total_ns_per_day": total}
    result |= {"seed": run.seed, "step": run.step, "finished": finished}
    if keep_going or run.dropped:
        result["dropped"] = run.dropped
    if varied.get("lambdas") == "all":
        varied["lambdas"] = [*range(len(run))]
    if varied:
        result |= varied | {"acceptance": [None if math.isnan(rate) else rate for rate in run.acceptance.tolist()]}
    print(json.dumps(result) if as_json else f"{timing} each; {total:.1f} ns/day in all")


def _numbers(listed: str, kind: Callable[[str], Any], wanted: str, example: str) -> list[Any]:
    try:
        return [kind(each) for each in listed.split(",")]
    except ValueError:
        raise InputError(f"{wanted} between commas, such as {example}, not {listed!r}.") from None


def _positions(listed: str) -> list[float]:
    from mdlite.ensemble.specifications import MOST_REPLICAS

    if ":" not in listed:
        return _numbers(listed, float, "--umbrellas takes FIRST:LAST:STEP, or numbers", "0.4,0.5,0.6")
    try:
        first, last, step = map(float, listed.split(":"))
        count = math.floor((last - first) / step + 1e-9) + 1
    except (ValueError, ArithmeticError):
        count = 0
    if not 1 <= count <= MOST_REPLICAS:
        raise InputError(
            f"--umbrellas FIRST:LAST:STEP must make 1 to {MOST_REPLICAS:,} positions, as 0.4:1.2:0.1 does; "
            f"{listed!r} does not."
        )
    return [round(first + number * step, 10) + 0.0 for number in range(count)]
