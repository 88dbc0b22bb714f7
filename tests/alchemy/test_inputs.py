"""What becomes of the keys, of couple-moltype and of `decouple`, and what is refused. Nothing here is compiled."""

import itertools
import pickle
from dataclasses import replace

import numpy as np
import pytest
from core.systems import ROOT, evaluate

import mdlite
from mdlite.formula import Vector
from mdlite.io.saved import read_saved, save
from mdlite.physics.box import Box
from mdlite.physics.long_separations import image_within
from mdlite.run.changes import _in_system

from .inputs import COUPLED, MIDWAY, ONE_LAMBDA, load

pytestmark = pytest.mark.filterwarnings("ignore::mdlite.InputWarning")


def test_decouple_does_what_couple_moltype_does(tmp_path):
    wanted, _ = load(tmp_path, COUPLED)
    system, settings = mdlite.decouple(*load(tmp_path, f"{COUPLED}|free-energy=no"), range(9))
    assert not [*_in_system(wanted, system)]
    states = settings.free_energy.states[:, 2:4]
    assert states[[0, -1]].tolist() == [[0, 0], [1, 1]] and (states[states[:, 1] > 0, 0] == 1).all()


def test_a_state_b_is_saved_and_pickled(tmp_path):
    system, settings = load(tmp_path, "constraints=h-bonds", new_mass="20")
    save(tmp_path / "hybrid.mdlite", system, settings)
    for again, same in read_saved(tmp_path / "hybrid.mdlite"), pickle.loads(pickle.dumps((system, settings))):
        assert not [*_in_system(system, again)] and same.free_energy == settings.free_energy
        assert again.state_b.constraints.parameters.tolist() == [[0.151]]


def test_an_atom_whose_two_types_behave_alike_is_not_perturbed(tmp_path):
    assert load(tmp_path)[0].state_b.atoms.tolist() == [0, 2, 4, 6, 7, 8]


def test_coulomb_is_softened_unasked_only_if_there_is_one_vector(tmp_path):
    assert load(tmp_path, ONE_LAMBDA)[1].free_energy.softens_coulomb
    keys = f"{ONE_LAMBDA}|fep-lambdas=0 0 1|temperature-lambdas=0 0 0"
    assert not load(tmp_path, keys)[1].free_energy.softens_coulomb


def test_slow_growth_stops_where_the_potential_ends():
    assert mdlite.FreeEnergy(initial_lambda=0.5, delta_lambda=-0.1).lambdas(0, 10)[0] == 0
    assert mdlite.FreeEnergy(initial_lambda=0.5, delta_lambda=0.1).lambdas(0, 10)[0] == 1.5
    assert mdlite.FreeEnergy(initial_lambda=0.5, delta_lambda=0.1, alpha=0.5).lambdas(0, 10)[0] == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("init-lambda-state=5", "init-lambda-state"),
        ("init-lambda=0.5", "either init-lambda or init-lambda-state"),
        ("init-lambda=0.5|init-lambda-state=-1", "fep-lambdas alone"),
        ("coul-lambdas=0 1", "2 coul-lambdas, 5 vdw-lambdas"),
        ("vdw-lambdas=0 0 0 1 1.2", "at most 1"),
        ("vdw-lambdas=0 0 0 nan 1", "nan"),
        (MIDWAY, "in state 2, a soft core would let charges meet"),
        ("sc-r-power=48", "Use 6"),
        ("free-energy=expanded", "--lambdas all"),
        (f"{COUPLED}|couple-moltype=CHAIM", "CHAIN"),
        ("vdwtype=PME", "not supported with LJ-PME"),
    ],
)
def test_refused_keys(tmp_path, keys, message):
    with pytest.raises(mdlite.InputError, match=message):
        evaluate(*load(tmp_path, keys), "cpu")


def test_couple_moltype_is_never_ignored(tmp_path):
    save(tmp_path / "plain.mdlite", *load(tmp_path, f"{COUPLED}|free-energy=no"))
    load(tmp_path, COUPLED)
    with pytest.raises(mdlite.InputError, match=r"couple-moltype.*mdlite.decouple"):
        mdlite.load(tmp_path / "plain.mdlite", mdp=tmp_path / "grompp.mdp")


@pytest.mark.parametrize(("atoms", "message"), [("Ligand", "no group"), ([500], "no atom 500"), ([0], "already")])
def test_refused_selections(tmp_path, atoms, message):
    with pytest.raises(mdlite.InputError, match=message):
        mdlite.decouple(*load(tmp_path), atoms)


def test_a_rerun_cannot_follow_slow_growth():
    system, settings = mdlite.load(ROOT / "inputs/water.gro")
    settings = replace(settings, free_energy=mdlite.FreeEnergy(initial_lambda=0, delta_lambda=0.1))
    with pytest.raises(mdlite.InputError, match="delta-lambda"):
        next(mdlite.rerun(system, settings, []))


@pytest.mark.parametrize("reach", [0.8, 1.0, 1.29, 1.6, np.inf])
@pytest.mark.parametrize(
    "box",
    [
        [[2.6, 0, 0], [0, 2.6, 0], [1.3, 1.3, 1.84]],
        [[2.6, 0, 0], [0.87, 2.45, 0], [-0.87, 1.22, 2.12]],
        [[2.6, 0, 0], [1.3, 2.25, 0], [0, 0, 0]],
    ],
    ids=["dodecahedron", "octahedron", "hexagon between walls"],
)
def test_the_image_within_reach_is_the_shortest(box, reach):
    box, separations = np.array(box), np.random.default_rng(1).uniform(-2, 2, (2000, 3))
    shifts = np.array([*itertools.product(range(-3, 4), repeat=3)]) @ box
    shortest = np.linalg.norm(separations[:, None] + shifts, axis=2).min(axis=1)
    found = image_within(reach, Vector(*separations.T), Box.of(box), box).length()
    np.testing.assert_allclose(found[shortest < reach], shortest[shortest < reach])
