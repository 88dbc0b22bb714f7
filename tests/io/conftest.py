import shutil
from pathlib import Path

import pytest

from mdlite.loading import load

DATA = Path(__file__).parents[1] / "data"


class Inputs:
    """A folder of input files."""

    def __init__(self, folder):
        self.folder = folder

    def append(self, name, text):
        with (self.folder / name).open("a", encoding="utf-8") as file:
            file.write(text + "\n")

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new, 1))

    def load(self, **more):
        files = {"top": self.folder / "topol.top", "mdp": self.folder / "grompp.mdp"}
        if (self.folder / "restraint.gro").exists():
            files["restraints"] = self.folder / "restraint.gro"
        return load(self.folder / "conf.gro", **files | more)


@pytest.fixture
def stored():
    """Opens a folder of tests/data by its relative path."""
    return lambda name: Inputs(DATA / name)


@pytest.fixture
def amides(tmp_path):
    """A copy to edit: two amides of 8 atoms, 8 waters, Na and Cl."""
    return Inputs(shutil.copytree(DATA / "files/base", tmp_path / "amides"))
