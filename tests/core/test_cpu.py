"""What only the CPU backend has: threads, vector widths, and a cache of machine code."""

import importlib.metadata
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mdlite
from mdlite.backends.cpu import compiler
from mdlite.backends.cpu.processes import in_processes
from mdlite.cache import recall, remember

from .systems import ROOT, case, evaluate, mdlite_in, relative_error, simulate

HERE = Path(__file__).parent


def python(*words, **environment):
    done = subprocess.run(
        [sys.executable, *words], cwd=ROOT, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr
    return done


@pytest.mark.parametrize("threads", [1, 2, 3, 4, 5])
def test_any_number_of_threads_gives_the_forces_of_gromacs(threads):
    found = evaluate(*case("spce_pme"), "cpu", threads=threads)
    assert relative_error(found.forces, np.load(ROOT / "tests/data/cases/spce_pme/forces.npy")) < 1e-5


@pytest.mark.parametrize("threads", [2, 5])
def test_threads_repeat_their_bits_and_follow_one_thread(threads):
    alone, first, second = (simulate(*case("spce_pme"), "cpu", threads=count) for count in (1, threads, threads))
    for simulation in alone, first, second:
        simulation.run(30)
    assert f"{threads} threads" in str(first)
    np.testing.assert_array_equal(first.positions, second.positions)
    np.testing.assert_allclose(first.positions, alone.positions, 0, 1e-4)


def test_damaged_kernels_are_compiled_again(tmp_path):
    script = (
        "import logging; logging.basicConfig(level=logging.INFO); from tests.core.systems import compute;"
        "print(compute('cpu', lambda x: x * x, [3.0]))"
    )

    def compiles():
        done = python("-c", script, MDLITE_CACHE=str(tmp_path))
        assert float(done.stdout) == 9
        return "Compiling" in done.stderr

    assert compiles()
    truncated, flipped = sorted(tmp_path.glob("cpu/*.o"))
    truncated.write_bytes(truncated.read_bytes()[:200])
    flipped.write_bytes(flipped.read_bytes()[:100] + bytes(100) + flipped.read_bytes()[200:])
    assert compiles()
    assert not compiles()


FIVE_STEPS = (
    "import logging, sys, numpy, mdlite; logging.basicConfig(); logging.getLogger('mdlite').setLevel('DEBUG');"
    "simulation = mdlite.Simulation(*mdlite.load(sys.argv[1]), backend='cpu', threads=1, seed=1);"
    "simulation.run(5); numpy.save(sys.argv[2], simulation.positions)"
)


@pytest.mark.slow
@pytest.mark.parametrize(
    "damage", ["", "import numba.core.compiler, numba.core.typed_passes as passes; del passes.NoPythonBackend;"]
)
def test_a_numba_whose_private_parts_differ_gives_the_same_bits(tmp_path, small_water_file, damage):
    words = small_water_file, tmp_path / "cold.npy"
    done = python("-c", damage + FIVE_STEPS, *words, MDLITE_CACHE=str(tmp_path))
    assert ("numba's own pipeline" in done.stderr) == bool(damage)
    simulation = simulate(*mdlite.load(small_water_file), "cpu", threads=1)
    simulation.run(5)
    np.testing.assert_array_equal(np.load(tmp_path / "cold.npy"), simulation.positions)


@pytest.mark.slow
def test_new_pair_formulas_need_no_numba(tmp_path):
    script = (
        "import dataclasses, logging, sys, mdlite; logging.basicConfig(level='INFO');"
        "system, settings = mdlite.load(sys.argv[1]); settings = dataclasses.replace(settings, coulomb=sys.argv[2]);"
        "mdlite.Simulation(system, settings, backend='cpu', threads=1).run(1); print('numba' in sys.modules)"
    )
    for coulomb, imports_numba in ("pme", "True"), ("reaction-field", "False"):
        done = python("-c", script, ROOT / "inputs/water.gro", coulomb, MDLITE_CACHE=str(tmp_path))
        assert "Compiling" in done.stderr and done.stdout.strip() == imports_numba


@pytest.mark.slow
def test_other_processes_compile_all_that_a_first_run_needs(tmp_path, small_water_file):
    script = "import sys\nfrom mdlite.cli import main\ntry: main()\nfinally: assert 'numba' not in sys.modules"
    words = "run", small_water_file, "--backend", "cpu", "--threads", "2", "--steps", "20", "--seed", "1", "--output"
    python("-c", script, *words, tmp_path / "cold", MDLITE_CACHE=str(tmp_path / "cache"))
    python("-m", "mdlite", *words, tmp_path / "usual")
    assert (tmp_path / "cold.gro").read_bytes() == (tmp_path / "usual.gro").read_bytes()


def test_a_warm_start_waits_for_no_large_library(tmp_path, small_water_file):
    script = "import sys\nfrom mdlite.cli import main\ntry: main()\nfinally: print(*sys.modules)"
    words = "run", small_water_file, "--backend", "cpu", "--threads", "1", "--steps", "20", "--output"
    for prefix in "cold", "warm":
        loaded = set(python("-c", script, *words, tmp_path / prefix).stdout.split())
    assert "numpy" in loaded and not {"numba", "scipy"} & loaded


def test_a_job_that_fails_in_another_process_only_lacks_its_result(monkeypatch):
    assert sorted(in_processes(math.sqrt, [-1, 4, 9], 2)) == [2, 3]
    monkeypatch.setattr(sys, "executable", "no such program")
    assert in_processes(math.sqrt, [4, 9], 2) == []


def test_kernels_are_cached_for_each_version_of_numba(monkeypatch):
    key = compiler._toolchain.__wrapped__
    present = key()
    monkeypatch.setattr(importlib.metadata, "version", lambda name: "0.1")
    assert key() != present


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path, monkeypatch):
    monkeypatch.setenv("MDLITE_CACHE", str(tmp_path))
    remember("file", b"kept")
    remember("file/below", b"lost")
    assert (recall("file"), recall("file/below")) == (b"kept", None)


