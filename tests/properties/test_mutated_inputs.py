"""A damaged input gives a finite system or an InputError that names a file."""

import random
import re
import shutil

import numpy as np
import pytest

import mdlite
from mdlite import nano
from mdlite.engine.diagnostics.input_checks import prepared
from tests.core.systems import ROOT
from tests.nano.test_files import FORMALDEHYDE

pytestmark = pytest.mark.filterwarnings("error", "ignore::mdlite.InputWarning")

TRIES = 200
WORDS = b"0 -1 9 0.0 1e400 1e29 -1e29 1e-29 nan 999999999999 99999999999999999999 X #else [atoms] [molecules]"
JUNK = [*WORDS.split(), *(bytes([code]) for code in b'.-,[]#;\\=" \t\n\r\xff\0'), "²".encode(), "٣".encode()]
MORE = {
    "index.ndx": "[ Pair ]\n1 2\n[ Ions ]\n41 42\n",
    "grompp.mdp": """
        tcoupl = v-rescale\ntc-grps = AMD Water_and_ions\ntau-t = 1 1\nref-t = 300 300\nfreezegrps = Pair
        freezedim = Y Y N\nmass-repartition-factor = 2\ndefine = -DHELD=1\nannealing = single no
        annealing-npoints = 2 0
        annealing-time = 0 1\nannealing-temp = 5 9\npcoupl = c-rescale\nref-p = 1\ncompressibility = 1e-5
    """,
    "params.itp": """
        #define soft 0.3 \\\n 10\n[ nonbond_params ]\nC O 1 0.3 0.5\n[ pairtypes ]\nCT3 C 1 0.3 0.5
        [ cmaptypes ]\nCT3 CT2 CT2 C N 1 2 2 \\\n1 2 3 4
    """,
    "amide.itp": """
        #ifdef HELD\n[ position_restraints ]\n1 1 5 5 5\n#else\n#error no\n#endif\n[ bonds ]\n1 8 6 soft
        [ cmap ]\n1 2 3 4 6 1\n[ pairs ]\n1 8 2 1 0.1 0.2 0.3 0.4\n[ constraints ]\n1 3 2 0.25
    """,
    "topol.top": "[ intermolecular_interactions ]\n[ bonds ]\n1 41 6 0.3 5\n",
}
STRUCTURES = FORMALDEHYDE | {
    "extxyz": FORMALDEHYDE["xyz"].replace(
        "\n\n", '\nLattice="12 0 0 1 12 0 0 2 12" pbc="T T F" Properties=species:S:1:pos:R:3\n'
    )
}


def mutate(data, chance):
    pieces = re.split(chance.choice([rb"(\s+)", rb"(?<=\n)", rb"(?s)(.)"]), data)
    here, there = chance.randrange(len(pieces)), chance.randrange(len(pieces))
    pieces[here] = chance.choice([b"", pieces[there], pieces[here] * 2, chance.choice(JUNK), chance.choice(JUNK)])
    return b"".join(pieces[: there if chance.random() < 0.05 else None])


def check_mutations(path, load):
    original, chance, loaded = path.read_bytes(), random.Random(path.name), 0
    prepared(*load())
    for _ in range(TRIES):
        path.write_bytes(mutate(original, chance))
        try:
            system, settings = load()
        except mdlite.InputError as error:
            assert str(path.parent) in str(error)
            continue
        loaded += 1
        arrays = [system.positions, system.box, system.c12, *(term.parameters for term in system.terms.values())]
        assert all(np.isfinite(array).all() for array in arrays)
        try:
            prepared(system, settings)
        except mdlite.InputError as error:
            assert re.search("cut-off|overlap|limit|finite numbers", str(error))
    assert 0 < loaded < TRIES


@pytest.mark.parametrize("name", ["conf.gro", *MORE])
def test_files_of_gromacs(tmp_path, name):
    folder = shutil.copytree(ROOT / "tests/data/files/base", tmp_path / "base")
    for other, text in MORE.items():
        with (folder / other).open("a") as file:
            file.write(text)
    files = {"top": folder / "topol.top", "mdp": folder / "grompp.mdp", "index": folder / "index.ndx"}
    check_mutations(folder / name, lambda: mdlite.load(folder / "conf.gro", **files))


def test_water_without_a_topology(tmp_path):
    atoms = (ROOT / "inputs/water.gro").read_text().splitlines()[2:8]
    (tmp_path / "a.gro").write_text("\n".join(["", "6", *atoms, "3 3 3 0 0 1 0 1 1"]))
    check_mutations(tmp_path / "a.gro", lambda: mdlite.load(tmp_path / "a.gro"))


@pytest.mark.parametrize("suffix", STRUCTURES)
def test_structures(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    path.write_text(STRUCTURES[suffix])
    check_mutations(path, lambda: mdlite.load(path, forcefield="uff"))


def test_saved_systems(tmp_path):
    path = tmp_path / "a.mdlite"
    nano.save(path, *nano.parameterize(nano.Structure(["H", "H"], [[0, 0, 0], [0, 0, 0.07]]), "uff"))
    check_mutations(path, lambda: mdlite.load(path))
