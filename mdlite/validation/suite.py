"""The checks of `mdlite check`."""

import platform
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mdlite import __version__
from mdlite.backends.gpu.kernels import version
from mdlite.backends.interface import Device
from mdlite.engine.diagnostics.input_checks import prepared
from mdlite.engine.evaluator import SinglePoint
from mdlite.engine.stepping.trial import Trial
from mdlite.errors import SimulationError
from mdlite.validation.first_use import against_cpu
from mdlite.validation.references import CASES, FOLDER, Finding, cases_for, compare, load_case

DRIFT_STEPS = 2000
DRIFT_LIMIT = 6e-4  # kJ/mol/ps/atom; over so short a run, noise adds about 1e-4 to the true 1.5e-4


class Outcome(NamedTuple):
    name: str
    holds: bool
    text: str


def environment(device: Device, fft: str) -> dict[str, str]:
    return {
        "mdlite": f"{__version__}, kernels {version()}",
        "Host": f"{platform.platform()}, Python {platform.python_version()}, numpy {np.__version__}",
        "Device": f"{device.backend}: {device.description}",
        "FFT": fft,
    }


def outcomes(device: Device, fft: str) -> Iterator[Outcome]:
    """A check that fails does not stop the others."""
    checks: dict[str, Callable[[Device, str], list[Finding]]] = {
        **{f"GROMACS: {case}": partial(_against_gromacs, case) for case in cases_for(device, CASES)},
        "Steps against the CPU": against_cpu,
        **({} if device.only_small_systems else {"Energy drift": _drift}),
        "Repeatability": _repeatability,
    }
    for name, check in checks.items():
        try:
            findings = check(device, fft)
            yield Outcome(name, all(finding.holds for finding in findings), "; ".join(map(str, findings)))
        except SimulationError as error:
            yield Outcome(name, False, str(error))


def speed(device: Device, fft: str) -> str:
    system, settings = load_case(case := _usual_case(device))
    microseconds = Trial(system, replace(settings, barostat="no"), device, fft).microseconds_per_step(2.0)
    return f"{microseconds:.1f} µs/step for the {len(system):,} atoms of {case.name}"


def drift(trial: Trial, steps: int) -> float:
    """Of the conserved energy, in kJ/mol/ps/atom."""
    frames = trial.frames(steps, 50)[1:]  # the first step repairs the rounding of a .gro file
    times, energies = np.array([(frame.time, frame.energies["Conserved En."]) for frame in frames]).T
    return float(np.polyfit(times, energies, 1)[0] / trial.stepper.state.atoms)


def _usual_case(device: Device) -> Path:
    return FOLDER / cases_for(device, CASES)[0]


def _against_gromacs(case: str, device: Device, fft: str) -> list[Finding]:
    system, settings = load_case(FOLDER / case)
    return compare(SinglePoint(prepared(system, settings), settings, device, fft)(system.positions), FOLDER / case)


def _drift(device: Device, fft: str) -> list[Finding]:
    system, settings = load_case(FOLDER / "spce_pme")
    trial = Trial(system, replace(settings, thermostat="no", barostat="no"), device, fft)
    return [Finding("kJ/mol/ps/atom", drift(trial, DRIFT_STEPS), DRIFT_LIMIT)]


def _repeatability(device: Device, fft: str) -> list[Finding]:
    trials = (Trial(*load_case(_usual_case(device)), device, fft, batch_steps) for batch_steps in (50, 7))
    first, second = (np.asarray(trial.frames(120, 120, atoms=True)[-1].positions) for trial in trials)
    return [Finding("a second run's positions", float(abs(first - second).max()), 0)]
