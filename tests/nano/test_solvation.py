"""Solutes in water: its density, salt and charges."""

from dataclasses import replace

import numpy as np
import pytest

import mdlite
from mdlite import nano
from mdlite.nano.cell import close_pairs
from tests.core.systems import evaluate, simulate

HYDROXIDE = nano.Structure(["O", "H"], [[0, 0, 0], [0.097, 0, 0]], formal_charges=[-1, 0])


def test_graphene_takes_about_its_own_thickness_from_the_water():
    sheet = nano.graphene(2.2, periodic="xy")
    wet = nano.solvate(sheet)
    oxygens = wet.positions[wet.select(element="O")]
    area, height = wet.cell[0, 0] * wet.cell[1, 1], wet.cell[2, 2]
    assert 0.3 < height - len(oxygens) / 33.33 / area < 0.35  # graphite's layers are 0.335 nm apart
    assert close_pairs(oxygens, sheet.positions, wet.cell, 0.4)[2].min() > 0.28
    distances = close_pairs(oxygens, oxygens, wet.cell, 0.3)[2]
    assert distances[distances > 1e-6].min() > 0.24


@pytest.mark.slow
def test_water_far_from_graphene_settles_at_the_density_of_the_bulk():
    sheet = nano.graphene(2.2, periodic="xy")
    system, settings = nano.parameterize(nano.solvate(sheet), "uff")
    system = replace(system, jigs=(nano.Anchor(np.arange(len(sheet))),), terms={})
    simulation, counts = simulate(system, replace(settings, time_step=0.003), "cpu"), []
    area, height = system.box[0, 0] * system.box[1, 1], system.box[2, 2]

    def count(frame):
        counts.append((abs(frame.positions[system.atom_names == "OW", 2] % height - height / 2) < 0.28).sum())

    simulation.run(2000)
    simulation.add_reporter(count, 20, atoms=True)
    simulation.run(60_000)
    assert np.mean(counts) * 18.015 * 1.66054 / (0.56 * area) == pytest.approx(997, rel=0.015)


def test_salt_and_counter_ions_survive_the_files(tmp_path):
    salty = nano.solvate(HYDROXIDE, 3, salt=0.5, neutralize=True)
    assert (len(salty.select(element="Na")), len(salty.select(element="Cl"))) == (9, 8)  # 0.5 mol/L in 27 nm^3: 8.1
    ions = salty.positions[salty.select(part=2)]
    assert len(close_pairs(ions, ions, salty.cell, 0.5)[0]) == len(ions)
    with pytest.warns(mdlite.InputWarning, match="1 atoms are point charges"):
        system, settings = nano.parameterize(salty, "uff")
    assert system.charges[0] == -1 and system.charges.sum() == pytest.approx(0, abs=1e-9)
    nano.save(tmp_path / "a.mdlite", system, settings)
    for name in "a.xyz", "a.pdb":
        nano.write(tmp_path / name, salty)
    for path in tmp_path.iterdir():
        again = nano.read(path)
        assert np.array_equal(again.formal_charges, salty.formal_charges) and len(again.bonds) == len(salty.bonds)


@pytest.mark.slow
def test_salt_water_has_the_energy_that_its_gro_file_gives(tmp_path):
    brine = nano.solvate(HYDROXIDE, 2.3, salt=1)[2:]
    nano.write(tmp_path / "brine.gro", brine)
    loaded, settings = mdlite.load(tmp_path / "brine.gro")
    built = replace(nano.parameterize(brine, "uff")[0], positions=loaded.positions)
    assert evaluate(built, settings, "cpu").energies == pytest.approx(
        evaluate(loaded, settings, "cpu").energies, rel=1e-5
    )


def test_charges_that_do_not_act_or_cancel_are_warned_of():
    with pytest.warns(mdlite.InputWarning, match="exert no Coulomb force") as caught:
        notes = nano.parameterize(HYDROXIDE, "uff")[1].notes
    assert caught[0].filename == __file__ and str(caught[0].message) in notes
    with pytest.warns(mdlite.InputWarning) as caught:
        nano.parameterize(nano.solvate(HYDROXIDE, 1.5), "uff")
    assert "net charge is -1 e" in str(caught[-1].message)


@pytest.mark.parametrize(
    ("build", "compressibility"),
    [
        (lambda: nano.diamond(1.1, periodic="xyz"), (1e-6, 1e-6)),
        (lambda: nano.water(1.2), (4.5e-5, 4.5e-5)),
        (lambda: nano.solvate(nano.graphene(1.2, periodic="xy")), (1e-6, 4.5e-5)),
    ],
)
def test_a_solid_gets_a_solids_compressibility(build, compressibility):
    assert nano.parameterize(build(), "uff")[1].compressibility == compressibility
