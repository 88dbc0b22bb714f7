from pathlib import Path

import pytest

import mdlite

HERE = Path(__file__).parent


@pytest.fixture
def chains():
    """A system with the common terms and sites, and settings whose energy is smooth at the cut-off."""
    folder = HERE / "data/every_term"
    mdp = folder / "reaction_field_scaled_centre/grompp.mdp"
    return mdlite.load(folder / "conf.gro", top=folder / "topol.top", mdp=mdp, restraints=folder / "restraint.gro")


@pytest.fixture
def rarer_chains():
    """A system with the other terms and sites."""
    folder = HERE / "data/rarer_terms"
    files = {"top": folder / "topol.top", "mdp": folder / "grompp.mdp", "restraints": folder / "restraint.gro"}
    return mdlite.load(folder / "conf.gro", **files)


@pytest.fixture
def case():
    """Loads a reference case by its name."""

    def load(name):
        folder = HERE.parent / "data/cases" / name
        return mdlite.load(folder / "conf.gro", top=folder / "topol.top", mdp=folder / "grompp.mdp")

    return load
