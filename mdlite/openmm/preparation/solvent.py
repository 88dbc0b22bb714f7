"""A rhombic dodecahedron of water, with ions."""

import math
import string
from typing import Any

import numpy as np
import openmm
from openmm import unit

from mdlite.errors import InputError
from mdlite.openmm.conversion import convert
from mdlite.openmm.preparation.forcefields import ForceField
from mdlite.openmm.preparation.report import Report, counted
from mdlite.system import System

DODECAHEDRON = np.array([[1, 0, 0], [0, 1, 0], [0.5, 0.5, math.sqrt(0.5)]])
NARROWEST = 3.0  # cut-offs across, which leaves room for the pair list's buffer and for the box to shrink
LARGEST_VOLUME = 20_000  # nm^3, or about 2 million atoms


class _Solute:
    """Stands in for the force field, from which Modeller reads the solute's radii and net charge.

    It would read them from the NonbondedForce, where CHARMM has no radii, and put water inside the protein.
    """

    def __init__(self, system: System) -> None:
        c6, c12 = system.c6.diagonal()[system.atom_types], system.c12.diagonal()[system.atom_types]
        sigmas = np.divide(c12, c6, out=np.zeros(len(system)), where=c6 > 0) ** (1 / 6)
        self._system, force = openmm.System(), openmm.NonbondedForce()
        for charge, sigma in zip(system.charges.tolist(), sigmas.tolist()):
            self._system.addParticle(1.0)
            force.addParticle(charge, sigma, 1.0)
        self._system.addForce(force)

    def createSystem(self, *_: object, **__: object) -> Any:
        return self._system


def solvate(model: Any, field: ForceField, padding: float, salt: float, report: Report) -> None:
    """`padding` lies between the faces of the box and a sphere about the solute, however that turns."""
    field.add_sites(model)
    solute = convert(field.create_system(model.topology, periodic=False), model.topology, model.positions).system
    is_water = solute.residue_names == "HOH"
    held = solute.positions if is_water.all() else solute.positions[~is_water]
    radius = np.linalg.norm(held - (held.min(axis=0) + held.max(axis=0)) / 2, axis=1).max()
    width = max(2 * (radius + padding), NARROWEST * field.cutoff)
    box = width * DODECAHEDRON
    if (volume := np.linalg.det(box)) > LARGEST_VOLUME:
        raise InputError(
            f"the solute is {2 * radius:.0f} nm across, so its box would hold {volume:,.0f} nm³, and the limit is "
            f"{LARGEST_VOLUME:,}. Check the coordinates, or keep fewer chains with --chains."
        )
    first_chain, first_residue = model.topology.getNumChains(), model.topology.getNumResidues()
    vectors = tuple(openmm.Vec3(*row) for row in box.tolist())
    model.addSolvent(_Solute(solute), boxVectors=vectors, ionicStrength=salt * unit.molar)
    field.add_sites(model)

    chains = list(model.topology.chains())
    free = [name for name in "WI" + string.ascii_uppercase + string.digits if all(name != each.id for each in chains)]
    for chain, name in zip(chains[first_chain:], [*free, " ", " "]):
        chain.id = name
        for number, residue in enumerate(chain.residues()):
            residue.id = str(number % 9999 + 1)  # as many as a PDB file has columns for
    report.say("Box", f"a rhombic dodecahedron {width:.2f} nm wide, with {width / 2 - radius:.2f} nm about the solute")
    added = ", ".join(counted(list(model.topology.residues())[first_residue:]))
    charge = round(solute.charges.sum(), 3) + 0
    report.say("Solvent", f"{added}, for the solute's {charge:g} e and {salt:g} mol/l of NaCl")
