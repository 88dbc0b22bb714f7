"""`mdlite bench`"""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import mdlite
from mdlite.cli import options
from mdlite.errors import InputError


def _axis(metavar: str, description: str) -> Any:
    return Option(metavar=f"{metavar},...", help=description, show_default=False)


def bench(
    conf: Annotated[Path | None, Argument(metavar="[CONF]", help="Your own system, as for `mdlite run`.")] = None,
    top: options.Top = None,
    mdp: options.Mdp = None,
    index: options.Index = None,
    restraints: options.Restraints = None,
    forcefield: options.Forcefield = None,
    atoms: Annotated[str, _axis("N", "Built-in systems: 2, 148, or water from 600; by default five to 21216.")] = "",
    coulomb: Annotated[str, _axis("NAME", "pme, reaction-field; by default both for water, and CONF's own.")] = "",
    backend: Annotated[str, _axis("NAME", "By default the CPU and each backend that has a GPU.")] = "",
    fft: Annotated[str, _axis("NAME", "auto, builtin, vkfft, cufft, numpy, scipy.")] = "",
    threads: Annotated[str, _axis("N", "Ceilings for the CPU; by default the physical cores.")] = "",
    batch_steps: Annotated[str, _axis("N", "The most steps in one submission; by default it suits the size.")] = "",
    device: options.Device = 0,
    seconds: Annotated[float, Option(metavar="S", help="About how long a round takes.")] = 0.5,
    repeats: Annotated[int, Option(metavar="N", help="Rounds of each combination.")] = 5,
    profile: Annotated[bool, Option("--profile", help="Also time each kernel, in one more round.")] = False,
    compare: Annotated[Path | None, Option(metavar="OLD.json", help="Show what changed since that result.")] = None,
    output: options.Output = "bench",
    as_json: options.Json = False,
) -> None:
    """Measure ns/day and µs/step for each combination of the lists given, and write PREFIX.json and .png."""
    from mdlite.benchmark import Report, sweep
    from mdlite.io.writing import back_up, write_lines

    old = Report.read(compare) if compare else None
    results, picture = Path(f"{output}.json"), Path(f"{output}.png")
    for path in results, picture:
        options.check_output(path)
    inputs: dict[str, Any] = dict(top=top, mdp=mdp, index=index, restraints=restraints, forcefield=forcefield)
    for name in (name for name, given in inputs.items() if given and not conf):
        raise InputError(f"--{name} describes a system of your own. Give its coordinates too: mdlite bench CONF.")
    measurements = sweep(
        atoms=_numbers("atoms", atoms),
        systems={conf.name: mdlite.load(conf, **inputs)} if conf else None,
        coulomb=_words(coulomb),
        backend=_words(backend),
        fft=_words(fft),
        threads=_numbers("threads", threads),
        batch_steps=_numbers("batch-steps", batch_steps),
        device=device,
        seconds=seconds,
        repeats=repeats,
        profile=profile,
    )

    report, stopped, written = Report(), False, False
    try:
        for measurement in measurements:
            report.measurements.append(measurement)
            if measurement.rounds and not written:
                back_up(results, picture)
                written = True
            if written:  # each time, in case a larger system exhausts the machine
                write_lines(results, [report.as_json()])
            print(measurement, file=sys.stderr)
    except KeyboardInterrupt:
        stopped = True

    if written:
        write_lines(results, [report.as_json()])  # Ctrl-C may have come before the last one was written
        print(file=sys.stderr)
        print(report.as_json() if as_json else report)
        if old:
            print(f"\n{report.compared_with(old)}", file=sys.stderr if as_json else sys.stdout)
        if find_spec("matplotlib"):
            report.plot(picture)
        plotted = f", {picture}" if picture.exists() else '. For a plot too: pip install "mdlite[plot]"'
        print(f"\nWrote {results}{plotted}", file=sys.stderr)
    if stopped:
        print("mdlite: stopped on request.", file=sys.stderr)
    if stopped or any(each.failed for each in report.measurements):
        raise Exit(1)
    if not written:
        raise InputError("none of the combinations can run, for the reasons above.")


def _words(given: str) -> list[str]:
    return given.replace(",", " ").split()


def _numbers(axis: str, given: str) -> list[int]:
    try:
        return [int(word) for word in _words(given)]
    except ValueError:
        raise InputError(f"--{axis} takes whole numbers with commas between them, not '{given}'.") from None
