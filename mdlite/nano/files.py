"""Structures to and from files, by their suffix."""

from pathlib import Path

import numpy as np

from mdlite.errors import InputError
from mdlite.io.atoms import Atoms
from mdlite.io.gro import write_gro
from mdlite.io.pdb import read_pdb, write_pdb
from mdlite.io.saved import SUFFIX, read_saved
from mdlite.io.sdf import read_sdf, write_sdf
from mdlite.io.xyz import read_xyz, write_xyz
from mdlite.nano.elements import MASSES, element_of
from mdlite.nano.forcefields import bare_system
from mdlite.nano.orders import with_orders
from mdlite.nano.structure import Structure
from mdlite.system import System

READERS = {".xyz": read_xyz, ".extxyz": read_xyz, ".pdb": read_pdb, ".sdf": read_sdf, ".mol": read_sdf}


def read(path: str | Path) -> Structure:
    """The first structure in an .xyz, .pdb, .sdf or .mol file, or the atoms and bonds of a saved system."""
    path = Path(path)
    if path.suffix.lower() == SUFFIX:
        return _from_system(read_saved(path)[0])
    if path.suffix.lower() not in READERS:
        raise InputError(f"{path}: no structure can be read from this kind of file. Use {', '.join(READERS)}.")
    atoms = READERS[path.suffix.lower()](path)
    # Labels such as C12 are common.
    symbols = [element_of(word) or element_of(word.rstrip("0123456789")) for word in atoms.symbols]
    if None in symbols:
        atom = symbols.index(None)
        raise atoms.lines[atom].error(
            f"'{atoms.symbols[atom][:80]}' is not an element. Write a symbol such as C or Si."
        )
    try:
        return _from_atoms(atoms, np.array(symbols))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write(path: str | Path, structure: Structure) -> None:
    """.xyz keeps the cell and the parts, .sdf and .mol the bonds and charges; .pdb and .gro round the positions."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix in (".xyz", ".extxyz"):
        write_xyz(path, structure)
    elif suffix == ".pdb":
        write_pdb(path, structure)
    elif suffix in (".sdf", ".mol"):
        if structure.cell.any():
            raise InputError(f"{path}: this format has no periodic cell. Write .xyz.")
        write_sdf(path, with_orders(structure))
    elif suffix == ".gro":
        write_gro(path, bare_system(structure))
    else:
        raise InputError(f"{path}: no structure can be written to this kind of file. Use .gro, {', '.join(READERS)}.")


def _from_atoms(atoms: Atoms, symbols: np.ndarray) -> Structure:
    bonds = dict(atoms.bonds)
    unlisted = np.bincount(np.ravel(list(bonds)).astype(int), minlength=len(symbols)) == 0
    if unlisted.any() and not atoms.all_bonds_listed:
        found = Structure(symbols, atoms.positions, cell=atoms.cell).bonds
        # A protein's file lists a few bonds and leaves out the rest; a lone ion is no sign of that.
        partial = unlisted[found].all(axis=1).any()
        wanted = found if partial else found[unlisted[found].any(axis=1)]
        bonds = {(first, second): 0 for first, second in wanted.tolist()} | bonds
    charges = [atoms.charges.get(atom, 0) for atom in range(len(symbols))]
    return Structure(symbols, atoms.positions, list(bonds), list(bonds.values()), atoms.cell, atoms.parts or 0, charges)


def _from_system(system: System) -> Structure:
    """Elements follow from the masses, and parts from the groups that `parameterize` made."""
    masses, mass_of = np.unique(system.masses, return_inverse=True)
    misfits = np.abs(masses[:, None] - list(MASSES.values()))
    for mass in masses[misfits.min(axis=1) > 0.01]:
        raise InputError(f"no element has the mass {mass:g} u, so this system cannot become a structure.")
    parts = np.zeros(len(system), int)
    for name, atoms in system.groups.items():
        if name.startswith("part") and name[4:].isdecimal():
            parts[atoms] = int(name[4:])
    bonds = np.unique(np.sort(system.links, axis=1), axis=0)
    return Structure(misfits.argmin(axis=1)[mass_of] + 1, system.positions, bonds, cell=system.box, parts=parts)
