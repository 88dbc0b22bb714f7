"""Which .xvg files a run writes, and what is in them."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mdlite.engine.reporting import Frame
from mdlite.io.dhdl import dhdl_heading
from mdlite.io.xvg import Heading
from mdlite.lambdas import COMPONENTS, DERIVATIVES, FreeEnergy
from mdlite.run import pull_outputs
from mdlite.settings import Settings
from mdlite.system import System


class XvgOutput(NamedTuple):
    heading: Heading
    interval: int  # steps
    row: Callable[[Frame], Iterable[float]]  # the numbers after the time


def xvg_outputs(system: System, settings: Settings) -> dict[str, XvgOutput]:
    """The .xvg files of this run, by suffix."""
    outputs: dict[str, XvgOutput] = {}
    if settings.pull:
        outputs["_pullx.xvg"] = XvgOutput(*pull_outputs.positions(settings))
        outputs["_pullf.xvg"] = XvgOutput(*pull_outputs.forces(settings))
    if path := settings.free_energy:
        with_pv = settings.barostat != "no" and path.initial_lambda is None
        heading = dhdl_heading(path, settings.lambda_state, settings.baths[0].temperature, with_pv)
        outputs["xvg"] = XvgOutput(heading, path.interval, partial(_dhdl_row, path, settings.lambda_state, with_pv))
    return {suffix: output for suffix, output in outputs.items() if output.interval}


def dhdl_of_rerun(system: System, settings: Settings) -> XvgOutput | None:
    """It has a row for every frame, and neither a kinetic energy nor pV."""
    if not (path := settings.free_energy):
        return None
    path = replace(path, interval=1, written_energy="no" if path.written_energy == "no" else "potential")
    return xvg_outputs(system, replace(settings, free_energy=path, barostat="no"))["xvg"]


def _dhdl_row(path: FreeEnergy, state: int, with_pv: bool, frame: Frame) -> list[float]:
    energy = {"no": [], "total": ["Total Energy"], "potential": ["Potential"]}[path.written_energy]
    foreign = frame.series["foreign"]
    if path.mass_lambdas:  # as in GROMACS, masses with lambdas of their own are left out
        now = path.lambdas(state, frame.step)[COMPONENTS.index("mass")]
        foreign = foreign - frame.energies[DERIVATIVES["mass"]] * np.subtract(path.mass_lambdas, now)
    return [
        *(frame.energies[name] for name in energy),
        *(frame.series["dhdl"] if path.writes_derivatives else ()),
        *(foreign[other] for other in path.foreign_states(state)),
        *([frame.energies["pV"]] if with_pv else ()),
    ]
