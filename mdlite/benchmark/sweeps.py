"""Every combination of the axes, one after another."""

import gc
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from mdlite import fft as providers
from mdlite.arguments import checked
from mdlite.backends import backend_class
from mdlite.benchmark.measurement import Case, Measurement, measure
from mdlite.benchmark.systems import MOLECULES, built_in, check_size
from mdlite.devices import gpus
from mdlite.engine.stepping.stepper import REVIEW_INTERVAL
from mdlite.errors import InputError, SimulationError
from mdlite.plugins import names
from mdlite.settings import Settings
from mdlite.simulation import Simulation
from mdlite.system import System

USUAL_SIZES = 2, 148, 1500, 6000, 21216
COULOMBS = "pme", "reaction-field"


@checked
def sweep(
    *,
    atoms: Sequence[int] = (),
    systems: Mapping[str, tuple[System, Settings]] | None = None,
    coulomb: Sequence[str] = (),
    backend: Sequence[str] = (),
    fft: Sequence[str] = (),
    threads: Sequence[int] = (),
    batch_steps: Sequence[int] = (),
    device: int = 0,
    seconds: float = 0.5,
    repeats: int = 5,
    profile: bool = False,
) -> Iterator[Measurement]:
    """Time each combination, without output: a warm-up, then `repeats` rounds of about `seconds`.

    `atoms` are the sizes of built-in systems, and `systems` your own by name. An axis that is left empty takes its
    usual values, and one that means nothing to a combination is skipped there. A combination that cannot run yields
    a measurement with an `error`. `device` is the GPU's number.
    """
    for size in atoms:
        check_size(size)
    _require("coulomb", coulomb, COULOMBS)
    _require("fft", fft, ["auto", *names("fft", providers.BUILT_IN)])
    if min([*threads, *batch_steps, repeats]) < 1 or not 0 < seconds < math.inf:
        raise InputError("threads, batch steps and repeats must be 1 or more, and the seconds a positive number.")
    if max(batch_steps, default=0) > REVIEW_INTERVAL:
        raise InputError(f"a submission holds at most {REVIEW_INTERVAL} steps. Use fewer batch steps.")
    for name in set(backend) - {"auto"}:
        backend_class(name).listing()  # or say why there is no such device
    backends = backend or ["cpu", *(name for name, number in gpus() if number == device)]

    def measurements(name: str, system: System, settings: Settings, coulombs: Sequence[str]) -> Iterator[Measurement]:
        transforms = [None if each == "auto" else each for each in fft]
        axes: list[Sequence[Any]] = [coulombs, backends, transforms or [None], threads or [None], batch_steps or [None]]
        cases = (_without_inert_axes(Case(name, len(system), *values)) for values in itertools.product(*axes))
        for case in dict.fromkeys(cases):
            try:
                yield measure(case, simulation_of(case, system, settings, device), seconds, repeats, profile)
            except (InputError, SimulationError, MemoryError) as error:
                yield Measurement(case, error=str(error) or "out of memory", failed=not isinstance(error, InputError))
            gc.collect()  # free the device's memory for the next

    def everything() -> Iterator[Measurement]:
        for size in sorted({size if size in MOLECULES else round(size / 3) * 3 for size in sizes}):
            coulombs = [""] if size in MOLECULES else coulomb or COULOMBS
            yield from measurements(MOLECULES.get(size, "water"), *built_in(size), coulombs)
        for name, (system, settings) in (systems or {}).items():
            yield from measurements(name, system, settings, coulomb or [settings.coulomb])

    sizes = atoms if atoms or systems else USUAL_SIZES
    return everything()  # not a generator itself, so that bad arguments are refused at once


def simulation_of(case: Case, system: System, settings: Settings, device: int) -> Simulation:
    return Simulation(
        system,
        replace(settings, coulomb=case.coulomb or settings.coulomb),  # type: ignore[arg-type]
        backend=case.backend,
        device=0 if case.backend == "cpu" else device,
        threads=case.threads,
        fft=case.fft or "auto",
        seed=1,
        batch_steps=case.batch_steps,
    )


def _without_inert_axes(case: Case) -> Case:
    fft = case.fft if case.coulomb == "pme" else None
    return replace(case, fft=fft, threads=case.threads if case.backend in ("cpu", "auto") else None)


def _require(axis: str, given: Sequence[str], known: Sequence[str]) -> None:
    for name in given:
        if name not in known:
            raise InputError(f"--{axis} {name} is unknown; choose from {', '.join(known)}")
