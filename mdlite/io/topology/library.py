"""Where force fields are installed."""

import os
import shutil
import sys
from pathlib import Path

PROGRAMS = ("gmx", "gmx_d", "gmx_mpi", "gmx_mpi_d")
USUAL_PREFIXES = ("/usr/local/gromacs", "/usr/local", "/opt/homebrew", "/usr")


def library_folders() -> list[Path]:
    """GMXLIB, GMXDATA, then the GROMACS on PATH, in this Python environment, or in a usual place."""
    folders = [Path(folder) for folder in os.environ.get("GMXLIB", "").split(os.pathsep) if folder]
    if data := os.environ.get("GMXDATA"):
        folders.append(Path(data, "top"))
    prefixes = [Path(program).resolve().parent.parent for program in map(shutil.which, PROGRAMS) if program]
    prefixes += map(Path, (sys.prefix, *USUAL_PREFIXES))
    return folders + [prefix / "share/gromacs/top" for prefix in prefixes]
