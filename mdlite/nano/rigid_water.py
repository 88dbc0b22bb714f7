"""Solvent water, which is rigid SPC/E whatever the force field of the solute."""

from dataclasses import replace

import numpy as np

from mdlite.io.water import MODELS
from mdlite.nano.structure import Structure
from mdlite.system import Interactions, System

MODEL = MODELS["spce"]
WATER_NAMES = ("OW", "HW1", "HW2")


def water_molecules(structure: Structure) -> np.ndarray:
    """(count, 3) atoms O, H, H. Only a cell with three periods holds solvent."""
    if not structure.cell.any(axis=1).all():
        return np.zeros((0, 3), int)
    degrees = np.bincount(structure.bonds.ravel(), minlength=len(structure))
    pairs = np.concatenate([structure.bonds, structure.bonds[:, ::-1]])
    pairs = pairs[((structure.elements[pairs] == ["O", "H"]) & (degrees[pairs] == [2, 1])).all(axis=1)]
    pairs = np.unique(pairs[np.bincount(pairs[:, 0])[pairs[:, 0]] == 2], axis=0)
    return pairs.reshape(-1, 4)[:, [0, 1, 3]]


def with_rigid_water(system: System, waters: np.ndarray) -> System:
    """Water gets the model's charges, shape and Lennard-Jones, which mixes geometrically with the solute's."""
    charges, atom_types, known = system.charges.copy(), system.atom_types.copy(), len(system.c6)
    charges[waters] = MODEL.hydrogen_charge * np.array([-2, 1, 1])
    atom_types[waters] = known, known + 1, known + 1

    def extended(table: np.ndarray, power: int) -> np.ndarray:
        roots = np.sqrt([*table.diagonal(), 4 * MODEL.epsilon * MODEL.sigma**power, 0])
        mixed = np.outer(roots, roots)
        mixed[:known, :known] = table
        return mixed

    terms = {}
    for name, listed in system.terms.items():
        if (kept := ~np.isin(listed.atoms[:, 0], waters)).any():
            terms[name] = Interactions(listed.atoms[kept], listed.parameters[kept])
    shapes = np.tile([MODEL.oxygen_hydrogen, MODEL.hydrogen_hydrogen], (len(waters), 1))
    return replace(
        system,
        charges=charges,
        atom_types=atom_types,
        c6=extended(system.c6, 6),
        c12=extended(system.c12, 12),
        terms=terms,
        settles=Interactions(waters.astype(np.int32), shapes),
    )
