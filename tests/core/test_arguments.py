"""An argument of the wrong type is refused by name."""

from dataclasses import replace

import numpy as np
import pytest

import mdlite
from mdlite import nano

TUBE = nano.nanotube(5, 5, 0.5)
PAIR = nano.parameterize(TUBE, "uff")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nano.write("a.xyz", PAIR[0]), "write: structure must be a Structure, not a System"),
        (lambda: nano.write(TUBE, "a.xyz"), "path must be text or a path, not a Structure"),
        (lambda: nano.parameterize("a.xyz", "uff"), "structure must be a Structure, not 'a.xyz'"),
        (lambda: nano.parameterize(TUBE, None), "forcefield must be text"),
        (lambda: nano.parameterize(TUBE, "uff", cutoff="1"), "cutoff must be a number or None"),
        (lambda: nano.nanotube(5.5, 5, 1), "n must be a whole number"),
        (lambda: nano.water(TUBE), "size must be 3 finite numbers"),
        (lambda: nano.diamond(1, 3), "shape must be text or a function"),
        (lambda: nano.solvate(PAIR), "solute must be a Structure"),
        (lambda: TUBE.turned("z", "90"), "degrees must be a number"),
        (lambda: TUBE.select("C"), "where must be a function"),
        (lambda: nano.save("a.mdlite", TUBE, PAIR[1]), "system must be a System"),
        (lambda: mdlite.load(PAIR[0]), "conf must be text or a path"),
        (lambda: mdlite.minimize(*PAIR, reporter=1), "reporter must be a function"),
        (lambda: mdlite.Simulation(*PAIR[::-1]), "Simulation: system must be a System, not a Settings"),
        (lambda: mdlite.Simulation(*PAIR, threads="2"), "threads must be a whole number"),
        (lambda: mdlite.Ensemble(*PAIR, temperatures=300), "temperatures must be a sequence"),
        (lambda: mdlite.Ensemble([TUBE], PAIR[1]), "each item a System"),
        (lambda: mdlite.with_term(TUBE, "bond", abs, [0, 1]), "system must be a System"),
        (lambda: mdlite.evaluate(PAIR, None), "evaluate: system must be a System, not a tuple"),
        (lambda: mdlite.Settings(time_step="0.002"), "Settings: time_step must be a number"),
        (lambda: mdlite.Settings(baths=mdlite.Bath()), "baths must be a sequence"),
        (lambda: mdlite.Bath("System", None), "temperature must be a number"),
        (lambda: nano.Anchor(TUBE), "a Structure is not an array"),
        (lambda: mdlite.evaluate(replace(PAIR[0], c6=None), PAIR[1]), "c6 must be a numpy array"),
        (lambda: TUBE + 1, "only a Structure"),
    ],
)
def test_wrong_types(call, message):
    with pytest.raises(mdlite.InputError, match=message):
        call()


def test_numbers_of_any_type_will_do():
    assert len(nano.nanotube(np.int8(5), 5.0, np.array(0.5)).turned("z", np.array(90))) == len(TUBE)
