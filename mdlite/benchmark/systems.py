"""The built-in systems, which are known by their number of atoms."""

from pathlib import Path

from mdlite.errors import InputError
from mdlite.settings import Settings
from mdlite.system import System
from mdlite.validation.references import FOLDER, SMALL_CASE, load_case

MOLECULES = {2: "nitrogen", 148: "diamondoid"}  # alone, with all their pairs within the cut-off
WATER_ATOMS = range(600, 5_000_001)  # a smaller box would not hold the cut-off
WATER_CUTOFF = 0.9  # nm


def check_size(atoms: int) -> None:
    if atoms not in MOLECULES and atoms not in WATER_ATOMS:
        molecules = ", ".join(f"{count} ({name})" for count, name in MOLECULES.items())
        water = f"{WATER_ATOMS[0]} to {WATER_ATOMS[-1]} (water)"
        raise InputError(f"there is no built-in system of {atoms} atoms. Use {molecules}, or {water}.")


def built_in(atoms: int) -> tuple[System, Settings]:
    """Water is rigid SPC/E with PME, in whole molecules. All are held at 300 K and constant volume."""
    from mdlite import nano  # slow to import
    from mdlite.io.gro import read_gro

    check_size(atoms)
    if atoms == 2:
        return nano.parameterize(nano.Structure(["N", "N"], [[0.0, 0, 0], [0.11, 0, 0]], [[0, 1]], orders=3), "uff")
    if atoms == 148:
        return load_case(FOLDER / SMALL_CASE)
    sample = read_gro(Path(nano.__file__).with_name("water.gro"))
    side = (round(atoms / 3) * 3 / len(sample.positions) * sample.box.diagonal().prod()) ** (1 / 3)
    return nano.parameterize(nano.water(side), "uff", cutoff=WATER_CUTOFF)
