"""Options that several commands share."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mdlite.errors import InputError


def _file(description: str) -> Any:
    return Option(metavar="FILE", help=description)


Conf = Annotated[
    Path, Argument(metavar="CONF", help="Coordinates (.gro), a structure (.xyz, .pdb, .sdf, .mol) or a saved system.")
]
Top = Annotated[Path | None, _file("Topology (.top). Water and Na/Cl ions need none.")]
Mdp = Annotated[Path | None, _file("Run parameters (.mdp).")]
Index = Annotated[Path | None, _file("Atom groups (.ndx).")]
Restraints = Annotated[Path | None, _file("Reference positions for restraints (.gro); by default CONF's.")]
Forcefield = Annotated[
    str | None, Option(metavar="NAME", help="Without a topology: a water model (spce), uff or tersoff.")
]

Backend = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, opencl, metal or metalcompute.")]
Device = Annotated[int, Option(metavar="N", min=0, help="Which of the backend's devices to use.")]
Threads = Annotated[int | None, Option(metavar="N", min=1, help="At most this many; by default the physical cores.")]
Fft = Annotated[str, Option(metavar="NAME", help="auto, builtin, vkfft, cufft, numpy or scipy.")]
PreciseMaths = Annotated[bool, Option("--precise-maths", help="No approximate roots or quotients on a GPU.")]

Output = Annotated[str, Option(metavar="PREFIX", help="Where to write, without the suffix.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def check_output(path: Path, *inputs: Path | None) -> None:
    """Refuse before any work is done."""
    if not os.path.isdir(path.parent):
        raise InputError(f"cannot write {path}: {path.parent} is not a folder. Create it, or choose another place.")
    if os.path.isdir(path) or not os.access(path.parent, os.W_OK):
        reason = "it is a folder" if os.path.isdir(path) else f"{path.parent} is read-only"
        raise InputError(f"cannot write {path}: {reason}. Choose another name for the output.")
    if os.path.exists(path) and any(given and given.exists() and path.samefile(given) for given in inputs):
        raise InputError(f"{path} is an input, and would be replaced. Choose another name for the output.")
