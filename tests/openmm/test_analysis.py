"""A System as an MDAnalysis Universe, and frames with the solute in the middle."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import mdlite
from mdlite.io.centering import Centering
from mdlite.io.whole import Unwrapper
from mdlite.io.xtc import XtcWriter
from mdlite.mdanalysis import to_universe
from mdlite.physics.box import wrapped

PEPTIDE = Path(__file__).parents[2] / "inputs/peptide"


@pytest.fixture(scope="module")
def peptide():
    return mdlite.load(PEPTIDE / "conf.gro", top=PEPTIDE / "topol.top")


def test_a_universe_has_the_topologys_masses_charges_and_bonds(peptide, tmp_path):
    system = peptide[0]
    universe = to_universe(replace(system, positions=wrapped(system.positions, system.box)[0]))
    protein = universe.select_atoms("protein")
    assert protein.total_charge() == pytest.approx(3) and universe.atoms.masses == pytest.approx(system.masses)
    assert len(universe.residues) == 11 + 1184 + 3 and len(universe.atoms.fragments) == 1 + 1184 + 3
    assert set(universe.atoms.elements) == {"C", "H", "N", "O", "Cl"} and universe.bonds.values().max() < 1.7
    assert universe.dimensions[3:] == pytest.approx([60, 60, 90], abs=0.01)

    writer = XtcWriter(tmp_path / "a.xtc")
    writer.write(0, 0.0, system.positions[protein.ix] + 1, system.box)
    writer.close()
    part = to_universe(system, tmp_path / "a.xtc", tmp_path / "a.xtc", group="Protein")
    assert len(part.trajectory) == 2 and len(part.bonds) == len(protein.bonds)
    assert part.atoms.positions == pytest.approx(10 * system.positions[protein.ix] + 10, abs=0.01)


def test_centring_joins_a_complex_and_moves_atoms_only_by_box_vectors(peptide):
    system, settings = peptide
    solute = np.flatnonzero(~np.isin(system.residue_names, ["SOL", "CL"]))
    in_tail = np.isin(system.links, solute[system.residue_numbers[solute] > 27])
    system = replace(system, links=system.links[in_tail[:, 0] == in_tail[:, 1]])  # two chains
    center = Centering(system, replace(settings, frame_center="solute"), Unwrapper(system))
    middle, start = system.box.sum(axis=0) / 2, system.positions[solute]
    for shift in np.random.default_rng(1).uniform(-5, 5, (5, 3)):
        found = center(wrapped(system.positions + shift, system.box)[0], system.box)
        assert found[solute] == pytest.approx(start - start.mean(axis=0) + middle)
        moves = (found - system.positions) @ np.linalg.inv(system.box)
        assert moves - moves[0] == pytest.approx(np.rint(moves - moves[0]), abs=1e-9)
    ions = found[system.residue_names == "CL"] - middle
    images = ions[:, None] + np.array(list(product((-1, 0, 1), repeat=3))) @ system.box
    assert np.linalg.norm(ions, axis=1) == pytest.approx(np.linalg.norm(images, axis=2).min(axis=1))


def test_an_unknown_group_is_named(peptide):
    system, settings = peptide
    with pytest.raises(mdlite.InputError, match=r"no group 'Protien' to centre. Did you mean 'Protein'"):
        Centering(system, replace(settings, frame_center="Protien"), Unwrapper(system))
