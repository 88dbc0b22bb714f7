"""The stored inputs give GROMACS's energies when the arrays are evaluated naively."""

import json
from pathlib import Path

import numpy as np
import pytest

from mdlite.errors import InputError

DATA = Path(__file__).parents[1] / "data"
EXPECTED = {path.parent.relative_to(DATA).as_posix(): json.loads(path.read_text()) for path in DATA.glob("*/*/*.json")}
CASES = sorted(name for name in EXPECTED if name.startswith("cases"))
READABLE = sorted(name for name in EXPECTED if name.startswith("files") and "refuse" not in EXPECTED[name])
LEFT_TO_THE_ENGINE = {"files/bad_too_long_range"}
REFUSED = sorted({name for name in EXPECTED if "refuse" in EXPECTED[name]} - LEFT_TO_THE_ENGINE)
COULOMB = 138.93545764438198


def coordinate(system, atoms):
    """The distance, angle or dihedral of each row of atoms."""
    steps = np.diff(system.positions[atoms], axis=1)
    steps = (steps - np.rint(steps @ np.linalg.inv(system.box)) @ system.box).swapaxes(0, 1)
    lengths = np.linalg.norm(steps, axis=2)
    if len(steps) == 1:
        return lengths[0]
    if len(steps) == 2:
        return np.arccos(-np.sum(steps[0] * steps[1], axis=1) / lengths.prod(axis=0))
    near, far = np.cross(steps[0], steps[1]), np.cross(steps[1], steps[2])
    return np.arctan2(lengths[1] * np.sum(steps[0] * far, axis=1), np.sum(near * far, axis=1))


def harmonic(x, rest, k):
    return k / 2 * (x - rest) ** 2


def periodic(phi, phase, k, multiplicity):
    return k * (1 + np.cos(multiplicity * phi - phase))


FORMULAS = [
    ("harmonic_bond", "Bond", harmonic),
    ("harmonic_potential", "Harmonic Pot.", harmonic),
    ("morse_bond", "Morse", lambda r, rest, depth, beta: depth * (1 - np.exp(beta * (rest - r))) ** 2),
    ("pair", "LJ-14", lambda r, c6, c12, charges: c12 / r**12 - c6 / r**6),
    ("pair", "Coulomb-14", lambda r, c6, c12, charges: COULOMB * charges / r),
    ("harmonic_angle", "Angle", harmonic),
    ("cosine_angle", "G96Angle", lambda angle, rest, k: harmonic(np.cos(angle), np.cos(rest), k)),
    ("periodic_dihedral", "Proper Dih.", periodic),
    ("periodic_improper", "Per. Imp. Dih.", periodic),
    ("harmonic_improper", "Improper Dih.", harmonic),
    ("ryckaert_bellemans", "Ryckaert-Bell.", lambda phi, *c: sum(c[n] * (-np.cos(phi)) ** n for n in range(6))),
]


def bonded_energies(system):
    return {
        name: formula(coordinate(system, term.atoms), *term.parameters.T).sum()
        for kind, name, formula in FORMULAS
        if (term := system.terms.get(kind))
    }


def reaction_field_energy(system, settings):
    pairs = np.transpose(np.triu_indices(len(system), 1))
    r, cutoff = coordinate(system, pairs), settings.coulomb_cutoff
    ordinary = ~np.isin(pairs @ [len(system), 1], system.exclusions @ [len(system), 1])
    k = (settings.epsilon_rf - 1) / (2 * settings.epsilon_rf + 1) / cutoff**3
    shift = 1 / cutoff + k * cutoff**2
    types = tuple(system.atom_types[pairs].T)
    energies = COULOMB * system.charges[pairs].prod(axis=1) * (ordinary / r + k * r**2 - shift)
    energies += ordinary * (system.c12[types] / r**12 - system.c6[types] / r**6)
    return energies[r < cutoff].sum() - COULOMB * shift / 2 * np.sum(system.charges**2)


def test_all_inputs_are_present():
    assert (len(CASES), len(READABLE), len(REFUSED)) == (13, 28, 11)


@pytest.mark.parametrize("name", CASES)
def test_case(stored, name):
    system, settings = stored(name).load()
    expected = EXPECTED[name]
    assert len(system) == expected["n_atoms"]
    assert sum(map(len, system.virtual_sites.values())) == expected["n_virtual_sites"]
    assert not settings.dynamics_refusals
    wanted = {name: expected["energies"][name] for _, name, _ in FORMULAS if name in expected["energies"]}
    assert bonded_energies(system) == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("name", READABLE)
def test_file_gives_the_potential(stored, name):
    system, settings = stored(name).load()
    potential = sum(bonded_energies(system).values()) + reaction_field_energy(system, settings)
    assert potential == pytest.approx(EXPECTED[name]["potential"], abs=0.005)


@pytest.mark.parametrize("name", REFUSED)
def test_file_is_refused(stored, name):
    with pytest.raises(InputError) as refusal:
        stored(name).load()
    message = str(refusal.value).replace(str(DATA / name), "").lower()
    assert any(word in message for word in EXPECTED[name]["refuse"])
