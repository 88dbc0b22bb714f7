"""Energies, forces and virials against double-precision GROMACS."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import mdlite

DATA, OWN_DATA = Path(__file__).parents[1] / "data", Path(__file__).parent / "data"


def folders(parent):
    return [pytest.param(file.parent, id=file.parent.name) for file in sorted(parent.glob("*/expected.json"))]


def evaluate(folder, backend, mdp=None):
    restraints = folder / "restraint.gro"
    system, settings = mdlite.load(
        folder / "conf.gro",
        top=folder / "topol.top",
        mdp=mdp or folder / "grompp.mdp",
        restraints=restraints if restraints.exists() else None,
    )
    return mdlite.evaluate(system, settings, backend=backend, threads=1)


def assert_agrees(result, folder):
    """Forces and virial may be off by twice as much as mixed-precision GROMACS is, where that is recorded."""
    expected, forces = json.loads((folder / "expected.json").read_text()), np.load(folder / "forces.npy")
    for name in expected["energies"].keys() | result.energies.keys():
        wanted = expected["energies"].get(name, 0.0)
        assert result.energies.get(name, 0.0) == pytest.approx(wanted, abs=0.05 + 2e-5 * abs(wanted)), name
    mixed = expected.get("mixed_precision", defaultdict(float))
    force_error = np.linalg.norm(result.forces - forces) / np.linalg.norm(forces)
    assert force_error <= max(1e-5, 2 * mixed["force_relative_rms_error"])
    if expected["virial"] is None:  # GROMACS's would hold that of constraints
        return
    virial = np.array(expected["virial"])
    assert np.abs(result.virial - virial).max() <= max(0.1 + 2e-5 * np.abs(virial).max(), 2 * mixed["virial_max_error"])


@pytest.mark.parametrize("folder", folders(DATA / "cases") + folders(OWN_DATA))
def test_case(folder, backend):
    assert_agrees(evaluate(folder, backend), folder)


@pytest.mark.parametrize("variant", folders(OWN_DATA / "every_term"))
def test_every_term(variant, backend):
    assert_agrees(evaluate(variant.parent, backend, variant / "grompp.mdp"), variant)


@pytest.mark.parametrize("folder", folders(DATA / "files"))
def test_file_as_users_write_it(folder, backend):
    expected = json.loads((folder / "expected.json").read_text())
    if "refuse" in expected:
        with pytest.raises(mdlite.InputError) as refusal:
            evaluate(folder, backend)
        assert any(word in str(refusal.value).replace(str(folder), "").lower() for word in expected["refuse"])
    else:
        assert evaluate(folder, backend).potential == pytest.approx(expected["potential"], abs=0.02)
