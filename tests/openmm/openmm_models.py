"""Models cut from the villin that ships with OpenMM, and OpenMM's own answers for them.

This folder has no __init__.py, with which it would hide OpenMM itself.
"""

import io
from functools import cache
from pathlib import Path

import numpy as np
import openmm
from openmm import app, unit

import mdlite
from mdlite.validation.references import relative_error

FILES = {
    "ff14SB": ("amber14-all.xml", "amber14/tip3p.xml"),
    "ff19SB": ("amber19-all.xml", "amber19/opc.xml"),
    "CHARMM36": ("charmm36.xml", "charmm36/water.xml"),
}


@cache
def forcefield(*files):
    return app.ForceField(*FILES.get(files[0], files))


@cache
def villin():
    """With 2,761 waters and two ions."""
    return app.PDBFile(str(Path(app.__file__).parent / "data/test.pdb"))


def model(keep):
    """The residues of which `keep` approves."""
    result = app.Modeller(villin().topology, villin().positions)
    result.delete([residue for residue in result.topology.residues() if not keep(residue)])
    return result


def dry_villin():
    return model(lambda residue: residue.index < 35)


def waters(count=60):
    return model(lambda residue: 37 <= residue.index < 37 + count)


def pdb_lines(first=1, last=6, hydrogens=False):
    """Residues of villin, which starts LEU SER ASP GLU ASP PHE LYS ALA VAL PHE, as a crystal structure has them."""
    piece, text = model(lambda residue: first <= residue.index + 1 <= last), io.StringIO()
    piece.delete([atom for atom in piece.topology.atoms() if atom.element.symbol == "H" and not hydrogens])
    for residue in piece.topology.residues():
        residue.chain.id, residue.id = "A", str(residue.index + first)
    app.PDBFile.writeModel(piece.topology, piece.positions, text, keepIds=True)
    return [line for line in text.getvalue().splitlines() if line.startswith("ATOM")]


def force_of(system, kind):
    return next(force for force in system.getForces() if isinstance(force, kind))


def reference(system, positions):
    """The potential and the forces of the Reference platform."""
    context = openmm.Context(system, openmm.VerletIntegrator(0.001), openmm.Platform.getPlatformByName("Reference"))
    context.setPositions(positions)
    context.computeVirtualSites()
    state = context.getState(energy=True, forces=True)
    results = state.getPotentialEnergy(), state.getForces(asNumpy=True)
    return [each.value_in_unit_system(unit.md_unit_system) for each in results]


def assert_agree(converted, source, positions, energy=0.5):
    potential, forces = reference(source, positions)
    result, atoms = mdlite.evaluate(*converted, threads=1), np.flatnonzero(converted[0].masses)
    error = relative_error(result.forces[atoms], forces[atoms])
    print(f"forces {error:.1e}, energy {result.potential - potential:.3f} of {potential:.0f}")
    assert error < 1e-4
    assert abs(result.potential - potential) < energy
