"""`mdlite energy`"""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

import mdlite
from mdlite.cli import options
from mdlite.io.writing import replacing


def energy(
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
    forces: Annotated[Path | None, Option(metavar="FILE.npy", help="Save the forces, N x 3 in kJ/mol/nm.")] = None,
    as_json: options.Json = False,
) -> None:
    """Print the energies of the coordinates as they are given."""
    import numpy as np

    if forces:
        options.check_output(forces, conf, top, mdp, index, restraints)
    system, settings = options.load(conf, top=top, mdp=mdp, index=index, restraints=restraints, forcefield=forcefield)
    for note in settings.notes:
        print(note, file=sys.stderr)
    result = mdlite.evaluate(
        system, settings, backend=backend, device=device, threads=threads, fft=fft, precise_maths=precise_maths
    )
    turn = system.orientation  # back to the file's axes
    result = replace(result, forces=result.forces @ turn.T, virial=turn @ result.virial @ turn.T)
    if forces:
        with replacing(forces, keep=True) as draft, draft.open("wb") as file:
            np.save(file, result.forces)
    if as_json:
        print(
            json.dumps({"potential": result.potential, "energies": result.energies, "virial": result.virial.tolist()})
        )
    else:
        for name, value in {**result.energies, "Potential": result.potential}.items():
            print(f"{name:16}{value:16.4f} kJ/mol")
