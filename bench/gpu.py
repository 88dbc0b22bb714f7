"""Everything worth doing on a machine with a GPU, in about ten minutes: the GROMACS cases, the drift, µs/step beside
OpenMM, and the time of each kernel. The results are printed and saved as JSON.

    python bench/gpu.py --backend cuda
"""

import argparse
import json
import traceback
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import workloads
from engines import Mdlite, Openmm
from files import read_mdp, write_mdp
from race import HEADING, OPENMM_PLATFORMS, folder_for, race

from mdlite import InputError
from mdlite.backends import open_device
from mdlite.backends.interface import Request
from mdlite.benchmark import Report, sweep
from mdlite.cli.options import check_output
from mdlite.engine.diagnostics.input_checks import prepared
from mdlite.engine.evaluator import SinglePoint
from mdlite.engine.stepping.trial import Trial
from mdlite.validation import suite
from mdlite.validation.references import compare, load_case

FORMAT_VERSION = 1
SHORTER_CUTOFF = {"rcoulomb": 0.9, "rvdw": 0.9} | {f"fourier-n{axis}": 52 for axis in "xyz"}  # 0.12 nm apart at most
SYSTEMS = {  # how to write the files, changes to their settings, and the steps of a round
    "large-water": (partial(workloads.water, copies=(2, 2, 2)), SHORTER_CUTOFF, 20_000),
    "small-water": (workloads.cut_water, {}, 50_000),
    "small-water-reaction-field": (workloads.cut_water, {"coulombtype": "Reaction-field"}, 50_000),
    "diamondoid": (workloads.diamondoid, {}, 100_000),
    "two-atoms": (workloads.two_atoms, {}, 1_000_000),
}

Findings = Iterator[tuple[str, Any]]


class Survey:
    """Each part prints what it finds, and yields it for the file."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.sound = options, True
        self.device = open_device(options.backend, Request(10**6, options.device))

    def cases(self) -> Findings:
        for folder in sorted(workloads.CASES.iterdir())[: 1 if self.options.quick else None]:
            system, settings = load_case(folder)
            result = SinglePoint(prepared(system, settings), settings, self.device, "auto")(system.positions)
            findings = compare(result, folder)
            holds = all(each.holds for each in findings)
            self.sound &= holds
            print(f"{'ok' if holds else 'FAILED':8}{folder.name}: {'; '.join(map(str, findings))}")
            yield folder.name, {"holds": holds, "errors": [*map(str, findings)]}

    def drift(self) -> Findings:
        system, settings = load_case(workloads.CASES / "spce_pme")
        trial = Trial(system, replace(settings, thermostat="no", barostat="no"), self.device, "auto")
        drift = suite.drift(trial, steps := 150 if self.options.quick else 20_000)
        print(f"Drift over {steps * settings.time_step:g} ps: {drift:.2e} kJ/mol/ps/atom (limit 2e-4 over 40 ps)")
        yield "kJ/mol/ps/atom", drift

    def speed(self) -> Findings:
        """With rare output. Force errors need no GROMACS here, so only OpenMM's and the diamondoid's are known."""
        backend, device, quick = self.options.backend, self.options.device, self.options.quick
        engines = Mdlite(backend, device), Openmm(OPENMM_PLATFORMS[backend], device)
        print(engines[1].description, HEADING, sep="\n\n")
        for name in ["two-atoms"] if quick else SYSTEMS:
            write, changes, steps = SYSTEMS[name]
            with folder_for(name) as folder:
                write(folder, steps := 200 if quick else steps)
                mdp = folder / "grompp.mdp"
                write_mdp(mdp, read_mdp(mdp) | workloads.rare_output(steps) | changes)
                results = race(name, folder, engines, None, threads=1, rounds=1 if quick else 3)
            self.sound &= not any(each.error for each in results)
            print(*results, sep="\n")
            known = [{key: value for key, value in each._asdict().items() if value == value} for each in results]
            yield name, known  # JSON has no NaN

    def kernels(self) -> Findings:
        backend, quick = self.options.backend, self.options.quick
        axes = {"atoms": [2] if quick else [2, 148, 1500, 21216], "fft": ["builtin", *["cufft"] * (backend == "cuda")]}
        report = Report(sweep(**axes, backend=[backend], device=self.options.device, seconds=0.1, profile=True))
        self.sound &= not any(each.error for each in report.measurements)
        print(report)
        yield from json.loads(report.as_json()).items()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--backend", required=True, choices=OPENMM_PLATFORMS)
    parser.add_argument("--device", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path("gpu.json"))
    parser.add_argument("--quick", action="store_true", help="only see that each part runs")
    options = parser.parse_args()
    try:
        check_output(options.output)
        survey = Survey(options)
    except InputError as error:
        parser.error(str(error))
    environment = suite.environment(survey.device, "auto")
    results: dict[str, Any] = {"format_version": FORMAT_VERSION, "environment": environment}
    print(*environment.values(), sep="\n")
    for part in survey.cases, survey.drift, survey.speed, survey.kernels:
        print(flush=True)
        found = results[part.__name__] = {}
        try:
            for name, value in part():
                found[name] = value
        except Exception:  # time on a GPU is scarce, so one part's failure must not cost the others
            found["error"], survey.sound = traceback.format_exc(), False
            print(found["error"])
        finally:
            options.output.write_text(json.dumps(results, indent=1))
    return int(not survey.sound)


if __name__ == "__main__":
    raise SystemExit(main())
