"""A few steps through every hand-written kernel, small enough for oclgrind to interpret."""

import warnings
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import mdlite
from mdlite.backends import open_device
from mdlite.backends.interface import Request
from mdlite.engine.stepping.trial import Trial

lines = (Path(__file__).parents[2] / "inputs" / "water.gro").read_text().splitlines()[2:-1]
molecules = zip(lines[::3], lines[1::3], lines[2::3])
kept = [line for atoms in molecules if max(map(float, atoms[0][20:44].split())) < 1.05 for line in atoms]
with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):  # of the shorter cut-offs
    Path(folder, "tiny.gro").write_text(
        "\n".join(["Water", str(len(kept)), *kept, "1.5 1.5 1.5 0 0 0.2 0 0.1 0.1", ""])
    )
    system, settings = mdlite.load(Path(folder, "tiny.gro"))

device = open_device("opencl", Request(len(system)))
for changes, steps in ({"barostat": "c-rescale"}, 1), ({"coulomb": "reaction-field", "barostat": "no"}, 8):
    frames = Trial(system, replace(settings, **changes), device, "builtin").frames(steps, steps)
    expected = Trial(system, replace(settings, **changes), open_device("cpu", Request(1)), "builtin").frames(
        steps, steps
    )
    for name, value in expected[-1].energies.items():  # in this box, 0.1 kJ/mol of one virial element is 1 bar
        limit = 1.0 if name.startswith(("Pres-", "Surf")) else 0.1
        np.testing.assert_allclose(frames[-1].energies[name], value, atol=limit, err_msg=name)
    print(device.name)
