"""A System as an MDAnalysis Universe, so that analysis needs no .tpr file. Needs the `mdanalysis` extra."""

from pathlib import Path

import MDAnalysis
import numpy as np
from MDAnalysis.lib.mdamath import triclinic_box

from mdlite.errors import InputError
from mdlite.io.default_groups import default_groups
from mdlite.io.text import suggest
from mdlite.io.whole import Unwrapper
from mdlite.nano.element_guess import elements_of
from mdlite.system import System

__all__ = ["to_universe"]

ANGSTROMS = 10  # in a nm


def to_universe(system: System, *trajectories: str | Path, group: str = "System") -> MDAnalysis.Universe:
    """With the system's masses, charges, bonds, elements and chains, in MDAnalysis's units.

    Without `trajectories`, its one frame is the system's own. `group` names the atoms that they hold.
    """
    groups = default_groups(system.residue_names, system.atom_names) | system.groups
    if group not in groups:
        raise InputError(f"there is no group '{group}'. {suggest(group, groups, f'The groups are {list(groups)}.')}")
    universe = _whole_system(system)
    if group != "System":
        dimensions, universe = universe.dimensions, MDAnalysis.Merge(universe.atoms[groups[group]])
        universe.dimensions = dimensions
    if trajectories:
        files = [str(path) for path in trajectories]
        universe.load_new(files if len(files) > 1 else files[0])
    return universe


def _whole_system(system: System) -> MDAnalysis.Universe:
    blank = np.full(len(system), "")
    chains = blank if system.chain_ids is None else system.chain_ids
    codes = blank if system.insertion_codes is None else system.insertion_codes
    new_chain = _changes(chains)
    new_residue = new_chain | _changes(system.residue_numbers) | _changes(system.residue_names) | _changes(codes)
    universe = MDAnalysis.Universe.empty(
        len(system),
        n_residues=int(new_residue.sum()),
        n_segments=int(new_chain.sum()),
        atom_resindex=np.cumsum(new_residue) - 1,
        residue_segindex=np.cumsum(new_chain)[new_residue] - 1,
        trajectory=True,
        velocities=system.velocities is not None,
    )
    elements = elements_of(system)
    attributes = {
        **{"ids": np.arange(len(system)) + 1, "names": system.atom_names, "chainIDs": chains},
        **{"elements": elements, "types": elements, "masses": system.masses, "charges": system.charges},
        **{"resids": system.residue_numbers[new_residue], "resnums": system.residue_numbers[new_residue]},
        **{"resnames": system.residue_names[new_residue], "icodes": codes[new_residue], "segids": chains[new_chain]},
    }
    for name, values in attributes.items():
        universe.add_TopologyAttr(name, values.tolist())
    bonds = system.links[(system.masses[system.links] > 0).all(axis=1)]  # the others tie virtual sites to atoms
    universe.add_TopologyAttr("bonds", list(map(tuple, bonds.tolist())))
    universe.atoms.positions = ANGSTROMS * Unwrapper(system)(system.positions, system.box)
    if system.velocities is not None:
        universe.atoms.velocities = ANGSTROMS * system.velocities
    if system.box.any():
        universe.dimensions = triclinic_box(*ANGSTROMS * system.box)
    return universe


def _changes(labels: np.ndarray) -> np.ndarray:
    return np.concatenate([[True], labels[1:] != labels[:-1]])
