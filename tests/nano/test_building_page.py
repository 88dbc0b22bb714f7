"""The examples of docs/building.md."""

import re
import runpy
from pathlib import Path

import numpy as np
from typer.testing import CliRunner

import mdlite
from mdlite import nano
from mdlite.cli import app

PAGE = (Path(__file__).parents[2] / "docs/building.md").read_text(encoding="utf-8")


def test_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL))
    Path("example.py").write_text(blocks["python"])
    names = runpy.run_path("example.py")
    assert np.abs(nano.read("bearing.xyz").positions - names["relaxed"].positions).max() < 1e-12
    for command in blocks["sh"].splitlines():
        assert CliRunner().invoke(app, command.split()[1:], catch_exceptions=False).exit_code == 0
    assert np.genfromtxt("md.csv", delimiter=",", skip_header=1)[-1, 0] == 200
    assert np.linalg.norm(np.load("forces.npy"), axis=1).max() < names["settings"].force_tolerance
    assert len(mdlite.load("water.gro")[0].settles) == 400
