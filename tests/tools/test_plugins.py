"""The package of docs/extending.md, installed by pip beside mdlite."""

import json
import os
import subprocess
import sys

import pytest
from core.systems import ROOT, WATER
from manual.pages import blocks

import mdlite

EXTRA_ENTRIES = """
absent = "no_such_module:Provider"
function = "double_fft:rfftn"
numpy = "no_such_module:Provider"

[project.entry-points."mdlite.backend"]
unfinished = "no_such_module:Device"
"""
TELLTALE = """
def rfftn(grid, transform=rfftn):
    print("double_fft was called", file=__import__("sys").stderr)
    return transform(grid)
"""


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    source, target = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("target")
    code = {block.language: block.code for block in blocks(ROOT / "docs/extending.md")}
    (source / "pyproject.toml").write_text(code["toml"] + EXTRA_ENTRIES)
    (source / "double_fft.py").write_text(code["python"] + TELLTALE)
    offline = "--no-index", "--no-deps", "--no-build-isolation"
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", target, source], check=True)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(target), str(ROOT)])}
    return lambda *words: subprocess.run(
        [sys.executable, "-m", "mdlite", *words], env=environment, capture_output=True, text=True
    )


def test_an_installed_provider_computes_the_mesh(command):
    done = command("energy", WATER, "--threads", "1", "--fft", "double", "--json")
    wanted = mdlite.evaluate(*mdlite.load(WATER), threads=1)
    assert "double_fft was called" in done.stderr
    assert json.loads(done.stdout)["energies"] == pytest.approx(wanted.energies, rel=2e-6)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("other", "numpy, scipy, absent, double, function\n"),
        ("absent", "No module named 'no_such_module'. Mend, update or uninstall the package double-fft."),
        ("function", "double_fft:rfftn is not a class"),
    ],
)
def test_a_faulty_provider_is_explained(command, name, message):
    done = command("energy", WATER, "--threads", "1", "--fft", name)
    assert done.returncode == 2 and message in done.stderr


def test_a_faulty_backend_does_not_hide_the_others(command):
    lines = command("devices").stdout.splitlines()
    assert lines[0].startswith("cpu") and lines[-1].startswith("unfinished") and "cannot be loaded" in lines[-1]