def test_an_impossible_width_is_refused(tmp_path, small_water_file):
    done = mdlite_in(tmp_path, "energy", small_water_file, "--backend", "cpu", env=os.environ | {"MDLITE_LANES": "5"})
    assert (done.returncode, "MDLITE_LANES is 5" in done.stderr) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize("lanes", ["4", "8", "16"])
def test_every_width_passes_the_tests_of_the_kernels(lanes):
    files = [
        HERE / f"test_{name}.py"
        for name in ("maps", "fft", "electrostatics", "pair_list", "molecule_pairs", "dynamics")
    ]
    chosen = "-k", "cpu or on_being_observed", *files, HERE / "test_many_cores.py"
    python("-m", "pytest", "-q", "-p", "no:cacheprovider", *chosen, MDLITE_LANES=lanes)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("triple", "processor", "lanes", "instruction"),
    [
        ("x86_64-unknown-linux-gnu", "skylake-avx512", "16", r"vfmadd\w+ps\s+%zmm"),
        ("arm64-apple-macosx13", "apple-m1", "4", r"fmla\.4s"),
    ],
)
def test_kernels_compile_to_the_vectors_of_other_processors(
    tmp_path, small_water_file, triple, processor, lanes, instruction
):
    words = "-m", "tests.core.cross_compile", triple, processor, small_water_file
    assembly = python(*words, MDLITE_CACHE=str(tmp_path), MDLITE_LANES=lanes).stdout
    assert len(re.findall(instruction, assembly)) > len(re.findall(r"vfmadd\w+ss|fmadd\s+s", assembly))  # scalar ones
    assert not re.search(r"\b_?(fma|floor|rint|sqrt|exp)f\b", assembly)  # no lane-by-lane calls to the C library
