"""Small systems, and ways to run things on a backend."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import mdlite
from mdlite.backends import open_device
from mdlite.backends.interface import Request
from mdlite.engine.stepping.stepper import Stepper
from mdlite.plan import Array, buffers_of, for_each

ROOT = Path(__file__).parents[2]
WATER = ROOT / "inputs/water.gro"
COULOMB = 138.935457644  # kJ/mol nm/e^2

# A bare, unshifted 1/r up to the cut-off, so that a missing pair cannot hide.
PLAIN = mdlite.Settings(
    coulomb="reaction-field", epsilon_rf=1.0, coulomb_shift=False, dispersion_correction="no", thermostat="no"
)


def particles(positions, box, charges=0.0, **more):
    """Free atoms of 40 u, without Lennard-Jones interactions unless `more` gives them."""
    count, box = len(positions), np.array(box, float)
    system = mdlite.System(
        positions=np.array(positions, float),
        box=np.diag(box) if box.ndim == 1 else box,
        masses=np.full(count, 40.0),
        charges=np.zeros(count) + charges,
        atom_types=np.zeros(count, np.int32),
        c6=np.zeros((1, 1)),
        c12=np.zeros((1, 1)),
        atom_names=np.full(count, "A"),
        residue_names=np.full(count, "A"),
        residue_numbers=np.arange(1, count + 1),
    )
    return replace(system, **more)


def jittered_lattice(random, per_side, box):
    sites = np.indices((per_side,) * 3).reshape(3, -1).T
    return (sites + random.uniform(-0.2, 0.2, sites.shape)) / per_side @ box


def case(name, **changes):
    """A stored case at constant volume and energy."""
    folder = ROOT / "tests/data/cases" / name
    system, settings = mdlite.load(folder / "conf.gro", top=folder / "topol.top", mdp=folder / "grompp.mdp")
    return system, replace(settings, thermostat="no", barostat="no", **changes)


def evaluate(system, settings, backend, **options):
    return mdlite.evaluate(system, settings, backend=backend, **{"threads": 1} | options)


def simulate(system, settings, backend, **options):
    return mdlite.Simulation(system, settings, backend=backend, **{"threads": 1, "seed": 1} | options)


def device(backend, threads=1):
    return open_device(backend, Request(atoms=10_000, threads=threads))


def launch(backend, launches, threads=1):
    """Returns the executor, to read the results from."""
    executor = device(backend, threads).load(buffers_of(launches))
    executor.run(launches)
    return executor


def compute(backend, formula, *columns, outputs=1, dtype=np.float32):
    """Compile `formula`, and apply it to each row of the columns."""
    inputs = [Array.of(f"input{number}", np.asarray(column)) for number, column in enumerate(columns)]
    results = [Array(f"output{number}", len(columns[0]), dtype) for number in range(outputs)]

    def apply(item):
        values = formula(*(array[item] for array in inputs))
        for result, value in zip(results, values if outputs > 1 else [values], strict=True):
            result[item] = value

    executor = launch(backend, [for_each("compute", len(columns[0]), apply)])
    return np.array([executor.read(result) for result in results]).squeeze()


def command(*words):
    return [sys.executable, "-m", "mdlite", *map(str, words)]


def mdlite_in(folder, *words, **options):
    return subprocess.run(command(*words), cwd=folder, capture_output=True, text=True, **options)


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def start_with_room_for(monkeypatch, radius):
    """Pair lists start with room for this radius."""
    make = getattr(Stepper._make_plan, "original", Stepper._make_plan)

    def make_plan(self, template, wanted=radius or 1e-9, overflows=0):
        make(self, template, wanted, overflows)

    make_plan.original = make
    monkeypatch.setattr(Stepper, "_make_plan", make_plan)
