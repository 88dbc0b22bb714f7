"""Everything worth doing on a machine with a GPU, in under ten minutes: the GROMACS cases, the drift,
the time of each kernel, and µs/step beside OpenMM. The results are printed and saved as JSON.

    python bench/gpu.py --backend cuda
"""

import argparse
import json
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mdlite import nano
from mdlite.backends import open_device
from mdlite.backends.interface import Request
from mdlite.engine.dynamics import Step
from mdlite.engine.evaluator import Evaluator
from mdlite.engine.geometry import prepared
from mdlite.engine.trial import Trial
from mdlite.physics.coulomb import Ewald
from mdlite.physics.pme import grid_shape
from mdlite.settings import Settings
from mdlite.system import System
from mdlite.validation import suite
from mdlite.validation.references import compare, load_case

CASES = Path(__file__).parents[1] / "tests" / "data" / "cases"
FORMAT_VERSION = 1
OPENMM_PLATFORMS = {"cuda": "CUDA", "opencl": "OpenCL", "metal": "OpenCL", "cpu": "CPU"}


class Survey:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.device = open_device(options.backend, Request(10**6, options.device))

    def cases(self) -> Iterator[tuple[str, Any]]:
        for folder in sorted(CASES.iterdir())[: self.options.cases]:
            system, settings = load_case(folder)
            result = Evaluator(prepared(system, settings), settings, self.device, "auto")(system.positions)
            findings = compare(result, folder)
            yield folder.name, {"holds": all(each.holds for each in findings), "errors": [*map(str, findings)]}

    def drift(self) -> Iterator[tuple[str, Any]]:
        system, settings = load_case(CASES / "spce_pme")
        trial = Trial(system, replace(settings, thermostat="no", barostat="no"), self.device, "auto")
        yield "kJ/mol/ps/atom (limit 2e-4 over 40 ps)", suite.drift(trial, self.options.drift_steps)

    def kernels(self) -> Iterator[tuple[str, Any]]:
        """µs for each launch of a step with a search, from repeats. They garble the state, so each starts anew."""
        stepper = Trial(*water(self.options.sizes[-1]), self.device, "auto").stepper
        plan, executor, seen = stepper.plan, stepper.executor, Counter[str]()
        launches, start = plan.batch([Step(search=True, prune=True)]), plan.state.snapshot(stepper.executor)
        sorting = plan.forces.search[:-1]  # its launches are not repeatable one by one
        for part in sorting, *([launch] for launch in launches[1:] if launch not in sorting):
            plan.state.restore(executor, start)
            executor.run(launches[: launches.index(part[0])])
            recording = executor.record(part * self.options.repeats)
            seconds = []
            for _ in range(2):
                began = time.perf_counter()
                executor.submit(recording)
                executor.wait()
                seconds.append(time.perf_counter() - began)
            executor.run(launches[launches.index(part[-1]) + 1 :])
            name = "sorting" if part is sorting else part[0].name
            seen[name] += 1
            yield name + f" {seen[name]}" * (seen[name] > 1), round(min(seconds) / self.options.repeats * 1e6, 2)

    def speed(self) -> Iterator[tuple[str, Any]]:
        for side in self.options.sizes:
            system, settings = water(side)
            for fft in "builtin", *["cufft"] * (self.device.backend == "cuda"):
                yield f"{len(system)} atoms, PME, {fft}", self._time(system, settings, fft)
            ours = self._time(system, replace(settings, coulomb="reaction-field"), "auto")
            yield f"{len(system)} atoms, reaction field", ours
        yield (
            "diamondoid",
            self._time(*load_case(CASES / "diamondoid_vacuum"), "auto"),
        )

    def openmm(self) -> Iterator[tuple[str, Any]]:
        """In turns, at constant energy, with the same cut-off, Ewald parameter and grid. OpenMM's spline order is 5."""
        for side in self.options.sizes:
            system, settings = water(side)
            settings = replace(settings, thermostat="no")
            trial, step = (
                Trial(system, settings, self.device, "auto"),
                openmm_stepper(system, settings, self.device.backend),
            )
            rounds = [(trial.microseconds_per_step(self.options.seconds), step(self.options.seconds)) for _ in range(3)]
            ours, theirs = np.median(rounds, axis=0).round(1).tolist()
            yield (
                f"{len(system)} atoms",
                {"mdlite µs/step": ours, "OpenMM µs/step": theirs, "speed ratio": round(theirs / ours, 2)},
            )

    def _time(self, system: System, settings: Settings, fft: str) -> float:
        return round(Trial(system, settings, self.device, fft).microseconds_per_step(self.options.seconds), 1)


