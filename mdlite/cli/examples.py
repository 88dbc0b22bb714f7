"""`mdlite examples`"""

import os
import shutil
from pathlib import Path
from typing import Annotated

from typer import Argument

from mdlite.cli import options
from mdlite.errors import InputError
from mdlite.io.writing import replacing

_PACKAGE = Path(__file__).parents[1]
INPUTS = _PACKAGE / "inputs" if (_PACKAGE / "inputs").is_dir() else _PACKAGE.parent / "inputs"  # or a checkout's


def examples(folder: Annotated[Path, Argument(metavar="FOLDER", help="A new folder.")] = Path("inputs")) -> None:
    """Copy the example inputs and scripts that the manual uses."""
    if os.path.lexists(folder):
        raise InputError(f"{folder} exists already. Name a new folder, as in: mdlite examples my-inputs")
    options.check_output(folder)
    sources = [path for path in INPUTS.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    for source in sources:  # not copytree, which would keep the modes of a read-only installation
        copy = folder / source.relative_to(INPUTS)
        copy.parent.mkdir(parents=True, exist_ok=True)
        with replacing(copy) as draft:
            shutil.copyfile(source, draft)
    print(f"Copied the examples to {folder}; {folder / 'README.md'} lists them.")
