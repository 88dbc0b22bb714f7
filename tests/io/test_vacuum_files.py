from dataclasses import replace

import numpy as np
import pytest

import mdlite
from mdlite import nano
from mdlite.io.gro import write_gro

COULOMB = 138.93545764438198


def coulomb_sum(system):
    first, second = np.triu_indices(len(system), 1)
    ordinary = ~np.isin(first * len(system) + second, system.exclusions @ [len(system), 1])
    distances = np.linalg.norm(system.positions[first] - system.positions[second], axis=1)
    return COULOMB * np.sum(ordinary * system.charges[first] * system.charges[second] / distances)


@pytest.mark.parametrize("route", ["pbc = no", "a box of zeros"])
def test_all_pairs_interact_and_no_images(amides, route):
    if route == "pbc = no":
        (amides.folder / "grompp.mdp").write_text("pbc = no\nrcoulomb = 0\nrvdw = 0\nnstlist = 0\nns-type = simple")
        system, settings = amides.load()
    else:
        write_gro(amides.folder / "conf.gro", replace(amides.load()[0], box=np.zeros((3, 3))))
        system, settings = amides.load(mdp=None)
        assert "vacuum" in " ".join(settings.notes)
    assert not system.box.any()
    energies = mdlite.evaluate(system, settings, backend="cpu", threads=1).energies
    assert energies["Coulomb (SR)"] == pytest.approx(coulomb_sum(system), abs=0.005)


def test_pme_needs_a_box(amides):
    amides.edit("grompp.mdp", "pbc = xyz", "pbc = no")
    amides.edit("grompp.mdp", "reaction-field", "pme")
    with pytest.raises(mdlite.InputError, match=r"line 12 \(coulombtype\): pme needs a box"):
        mdlite.evaluate(*amides.load(), backend="cpu")


def test_a_periodic_structure_cannot_be_in_vacuum(tmp_path):
    nano.write(tmp_path / "a.xyz", nano.graphene(1, periodic="xy"))
    (tmp_path / "a.mdp").write_text("pbc = no\nrcoulomb = 0\nrvdw = 0")
    with pytest.raises(mdlite.InputError, match=r"pbc = no, but .*a\.xyz is periodic"):
        mdlite.load(tmp_path / "a.xyz", mdp=tmp_path / "a.mdp", forcefield="uff")
