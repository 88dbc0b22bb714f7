"""Crystals in CIF and POSCAR files, and LAMMPS's data files. ASE reads them."""

import io
from pathlib import Path

import numpy as np

from mdlite.errors import InputError, warn
from mdlite.io.atoms import NM_PER_ANGSTROM, Atoms, all_lines
from mdlite.io.text import Line

MASS_TOLERANCE = 0.1  # u, between an atom type's mass and its element's
_ADVICE = {
    "cif": "A protein's mmCIF file goes to mdlite prepare.",
    "lammps-data": "Name the atom style after the section's heading, as in 'Atoms # full'.",
    "vasp": "The file must name its elements.",
}


def read_through_ase(path: Path, kind: str) -> Atoms:
    """`kind` is ASE's name for the format. The positions must be in Å."""
    text = "".join(" ".join(line.text.split()) + "\n" for line in all_lines(path))  # ASE wants single spaces
    if kind == "lammps-data" and "avec" not in text and not all(f"{axis}lo {axis}hi" in text for axis in "xyz"):
        raise InputError(
            f"{path}: this is no LAMMPS data file, or it lacks the box. Give xlo xhi, ylo yhi and zlo zhi."
        )
    try:
        import ase.io  # an extra
        from ase.data import atomic_masses
    except ModuleNotFoundError:
        raise InputError(f"{path}: this kind of file needs ASE. Install it with: pip install ase") from None
    try:
        stream = io.BytesIO(text.encode(errors="replace")) if kind == "cif" else io.StringIO(text)
        found, *later = ase.io.read(stream, ":", kind)
    except Exception as error:  # ASE's readers raise whatever the damage leads to
        cause = f"{type(error).__name__}: {error}"[:200].rstrip(": .")
        raise InputError(f"{path}: ASE cannot read a structure from this file ({cause}). {_ADVICE[kind]}") from None
    if not len(found):
        raise InputError(f"{path}: ASE finds no atoms in this file. {_ADVICE[kind]}")
    if later:
        warn(f"{path} holds more than one structure. Only the first is read.")
    if any(
        share < 0.999 or len(site) > 1 for site in found.info.get("occupancy", {}).values() for share in site.values()
    ):
        raise InputError(f"{path}: some sites are shared or partly empty. Make a supercell with one atom on each.")
    atoms = Atoms()
    if kind == "lammps-data":
        _check_elements(path, found.arrays, atomic_masses[found.numbers], "Atom Type Labels" in text)
        atoms.masses = found.get_masses().round(6).tolist()
        atoms.parts = np.unique(found.arrays.get("mol-id", []), return_inverse=True)[1].tolist()
    unread = {"charges": found.get_initial_charges().any(), "velocities": found.get_velocities().any()}
    unread |= {"constraints": found.constraints, "bonds, which follow from the distances,": "bonds" in found.arrays}
    for name in (name for name, present in unread.items() if present):
        warn(f"{path}: its {name} are not read.")
    for number, (symbol, position) in enumerate(zip(found.symbols, found.positions.tolist()), 1):
        atoms.add(_Place(path, number, ""), symbol, [*map(str, position)])
    atoms.set_cell(_Place(path, 0, ""), found.cell.array * found.pbc[:, None] * NM_PER_ANGSTROM)
    return atoms


def _check_elements(path: Path, arrays: dict[str, np.ndarray], weights: np.ndarray, labelled: bool) -> None:
    """ASE takes the element of the nearest weight or, without masses, the type for an atomic number."""
    if "masses" not in arrays:
        if not labelled or np.array_equal(arrays["numbers"], arrays["type"]):
            raise InputError(f"{path}: nothing says which element each atom type is. Add a Masses section.")
        return
    for atom in np.flatnonzero(abs(arrays["masses"] - weights) > MASS_TOLERANCE)[:1]:
        raise InputError(
            f"{path}: atom type {arrays['type'][atom]} has the mass {arrays['masses'][atom]:.5g} u, which is no "
            "element's. Give each type its element's atomic weight."
        )


class _Place(Line):
    """ASE keeps no lines, so `number` counts atoms."""

    @property
    def place(self) -> str:
        return f"{self.path}, atom {self.number}" if self.number else str(self.path)
