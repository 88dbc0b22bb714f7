from pathlib import Path

import pytest

import mdlite

HERE = Path(__file__).parent


@pytest.fixture
def chains():
    """A system with every term and site, and settings whose energy is smooth at the cut-off."""
    folder = HERE / "data/every_term"
    mdp = folder / "reaction_field_scaled_centre/grompp.mdp"
    return mdlite.load(folder / "conf.gro", top=folder / "topol.top", mdp=mdp, restraints=folder / "restraint.gro")


@pytest.fixture
def case():
    """Loads a reference case by its name."""

    def load(name):
        folder = HERE.parent / "data/cases" / name
        return mdlite.load(folder / "conf.gro", top=folder / "topol.top", mdp=folder / "grompp.mdp")

    return load
