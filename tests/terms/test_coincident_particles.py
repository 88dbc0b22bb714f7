"""Particles in one place: Go-Martini's sites, and the ends of a bond without length."""

from dataclasses import replace

import numpy as np
import pytest

import mdlite
from mdlite.system import Interactions

TOPOLOGY = """
[ defaults ]
1 1
[ atomtypes ]
B 72 0 A 0 0
G 0 0 A 0 0
[ nonbond_params ]
B B 1 0.2 0.001
G G 1 0.5 0.004
[ moleculetype ]
M 1
[ atoms ]
1 B 1 M B 1 0
{}
[ system ]
Two beads
[ molecules ]
M 2
"""
SITE = "2 G 1 M C 1 0\n[ virtual_sitesn ]\n2 1 1"


def load(tmp_path, second_atom):
    """The molecules are 0.5 nm apart."""
    atoms = [f"    1M        {name}    1{x:8.3f}   1.000   1.000" for x in (1, 1.5) for name in "BC"]
    (tmp_path / "conf.gro").write_text("\n".join(["Two beads", "4", *atoms, "3 3 3\n"]))
    (tmp_path / "topol.top").write_text(TOPOLOGY.format(second_atom))
    (tmp_path / "a.mdp").write_text("vdw-modifier = None")
    return mdlite.load(tmp_path / "conf.gro", top=tmp_path / "topol.top", mdp=tmp_path / "a.mdp")


@pytest.mark.parametrize(
    ("second_atom", "c6", "c12"),
    [(SITE, 0.7, 0.005), ("2 B 1 M C 1 0\n[ bonds ]\n1 2 1 0 800", 0.8, 0.004)],
    ids=["site", "bond"],
)
def test_only_the_pairs_between_molecules_act(tmp_path, second_atom, c6, c12, backend):
    result = mdlite.evaluate(*load(tmp_path, second_atom), backend=backend, threads=1)
    assert result.potential == pytest.approx(c12 * 2**12 - c6 * 2**6, rel=1e-5)
    assert result.forces[2:].sum(axis=0) == pytest.approx([12 * c12 * 2**13 - 6 * c6 * 2**7, 0, 0], abs=0.005)


def test_infinite_energies_are_refused(tmp_path):
    system, settings = load(tmp_path, SITE)
    with pytest.raises(mdlite.InputError, match=r"atoms 1 and 2.* exclusions"):
        mdlite.evaluate(replace(system, charges=np.ones(4)), settings, backend="cpu")
    stretched = {"fene_bond": Interactions(np.array([[0, 2]]), np.array([[0.45, 30.0]]))}
    with pytest.raises(mdlite.InputError, match=r"FENE bond between atoms 1 and 3 is 0\.5 nm"):
        mdlite.evaluate(replace(system, terms=stretched), settings, backend="cpu")
