"""Input past a limit is refused before the work that it asks for."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import mdlite
from mdlite import limits
from tests.core.systems import PLAIN, jittered_lattice, particles

BOX = "   2.60000   2.80000   3.00000"


def refused(amides, message):
    with pytest.raises(mdlite.InputError, match=message):
        mdlite.evaluate(*amides.load(), backend="cpu")


def add_molecule(amides, types, bonds="", depth=1):
    """One of it, with an atom of each of `types`, after all the others."""
    atoms = "".join(f"{number} {name} 1 BIG C {number} 0 12\n" for number, name in enumerate(types, 1))
    amides.append("amide.itp", f"[ moleculetype ]\nBIG {depth}\n[ atoms ]\n{atoms}[ bonds ]\n{bonds}")
    amides.append("topol.top", "BIG 1")
    amides.edit("conf.gro", "   42\n", f"{42 + len(types)}\n")
    lines = (
        f"    1BIG      C    1{x:8.3f}{y:8.3f}   0.001\n" for x, y in np.c_[divmod(np.arange(len(types)), 200)] / 99
    )
    amides.edit("conf.gro", BOX, "".join(lines) + BOX)


def test_the_manual_states_every_limit():
    manual = (Path(__file__).parents[2] / "docs/inputs.md").read_text().partition("## Limits")[2]
    stated = {float(number.replace(",", "")) for number in re.findall(r"\d[\d,]*(?:e\d+)?", manual)}
    assert {name for name in dir(limits) if name.isupper() and getattr(limits, name) not in stated} == {"MEMORY"}


def test_counts_of_molecules_add_up(amides):
    amides.append("topol.top", "SOL 10000000\n" * 1000)
    refused(amides, "line 41: .* up to 50,000,000 atoms")


def test_files_that_double_at_each_level(amides):
    for level in range(40):
        amides.append(f"{level}.itp", f'#include "{level + 1}.itp"\n' * 2 + ";" * 10_000)
    amides.append("40.itp", "")
    amides.append("amide.itp", '#include "0.itp"')
    refused(amides, "included again add over")


def test_a_long_macro_on_many_lines(amides):
    amides.append("amide.itp", f"#define LONG {'x' * 50_000}\n[ bonds ]\n" + "1 8 5 LONG\n" * 1000)
    refused(amides, "long macros")


def test_a_dihedral_type_without_end(amides):
    amides.append("params.itp", "".join(f"O O O O 9 0 {k} 1\n" for k in range(1000)))
    refused(amides, "over 100 terms")


def test_an_atom_that_is_bound_to_all_others(amides):
    add_molecule(amides, ["C"] * 7000, "".join(f"1 {other} 5\n" for other in range(2, 7001)), depth=10**9)
    refused(amides, r"amide.itp, line \d+: .* Lower nrexcl")


@pytest.mark.parametrize("distinct", [3, 4001])
def test_a_type_for_each_atom(amides, distinct):
    rows = (f"T{number} 12 0 A 0.3 {1 + number % distinct}\n" for number in range(4001))
    amides.append("params.itp", "[ atomtypes ]\n" + "".join(rows))
    add_molecule(amides, [f"T{number}" for number in range(4001)])
    if distinct > limits.ATOM_TYPES:
        refused(amides, "4,011 atom types differ")
    else:
        assert amides.load()[0].c6.shape == (13, 13)


@pytest.mark.parametrize(
    ("box", "message"), [("1e9 3 3", "line 45: the box is past the limit"), ("1900 1900 1900", "a PME grid of 16384")]
)
def test_a_huge_box(amides, box, message):
    amides.edit("conf.gro", BOX, box)
    amides.edit("grompp.mdp", "reaction-field", "pme")
    refused(amides, message)


def test_memory(amides, monkeypatch):
    monkeypatch.setattr(limits, "MEMORY", 15_000)
    refused(amides, "42 atoms. A run would need")
    monkeypatch.setattr(limits, "MEMORY", 2_000)
    refused(amides, "amide.itp, line 2: the 136 terms and exclusions")


def test_a_huge_cutoff():
    positions = jittered_lattice(np.random.default_rng(0), 64, 14 * np.eye(3))
    settings = replace(PLAIN, coulomb_cutoff=100.0, vdw_cutoff=100.0)
    with pytest.raises(mdlite.InputError, match=r"3\.4e\+10 pairs of atoms lie within the cut-off of 100 nm"):
        mdlite.evaluate(particles(positions, np.zeros(3)), settings, backend="cpu")


@pytest.mark.parametrize("cutoff", [1.1, 900.0])
def test_the_longest_box_gives_the_energy_of_vacuum(amides, backend, cutoff):
    system, settings = amides.load()
    system = replace(system, positions=system.positions + 1)
    settings = replace(settings, coulomb_cutoff=cutoff, vdw_cutoff=cutoff)
    vacuum, boxed = (
        mdlite.evaluate(replace(system, box=length * np.eye(3)), settings, backend=backend, threads=1).potential
        for length in (0, limits.BOX_LENGTH)
    )
    assert boxed == pytest.approx(vacuum, abs=0.01)
