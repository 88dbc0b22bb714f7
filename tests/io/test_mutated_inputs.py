"""A damaged input gives a finite system or an InputError that names a file."""

import random
import re

import numpy as np
import pytest

from mdlite.errors import InputError

JUNK = (
    b"0 -1 9 1e400 1e29 nan 99999999999999999999 . [ ] # ; \\ = X \xff \x00 \xc2\xb2 #else [atoms] [molecules]".split()
)


def mutate(data, chance):
    pieces = re.split(chance.choice([rb"(\s+)", rb"(?<=\n)", rb"(?s)(.)"]), data)
    here, there = chance.randrange(len(pieces)), chance.randrange(len(pieces))
    pieces[here] = chance.choice([b"", pieces[there], pieces[here] * 2, chance.choice(JUNK), chance.choice(JUNK)])
    return b"".join(pieces[: there if chance.random() < 0.05 else None])


@pytest.mark.parametrize("name", ["conf.gro", "topol.top", "amide.itp", "params.itp", "grompp.mdp", "index.ndx"])
def test_mutations(amides, name):
    amides.append("index.ndx", "[ Pair ]\n1 2\n[ Ions ]\n41 42")
    amides.append("grompp.mdp", "tcoupl = v-rescale\ntc-grps = AMD Water_and_ions\ntau-t = 1 1\nref-t = 300 300")
    amides.append("grompp.mdp", "freezegrps = Pair\nfreezedim = Y Y N\nmass-repartition-factor = 2\ndefine = -DA=1")
    path, chance = amides.folder / name, random.Random(name)
    original = path.read_bytes()
    for _ in range(200):
        path.write_bytes(mutate(original, chance))
        try:
            system, _ = amides.load(index=amides.folder / "index.ndx")
        except InputError as error:
            assert str(amides.folder) in str(error)
        else:
            arrays = [system.positions, system.box, system.c12, *(term.parameters for term in system.terms.values())]
            assert all(np.isfinite(array).all() for array in arrays)
