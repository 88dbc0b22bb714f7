"""Chiral carbons and peptide bonds, which no simulation will correct. PDBFixer alone builds them either way round."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import openmm

from mdlite.openmm.preparation.report import Report, label

# A chiral atom, and three neighbours whose triple product about it is positive in the natural amino acid.
ALPHA_CARBON = "CA", "N", "C", "CB"
BETA_CARBONS = {"ILE": ("CB", "CA", "CG1", "CG2"), "THR": ("CB", "CA", "OG1", "CG2")}
# Energies in kJ/mol, of the steps a, b and c along four atoms. PDBFixer takes steps of 5 fs, so they have no singular
# angle, and rise only linearly with a large `error`, which is 0 in the natural form and 2 in the other.
_STEPS = ";".join(f"{step}{axis} = {axis}{n + 1} - {axis}{n}" for n, step in enumerate("abc", 1) for axis in "xyz")
CHIRAL_ENERGY = (
    "150 * sqrt(1 + error^2); error = max(1 - product / 0.0025, 0);"
    f"product = ax * (by * cz - bz * cy) + ay * (bz * cx - bx * cz) + az * (bx * cy - by * cx); {_STEPS}"
)
TRANS_ENERGY = (  # `product` is (a x b) . (b x c), which follows the cosine of omega
    "200 * sqrt(1 + error^2); error = max(1 + product / 0.0003, 0);"
    "product = (ax * bx + ay * by + az * bz) * (bx * cx + by * cy + bz * cz)"
    f" - (ax * cx + ay * cy + az * cz) * (bx^2 + by^2 + bz^2); {_STEPS}"
)


def _indices(topology: Any) -> dict[Any, dict[str, int]]:
    return {residue: {atom.name: atom.index for atom in residue.atoms()} for residue in topology.residues()}


def _chiral_centers(topology: Any) -> Iterator[tuple[str, list[int]]]:
    for residue, atoms in _indices(topology).items():
        for names in filter(None, [ALPHA_CARBON, BETA_CARBONS.get(residue.name)]):
            if set(names) <= atoms.keys():
                yield f"{names[0]} of {label(residue)}", [atoms[name] for name in names]


def _peptide_bonds(topology: Any) -> Iterator[tuple[Any, list[int]]]:
    """The residue after each, and the atoms of omega."""
    for (first, before), (second, after) in pairwise(_indices(topology).items()):
        if first.chain is second.chain and {"N", "CA", "C"} <= before.keys() & after.keys():
            yield second, [before["CA"], before["C"], after["N"], after["CA"]]


class NaturalForms:
    """A generator for an OpenMM ForceField, whose forces favour L amino acids and trans peptide bonds."""

    def __init__(self, topology: Any, incomplete: Any) -> None:
        """They act on the atoms of `topology` that the `incomplete` one lacks. The others cannot move."""
        known = {(label(atom.residue), atom.name) for atom in incomplete.atoms()}
        self._built = {atom.index for atom in topology.atoms() if (label(atom.residue), atom.name) not in known}
        self._topology = topology

    def createForce(self, system: Any, *others: object) -> None:
        for energy, find in (CHIRAL_ENERGY, _chiral_centers), (TRANS_ENERGY, _peptide_bonds):
            force = openmm.CustomCompoundBondForce(4, energy)
            for _, atoms in find(self._topology):
                if self._built.intersection(atoms):
                    force.addBond(atoms, [])
            system.addForce(force)


def check_stereochemistry(topology: Any, positions: np.ndarray, report: Report) -> None:
    """Molecules must be whole. A cis bond to proline is common, and is no fault."""
    faults = [
        f"{name} is mirrored"
        for name, (center, *others) in _chiral_centers(topology)
        if np.linalg.det(positions[others] - positions[center]) < 0
    ]
    for residue, atoms in _peptide_bonds(topology):
        first, axis, last = np.diff(positions[atoms], axis=0)
        if residue.name != "PRO" and np.cross(first, axis) @ np.cross(axis, last) > 0:
            faults.append(f"the peptide bond to {label(residue)} is cis")
    if faults:
        report.warn(f"{'; '.join(faults)}. If the file has it so, it may be meant. If not, try another --seed.")
