"""`mdlite energy`"""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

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
    per_atom: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Save each atom's energy, and its stress times its volume.")
    ] = None,
) -> None:
    """Print the energies of the coordinates as they are given."""
    import numpy as np

    from mdlite.physics.end_states import changes_motion

    for path in filter(None, [forces, per_atom]):
        options.check_output(path, conf, top, mdp, index, restraints)
    system, settings = options.load(conf, top=top, mdp=mdp, index=index, restraints=restraints, forcefield=forcefield)
    for note in settings.notes:
        print(note, file=sys.stderr)
    where: dict[str, Any] = dict(backend=backend, device=device, threads=threads, fft=fft, precise_maths=precise_maths)
    result = mdlite.evaluate(system, settings, per_atom=bool(per_atom), **where)
    if changes_motion(system, settings) and settings.integrator in ("md", "md-vv", "sd"):
        result = replace(result, dvdl=_dvdl_of_first_step(system, settings, result.dvdl, where))
    turn = system.orientation  # back to the file's axes
    result = replace(result, forces=result.forces @ turn.T, virial=turn @ result.virial @ turn.T)
    if forces:
        with replacing(forces, keep=True) as draft, draft.open("wb") as file:
            np.save(file, result.forces)
    if per_atom:
        _write_per_atom(per_atom, system, result)
    if as_json:
        report = {"potential": result.potential, "energies": result.energies, "virial": result.virial.tolist()}
        if settings.free_energy:
            report |= {"dvdl": result.dvdl, "foreign_energies": result.foreign_energies.tolist()}
        print(json.dumps(report))
    else:
        for name, value in {**result.energies, "Potential": result.potential, **result.dvdl}.items():
            print(f"{name:16}{value:16.4f} kJ/mol")


def _write_per_atom(path: Path, system: "mdlite.System", result: "mdlite.Evaluation") -> None:
    """Along the file's axes, in nm and kJ/mol."""
    import numpy as np

    assert result.atom_energies is not None and result.atom_virials is not None
    turn, pairs = system.orientation, ("xx", "yy", "zz", "xy", "xz", "yz")
    stresses = 2 * turn @ result.atom_virials @ turn.T
    columns = [np.arange(1, len(system) + 1), system.positions @ turn.T, result.atom_energies]
    columns += [stresses[:, "xyz".index(a), "xyz".index(b)] for a, b in map(tuple, pairs)]
    header = ",".join(["atom", "x", "y", "z", "energy", *(f"stress_{pair}" for pair in pairs)])
    with replacing(path, keep=True) as draft, draft.open("w") as file:
        np.savetxt(file, np.column_stack(columns), "%.10g", ",", header=header, comments="")


def _dvdl_of_first_step(
    system: "mdlite.System", settings: "mdlite.Settings", without: dict[str, float], where: dict[str, Any]
) -> dict[str, float]:
    """dH/dlambda with the shares of masses and constraints, which GROMACS too takes from a step that starts here."""
    as_given = replace(settings, continuation=True, draw_velocities=False, dynamics_refusals=())
    try:
        energies = mdlite.Simulation(system, as_given, seed=1, **where).frame().energies
    except mdlite.SimulationError:
        print("No step can be taken from here, so dH/dlambda lacks the masses and constraints.", file=sys.stderr)
        return without
    return {name: energies[name] for name in without}
