"""The formats of structures that come with no topology, by their files' names."""

from pathlib import Path

FORMATS = {".xyz": "xyz", ".extxyz": "xyz", ".pdb": "pdb", ".sdf": "sdf", ".mol": "sdf", ".mmp": "mmp"}
FORMATS |= {".cif": "cif", ".data": "lammps-data", ".lmp": "lammps-data", ".vasp": "vasp", ".poscar": "vasp"}
_BY_STEM = {"data": "lammps-data", "POSCAR": "vasp", "CONTCAR": "vasp"}
_OTHERS = ".gro", ".g96", ".checkpoint", ".mdlite"  # so that data.gro is no LAMMPS file


def format_of(path: Path) -> str | None:
    """LAMMPS's and VASP's users also put the kind first, as in data.copper."""
    suffix = path.suffix.lower()
    return FORMATS.get(suffix) or (None if suffix in _OTHERS else _BY_STEM.get(path.stem))
