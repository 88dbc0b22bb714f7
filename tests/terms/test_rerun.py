"""The energies of a trajectory's frames, and their parts between energy groups."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from MDAnalysis.lib.formats.libmdaxdr import TRRFile
from typer.testing import CliRunner

import mdlite
from mdlite import nano
from mdlite.cli import app
from mdlite.io.columns import read_columns

GROMOS = Path(__file__).parent / "data/gromos"
TRAJECTORY = GROMOS / "three_frames.xtc"


def with_groups(tmp_path, groups):
    (tmp_path / "a.mdp").write_text(f"{(GROMOS / 'grompp.mdp').read_text()}\nenergygrps = {groups}\n")
    return mdlite.load(GROMOS / "conf.gro", top=GROMOS / "topol.top", mdp=tmp_path / "a.mdp")


def test_every_column_is_that_of_gromacs(tmp_path, backend):
    system, settings = with_groups(tmp_path, "Backbone SideChain")
    (tmp_path / "again.csv").write_text("earlier")
    files = [GROMOS / "conf.gro", TRAJECTORY, "--top", GROMOS / "topol.top", "--mdp", tmp_path / "a.mdp"]
    words = ["rerun", *files, "--backend", backend, "--threads", 1, "--output", tmp_path / "again"]
    CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert (tmp_path / "#again.csv.1#").read_text() == "earlier"

    columns, expected = read_columns(tmp_path / "again.csv"), json.loads(TRAJECTORY.with_suffix(".json").read_text())
    assert columns.keys() == {"step", "time", *expected}
    assert columns["step"].tolist() == [0, 50, 100]
    for name, values in expected.items():
        assert columns[name] == pytest.approx(values, rel=2e-6, abs=0.005), name

    with TRRFile(str(tmp_path / "again.trr")) as file:
        *_, last = file
    alone = mdlite.evaluate(replace(system, positions=last.x, box=last.box), settings, backend=backend, threads=1)
    assert not alone.group_energies
    assert np.linalg.norm(last.f - alone.forces) < 1e-4 * np.linalg.norm(alone.forces)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tip3p_nacl_dodecahedron", "chains", "chains in vacuum"])
def test_a_groups_own_energy_is_that_of_its_atoms_alone(case, chains, name):
    """With PME, and with virtual sites in a triclinic box and in none."""
    system, settings = chains if name.startswith("chains") else case(name)
    if name.endswith("vacuum"):
        system = replace(system, box=np.zeros((3, 3)), terms={})
        settings = replace(settings, dispersion_correction="no", barostat="no", restraint_scaling="no")
    some = np.arange(len(system)) % 5 < 2
    system, settings = replace(system, groups={"A": np.flatnonzero(some)}), replace(settings, energy_groups=("A",))
    given = mdlite.Frame(7, 0.5, {}, system.box, system.positions)
    (frame,) = mdlite.rerun(system, settings, [given], backend="cpu", threads=1)
    for pair, kept in ("A-A", some), ("rest-rest", ~some):
        alone = mdlite.evaluate(replace(system, charges=system.charges * kept), settings, backend="cpu", threads=1)
        assert frame.energies[f"Coul-SR:{pair}"] == pytest.approx(alone.energies["Coulomb (SR)"], rel=2e-6, abs=0.01)


@pytest.mark.parametrize(
    ("changes", "term"),
    [
        ({"plain_ewald": True, "pme_spacing": 0.6}, "Coul. recip."),
        pytest.param({"coulomb": "reaction-field", "vdw": "pme"}, "LJ recip.", marks=pytest.mark.slow),
    ],
)
def test_the_waves_and_the_grid_stay_those_of_the_first_box(changes, term):
    system, settings = nano.parameterize(nano.water(2.1), "uff")
    settings = replace(settings, **changes)
    larger = replace(system, positions=1.2 * system.positions, box=1.2 * system.box)
    given = mdlite.Frame(0, 0.0, {}, larger.box, larger.positions)
    (frame,) = mdlite.rerun(system, settings, [given], backend="cpu", threads=1)
    first_sizes = (6, 6, 6) if settings.plain_ewald else (20, 20, 20)
    expected = mdlite.evaluate(larger, replace(settings, pme_grid=first_sizes), backend="cpu", threads=1)
    assert frame.energies[term] == pytest.approx(expected.energies[term], rel=1e-6)


@pytest.mark.parametrize(
    ("groups", "message"), [("Protein Ligand", "no group 'Ligand'"), ("Protein Backbone", "atom 1 is in both")]
)
def test_faulty_groups_refuse_only_a_rerun(tmp_path, groups, message):
    system, settings = with_groups(tmp_path, groups)
    assert not settings.dynamics_refusals
    with pytest.raises(mdlite.InputError, match=rf"energygrps.*{message}"):
        next(mdlite.rerun(system, settings, TRAJECTORY, backend="cpu", threads=1))


def test_a_faulty_frame_is_named(tmp_path):
    system, settings = with_groups(tmp_path, "")
    frames = [mdlite.Frame(40, 0.0, {}, system.box / 2, system.positions)]
    with pytest.raises(mdlite.InputError, match=r"step 40: .* too long for this box"):
        next(mdlite.rerun(system, settings, frames, backend="cpu", threads=1))
