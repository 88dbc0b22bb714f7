"""The manual's routes from OpenMM and AMBER, against OpenMM's Reference platform."""

import math
from pathlib import Path

import openmm
import pytest
from manual.pages import ROOT, blocks
from openmm import app, unit

import mdlite
from mdlite.validation.references import relative_error

pytestmark = pytest.mark.slow

MDP = """
define = -DFLEXIBLE
coulombtype = PME
pme-order = 5
ewald-rtol = {}
fourier-nx = {}
fourier-ny = {}
fourier-nz = {}
coulomb-modifier = None
vdw-modifier = None
"""


def reference(system, positions):
    """The potential, the forces, and the .mdp file that should give them."""
    (nonbonded,) = (force for force in system.getForces() if isinstance(force, openmm.NonbondedForce))
    nonbonded.setUseDispersionCorrection(False)
    context = openmm.Context(system, openmm.VerletIntegrator(0.001), openmm.Platform.getPlatformByName("Reference"))
    context.setPositions(positions)
    state = context.getState(getEnergy=True, getForces=True)
    alpha, *grid = nonbonded.getPMEParametersInContext(context)
    results = state.getPotentialEnergy(), state.getForces(asNumpy=True)
    return *(each.value_in_unit_system(unit.md_unit_system) for each in results), MDP.format(math.erfc(alpha), *grid)


def test_an_exported_protein_has_openmms_forces(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(ROOT / "docs/other-tools.md"):
        if block.language == "python" and "parmed" in block.code:
            exec(block.code, names)
    from_amber = app.AmberPrmtopFile("villin.prmtop").createSystem(app.PME, rigidWater=False)
    for name, system, positions in [
        ("villin", names["built"], names["pdb"].positions),
        ("amber", from_amber, app.AmberInpcrdFile("villin.inpcrd").positions),
    ]:
        potential, forces, mdp = reference(system, positions)
        Path("same.mdp").write_text(mdp)
        result = mdlite.evaluate(*mdlite.load(f"{name}.gro", top=f"{name}.top", mdp="same.mdp"), threads=1)
        print(name, "forces", relative_error(result.forces, forces), "potential", result.potential / potential - 1)
        assert relative_error(result.forces, forces) < 1e-4
        assert result.potential == pytest.approx(potential, rel=1e-5)
