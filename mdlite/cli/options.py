"""Options that several commands share."""

import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import mdlite
from mdlite.errors import InputError
from mdlite.run.safety import check_output as check_output


def _file(description: str) -> Any:
    return Option(metavar="FILE", help=description)


Conf = Annotated[
    Path,
    Argument(
        metavar="CONF",
        help="Coordinates (.gro, .g96), a structure (.xyz, .pdb, .sdf, .mmp, .cif), a saved system or a checkpoint.",
    ),
]
Top = Annotated[
    Path | None, _file("Topology: .top, AMBER's .prmtop or .parm7, or OpenMM's .xml. Water and Na/Cl ions need none.")
]
Mdp = Annotated[Path | None, _file("Run parameters (.mdp).")]
Index = Annotated[Path | None, _file("Atom groups (.ndx).")]
Restraints = Annotated[Path | None, _file("Reference positions for restraints (.gro, .pdb, .g96); by default CONF's.")]
Forcefield = Annotated[
    str | None,
    Option(metavar="NAME|FILE", help="Without a topology: a water model (spce), uff, tersoff or a potential's file."),
]

Backend = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, hip, opencl, metal or metalcompute.")]
Device = Annotated[int, Option(metavar="N", min=0, help="Which of the backend's devices to use.")]
Threads = Annotated[int | None, Option(metavar="N", min=1, help="At most this many; by default the physical cores.")]
Fft = Annotated[str, Option(metavar="NAME", help="auto, builtin, vkfft, cufft, numpy or scipy.")]
PreciseMaths = Annotated[bool, Option("--precise-maths", help="No approximate roots or quotients on a GPU.")]

RelaxCell = Annotated[
    bool | None,
    Option(
        "--relax-cell/--fixed-cell",
        help="Whether the cell relaxes too. By default, only that of a newly built tube or sheet does.",
        show_default=False,
    ),
]

Output = Annotated[str, Option(metavar="PREFIX", help="Where to write, without the suffix.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]

Steps = Annotated[int | None, Option(metavar="N", min=-1, help="Steps in all, in place of the .mdp's.")]
Seed = Annotated[int | None, Option(metavar="N", min=0, help="For all random numbers.")]
CheckpointEvery = Annotated[
    int | None, Option(metavar="STEPS", min=1, help="Write a checkpoint this often, besides every 5 minutes.")
]
Resume = Annotated[bool, Option("--resume", help="Go on from the output's checkpoint, if it has one.")]
MaxHours = Annotated[
    float | None, Option(metavar="HOURS", min=0, help="Stop with a checkpoint before this time is up.")
]


def load(conf: Path, **inputs: Any) -> "tuple[mdlite.System, mdlite.Settings]":
    """For a command that prints the notes. All warnings join them, and so reach the log too."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", mdlite.InputWarning)
        system, settings = mdlite.load(conf, **inputs)
    notes = dict.fromkeys([*settings.notes, *(str(each.message) for each in caught)])
    return system, replace(settings, notes=tuple(notes))


def overridden(settings: "mdlite.Settings", steps: int | None, seed: int | None) -> "mdlite.Settings":
    """With --steps and --seed, where they are given."""
    settings = settings if steps is None else replace(settings, steps=steps)
    return settings if seed is None else replace(settings, seed=seed, draw_seed=None)


def hours_left(max_hours: float | None, began: float) -> float | None:
    """--max-hours, less the set-up of a command that began at this `time.monotonic()`."""
    from mdlite.run.production import USED_TIME

    return None if max_hours is None else max(max_hours - (time.monotonic() - began) / 3600 / USED_TIME, 0)


def check_plot_suffix(output: Path) -> None:
    if output.suffix.lower() not in (".png", ".svg"):
        raise InputError(f"cannot write {output}: a plot is a .png or .svg file. Give --output one of those suffixes.")
