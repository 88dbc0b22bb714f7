"""Systems small enough for the lane emulator."""

import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from core.systems import ROOT, WATER

import mdlite
from mdlite.physics.box import pair_separations
from mdlite.system import Interactions


@cache
def water():
    """A corner of the example, with a gap that keeps its periodic images from clashing. No two grid axes are alike."""
    lines = WATER.read_text().splitlines()[2:-1]
    molecules = zip(lines[::3], lines[1::3], lines[2::3])
    kept = [line for atoms in molecules if max(map(float, atoms[0][20:44].split())) < 1.4 for line in atoms]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "corner.gro")
        path.write_text("\n".join(["Some water", str(len(kept)), *kept, "1.68 1.68 1.68", ""]))
        system, settings = mdlite.load(path)
    return system, replace(settings, coulomb_cutoff=0.65, vdw_cutoff=0.65, pme_grid=(15, 16, 18))


@cache
def chains():
    """Every bonded term and virtual site, constraints, PME, a thermostat, and a barostat that acts every other step."""
    folder = ROOT / "tests/terms/data/every_term"
    mdp = folder / "reaction_field_scaled_centre/grompp.mdp"
    system, settings = mdlite.load(
        folder / "conf.gro", top=folder / "topol.top", mdp=mdp, restraints=folder / "restraint.gro"
    )
    # A bond of the first chain is solved on its own, and the whole of the second by LINCS.
    pairs = np.array([[0, 1], *([atom, atom + 1] for atom in range(18, 25))], np.int32)
    bonds = pair_separations(system.positions, pairs, system.box)
    system = replace(system, constraints=Interactions(pairs, np.linalg.norm([*bonds], axis=0)[:, None]))
    coupling = dict(thermostat="v-rescale", baths=(mdlite.Bath(),), barostat="c-rescale", barostat_interval=2)
    settings = replace(settings, draw_velocities=True, draw_seed=1)
    return system, replace(settings, coulomb="pme", pme_grid=(15, 16, 18), time_step=0.002, **coupling)


def chains_without_mesh():
    """A GPU runs each of its batches in one launch, which in this skewed box a barostat would rule out."""
    system, settings = chains()
    return system, replace(settings, coulomb="reaction-field", barostat="no", buffer_tolerance=1e-7)
