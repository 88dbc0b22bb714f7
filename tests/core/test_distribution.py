"""What a user gets: the example input, the documented example, and the installed package."""

import os
import re
import shutil
import subprocess
import sys
import venv

import pytest

import mdlite

from .systems import ROOT, WATER, simulate


def test_the_example_box_is_liquid_spce_water():
    system, settings = mdlite.load(WATER)
    energies = simulate(system, settings, "cpu").frame().energies
    assert len(system.settles) == 884 and system.velocities is not None
    assert energies["Density"] == pytest.approx(997, abs=0.1)
    assert energies["Temperature"] == pytest.approx(300, abs=18)  # three standard deviations
    assert energies["Potential"] / 884 == pytest.approx(-46.7, abs=0.6)


def test_the_python_example_runs(tmp_path, monkeypatch):
    shutil.copytree(WATER.parent, tmp_path / "inputs")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)), names)
    assert names["result"].forces.shape == (2652, 3)
    assert names["temperatures"][:3] == pytest.approx([300] * 3, abs=25)
    assert (tmp_path / "water.csv").read_text().splitlines()[-1].startswith("400,")


@pytest.mark.slow
def test_a_wheel_and_a_git_url_install_and_run_outside_the_checkout(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def call(*words):
        variables = environment | {"MDLITE_CACHE": str(tmp_path / "cache")}
        done = subprocess.run(words, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    source, programs = tmp_path / "source", tmp_path / "environment/bin"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "tests", "build", "*.egg-info", "__pycache__"))
    git = "git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for words in ["init"], ["add", "."], ["commit", "-m", "Copy the source"]:
        call(*git, *words)
    call(sys.executable, "-m", "build", "--outdir", "dist", source)
    venv.create(programs.parent, with_pip=True)
    for requirement, compiles in (*tmp_path.glob("dist/*.whl"), True), (f"git+{source.as_uri()}", False):
        call(programs / "pip", "install", "--only-binary", ":all:", requirement)
        output = call(programs / "mdlite", "run", WATER, "--steps", "20", "--backend", "cpu", "--threads", "1")
        assert "20 steps in" in output and ("Compiling" in output) == compiles
        call(programs / "pip", "uninstall", "--yes", "mdlite")
