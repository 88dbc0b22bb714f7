"""The files of many-body potentials. Each reader keeps only the elements that are present, in GROMACS's units."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from mdlite.errors import InputError
from mdlite.io.potentials import airebo, nep, setfl, triplets
from mdlite.io.text import unreadable

# (path, the sorted symbols of the elements) -> the potential's name, its parameters, and notes for the log
Reader = Callable[[Path, list[str]], tuple[str, dict[str, np.ndarray], list[str]]]

# By the end of the file's name. A NEP model is known by its first line instead.
READERS: dict[str, Reader] = {
    ".tersoff": triplets.read_tersoff,
    ".sw": triplets.read_stillinger_weber,
    ".eam.alloy": setfl.read_alloy,
    ".eam.fs": setfl.read_finnis_sinclair,
    **dict.fromkeys(airebo.VARIANTS, airebo.read),
}
UNSUPPORTED = {
    ".eam": "EAM's format for one element (funcfl)",
    ".eam.he": "the EAM for helium",
    ".cdeam": "the concentration-dependent EAM",
    ".adp": "the angular-dependent potential",
    ".meam": "the modified EAM",
    ".tersoff.zbl": "Tersoff's potential with ZBL repulsion",
    ".tersoff.mod": "the modified Tersoff potential",
    ".tersoff.modc": "the modified Tersoff potential",
}


def reader_of(path: Path) -> Reader:
    try:
        with path.open("rb") as file:
            start = file.read(200).decode("utf-8-sig", "replace").lstrip().lower()
    except OSError as error:
        raise unreadable(path, error) from None
    name = path.name.lower()
    for suffix, reader in READERS.items():
        if name.endswith(suffix):
            return reader
    if start.startswith("nep"):
        return nep.read
    variants = [f"{kind} is not implemented" for suffix, kind in UNSUPPORTED.items() if name.endswith(suffix)]
    cause = variants[0] if variants else "this is no kind of potential file that mdlite knows"
    raise InputError(
        f"{path}: {cause}. A potential's name must end in {', '.join(READERS)}, or its first line start with 'nep'."
    )
