"""The energies and forces of each frame of a trajectory."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from mdlite.engine.reporting import Frame
from mdlite.errors import InputError
from mdlite.evaluation import Evaluator
from mdlite.io.trajectories import read_trajectory
from mdlite.physics.pme import chosen_sizes
from mdlite.settings import Settings
from mdlite.system import System


def rerun(
    system: System,
    settings: Settings,
    trajectory: str | Path | Iterable[Frame],
    *,
    backend: str = "auto",
    device: int = 0,
    threads: int | None = None,
    fft: str = "auto",
    precise_maths: bool = False,
) -> Iterator[Frame]:
    """Each frame of an .xtc or .trr file, or each given one, with its forces and energies.

    The energies are the terms, "Potential", dH/dlambda, and the parts between `settings.energy_groups`.
    """
    if any(coordinate.rate and coordinate.kind != "constraint" for coordinate in settings.pull):
        raise settings.error("pull", "a rerun cannot follow a moving reference. Set each pull coordinate's rate to 0.")
    if settings.free_energy and settings.free_energy.delta_lambda:
        raise settings.error("free_energy", "a rerun cannot follow a changing lambda. Set delta-lambda to 0.")
    if "pme" in (settings.coulomb, settings.vdw) and system.box.any():  # as in a run, the grid does not follow the box
        settings = replace(settings, pme_grid=chosen_sizes(system.box, settings))
    options = {"backend": backend, "device": device, "threads": threads, "fft": fft, "precise_maths": precise_maths}
    evaluator = Evaluator(system, settings, split_energies=True, **options)  # type: ignore[arg-type]
    is_file = isinstance(trajectory, str | Path)
    frames = read_trajectory(Path(trajectory), len(system)) if isinstance(trajectory, str | Path) else trajectory
    for frame in frames:
        try:
            if frame.positions is None:
                raise InputError("it has no positions. Ask the reporter for atoms.")
            if system.box.any() and not frame.box.any():
                raise InputError("it has no box. For vacuum, set pbc = no.")
            box = frame.box if system.box.any() else system.box
            result = evaluator(frame.positions, box)
        except InputError as error:
            raise InputError(f"{trajectory if is_file else 'the trajectory'}, step {frame.step}: {error}") from None
        energies = {**result.energies, "Potential": result.potential, **result.dvdl, **result.group_energies}
        series = {"dhdl": np.array([*result.dvdl.values()]), "foreign": result.foreign_energies} if result.dvdl else {}
        yield Frame(frame.step, frame.time, energies, box, frame.positions, forces=result.forces, series=series)
