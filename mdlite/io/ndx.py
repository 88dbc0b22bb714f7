"""The .ndx format: named groups of atoms."""

from pathlib import Path

import numpy as np

from mdlite.io.text import read_lines


def read_ndx(path: Path, atom_count: int) -> dict[str, np.ndarray]:
    """Atom indices from 0, by group name. Of groups whose names differ at most in case, the first counts."""
    groups: dict[str, tuple[str, list[int]]] = {}
    members: list[int] | None = None
    for line in read_lines(path):
        if line.text.startswith("["):
            name, members = line.text.strip("[] \t"), []
            groups.setdefault(name.lower(), (name, members))
        elif members is None:
            raise line.error("atom numbers come before any group. Start the file with a line like [ Name ].")
        else:
            numbers = [line.integer(word) for word in line.text.split()]
            if min(numbers) < 1 or max(numbers) > atom_count:
                raise line.error(f"atom numbers must be from 1 to {atom_count}. Make the index again for this system.")
            members += numbers
    return {name: np.unique(np.array(atoms, np.int32)) - 1 for name, atoms in groups.values()}
