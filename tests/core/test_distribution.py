"""What a user gets: the example input and the installed package."""

import os
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

import mdlite
from mdlite.cli.examples import examples

from .systems import ROOT, WATER, simulate


def test_the_example_box_is_liquid_spce_water():
    system, settings = mdlite.load(WATER)
    energies = simulate(system, settings, "cpu").frame().energies
    assert len(system.settles) == 884 and system.velocities is not None
    assert energies["Density"] == pytest.approx(997, abs=0.1)
    assert energies["Temperature"] == pytest.approx(300, abs=18)  # three standard deviations
    assert energies["Potential"] / 884 == pytest.approx(-46.7, abs=0.6)


def test_the_examples_are_copied_to_a_new_folder_only(tmp_path):
    examples(tmp_path / "inputs")
    assert (tmp_path / "inputs/peptide/md.mdp").read_bytes() == (ROOT / "inputs/peptide/md.mdp").read_bytes()
    (tmp_path / "inputs/water.gro").write_text("edited")
    with pytest.raises(mdlite.InputError, match="exists already"):
        examples(tmp_path / "inputs")
    assert (tmp_path / "inputs/water.gro").read_text() == "edited"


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
    call(sys.executable, "-m", "build", "--outdir", "dist", source)  # the sdist, and the wheel from that
    tracked = call(*git, "ls-files", "mdlite", "kernels", "inputs").split()
    wanted = {str(Path("mdlite", name.removeprefix("mdlite/"))) for name in tracked} - {"mdlite/kernels/README.md"}
    with zipfile.ZipFile(*tmp_path.glob("dist/*.whl")) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == wanted
    venv.create(programs.parent, with_pip=True)
    for requirement, compiles in (*tmp_path.glob("dist/*.whl"), True), (f"git+{source.as_uri()}", False):
        call(programs / "pip", "install", "--only-binary", ":all:", requirement)
        shutil.rmtree(tmp_path / "inputs", ignore_errors=True)
        call(programs / "mdlite", "examples")
        output = call(
            programs / "mdlite", "run", "inputs/water.gro", "--steps", "20", "--backend", "cpu", "--threads", "1"
        )
        assert "20 steps in" in output and ("Compiling" in output) == compiles
        call(programs / "pip", "uninstall", "--yes", "mdlite")
