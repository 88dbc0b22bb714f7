"""Add the missing heavy atoms, and the hydrogens."""

import math
from typing import Any

import numpy as np
from openmm import app

from mdlite.openmm.preparation.report import Report, label
from mdlite.openmm.preparation.stereochemistry import NaturalForms
from mdlite.openmm.values import explained, plain

METALS = "Mg", "Mn", "Fe", "Co", "Ni", "Cu", "Zn", "Cd", "Hg"
COORDINATION = 0.28  # nm from a metal to an atom that it binds
# An atom that binds a metal has no hydrogen: Modeller's variant for each. To Modeller, CYX is also the thiolate.
BOUND_VARIANTS = {("HIS", "ND1"): "HIE", ("HIS", "NE2"): "HID", ("CYS", "SG"): "CYX"}
# The pH at which Modeller gives a side chain its usual state
USUAL_RANGES = {"ASP": (4.4, math.inf), "GLU": (4.4, math.inf), "LYS": (-math.inf, 10), "CYS": (-math.inf, 8.5)}
# By AMBER's names: the hydrogens that a residue has, and that it lacks, in each state that is worth a mention.
STATES = {
    "HIP": ("HIS", {"HD1", "HE2"}, set()),
    "HID": ("HIS", {"HD1"}, {"HE2"}),
    "HIE": ("HIS", {"HE2"}, {"HD1"}),
    "ASH": ("ASP", {"HD2"}, set()),
    "GLH": ("GLU", {"HE2"}, set()),
    "LYN": ("LYS", set(), {"HZ3"}),
    "CYM": ("CYS", set(), {"HG"}),
}


def heavy_atom_positions(fixer: Any) -> np.ndarray:
    """Of all but the water."""
    atoms = (atom for atom in fixer.topology.atoms() if atom.residue.name != "HOH")
    return np.array(plain(fixer.positions))[[atom.index for atom in atoms if atom.element != app.element.hydrogen]]


def add_heavy_atoms(fixer: Any, seed: int, report: Report) -> None:
    fixer.findMissingAtoms()
    missing = {residue: [atom.name for atom in atoms] for residue, atoms in fixer.missingAtoms.items()}
    for residue, names in fixer.missingTerminals.items():
        missing[residue] = missing.get(residue, []) + names
    report.say_each(
        "Built", (f"{label(residue)} ({' '.join(names)})" for residue, names in missing.items()), "atoms of "
    )

    def with_natural_forms(topology: Any, water: bool) -> Any:
        """The soft force field in which PDBFixer relaxes its new atoms. It has no public way to add to that."""
        forcefield = type(fixer)._createForceField(fixer, topology, water)
        forcefield.registerGenerator(NaturalForms(topology, fixer.topology))
        return forcefield

    fixer._createForceField = with_natural_forms
    with explained("the missing atoms cannot be placed", "Try another --seed, or a lower --longest-loop."):
        fixer.addMissingAtoms(seed=seed % (2**31 - 1) + 1)  # to OpenMM, 0 asks for a random seed


def add_hydrogens(fixer: Any, ph: float, report: Report) -> Any:
    """Returns a Modeller. PDBFixer's own method would look each ion and ligand up on the network."""
    model, positions = app.Modeller(fixer.topology, fixer.positions), np.array(plain(fixer.positions))
    variants, before = _variants(model.topology, positions, ph, report), model.topology.getNumAtoms()
    model.addHydrogens(pH=ph, variants=variants, platform=fixer.platform)
    report.say("Hydrogens", f"{model.topology.getNumAtoms() - before:,} added, at the usual pKa values for pH {ph:g}")

    bridges = _disulfides(model.topology)
    report.say_each("Disulfides", (f"{label(one)} with {label(other)}" for one, other in bridges))
    bridged, states = {residue for bridge in bridges for residue in bridge}, []
    for residue in model.topology.residues():
        names = {atom.name for atom in residue.atoms()}
        for state, (parent, present, absent) in STATES.items():
            if residue.name == parent and present <= names and not absent & names and residue not in bridged:
                states.append(f"{label(residue)} is {state}{' (on a metal)' if variants[residue.index] else ''}")
    report.say_each("Protonation", states)
    return model


def _variants(topology: Any, positions: np.ndarray, ph: float, report: Report) -> list[str | None]:
    """For each residue, the state that Modeller is to give it. None leaves that to the pH."""
    variants: list[str | None] = [None] * topology.getNumResidues()
    metals = positions[[atom.index for atom in topology.atoms() if atom.element and atom.element.symbol in METALS]]
    for atom in topology.atoms():
        variant = BOUND_VARIANTS.get((atom.residue.name, atom.name))
        if variant and (np.linalg.norm(metals - positions[atom.index], axis=1) < COORDINATION).any():
            variants[atom.residue.index] = variant
    bridged = {residue for bridge in _disulfides(topology) for residue in bridge}
    chains = [list(chain.residues()) for chain in topology.chains()]
    for residue in dict.fromkeys(end for chain in chains for end in (chain[0], chain[-1]) if end not in bridged):
        lowest, highest = USUAL_RANGES.get(residue.name, (-math.inf, math.inf))
        if residue.name in USUAL_RANGES and (variants[residue.index] or not lowest < ph <= highest):
            variants[residue.index] = residue.name
            report.warn(f"{label(residue)} is protonated as at pH 7: AMBER has no other form for the end of a chain.")
    return variants


def _disulfides(topology: Any) -> list[tuple[Any, Any]]:
    return [(other.residue, one.residue) for one, other in topology.bonds() if one.name == other.name == "SG"]