def water(side: float) -> tuple[System, Settings]:
    system, settings = nano.parameterize(nano.water(side), "uff")  # rigid SPC/E with PME
    return system, replace(settings, coulomb_cutoff=0.9, vdw_cutoff=0.9)


def openmm_stepper(system: System, settings: Settings, backend: str) -> Callable[[float], float]:
    """A function from seconds to run to µs/step."""
    import openmm

    theirs, pairs = openmm.System(), openmm.NonbondedForce()
    theirs.setDefaultPeriodicBoxVectors(*system.box)
    for mass, charge, kind in zip(system.masses, system.charges, system.atom_types):
        c6, c12 = system.c6[kind, kind], system.c12[kind, kind]
        theirs.addParticle(mass)
        pairs.addParticle(charge, *(((c12 / c6) ** (1 / 6), c6**2 / (4 * c12)) if c6 else (0.1, 0)))
    for (oxygen, first, second), (bond, span) in zip(system.settles.atoms.tolist(), system.settles.parameters):
        for one, other, length in (oxygen, first, bond), (oxygen, second, bond), (first, second, span):
            theirs.addConstraint(one, other, length)
            pairs.addException(one, other, 0, 0.1, 0)
    pairs.setNonbondedMethod(pairs.PME)
    pairs.setCutoffDistance(settings.coulomb_cutoff)
    pairs.setPMEParameters(
        Ewald(settings.coulomb_cutoff, settings.ewald_tolerance, True).beta, *grid_shape(system.box, settings)
    )
    theirs.addForce(pairs)
    integrator = openmm.VerletIntegrator(settings.time_step)
    context = openmm.Context(theirs, integrator, openmm.Platform.getPlatformByName(OPENMM_PLATFORMS[backend]))
    context.setPositions(system.positions)
    context.applyConstraints(1e-6)
    context.setVelocitiesToTemperature(300, 1)

    def run(seconds: float) -> float:
        began, steps = time.perf_counter(), 0
        while time.perf_counter() - began < seconds:
            chunk = max(10, steps // 2)
            integrator.step(chunk)
            context.getState(getPositions=True)  # waits for the device
            steps += chunk
        return (time.perf_counter() - began) / steps * 1e6

    run(0.3)
    return run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--backend", required=True)
    parser.add_argument("--device", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path("gpu.json"))
    parser.add_argument("--sizes", type=float, nargs="+", default=[2.47, 5.986], help="of the water boxes, in nm")
    parser.add_argument("--seconds", type=float, default=2.0, help="for each timing")
    parser.add_argument("--repeats", type=int, default=100, help="of each kernel")
    parser.add_argument("--drift-steps", type=int, default=20_000)
    parser.add_argument("--cases", type=int, help="only this many")
    survey = Survey(options := parser.parse_args())
    results: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "environment": suite.environment(survey.device, "auto"),
    }
    print(*results["environment"].values(), sep="\n")
    for part in survey.cases, survey.drift, survey.kernels, survey.speed, survey.openmm:
        found = results[part.__name__] = {}
        try:
            for name, value in part():
                found[name] = value
                print(f"{part.__name__:8}{name:42}{value}", flush=True)
        except Exception:  # time on a GPU is scarce, so one part's failure must not cost the others
            found["error"] = traceback.format_exc()
            print(found["error"])
        options.output.write_text(json.dumps(results, indent=1))
    failed = any("error" in results[name] for name in ("cases", "drift", "kernels", "speed", "openmm"))
    return int(failed or not all(case["holds"] for case in results["cases"].values()))


if __name__ == "__main__":
    raise SystemExit(main())
