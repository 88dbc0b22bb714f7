"""The units of a run's columns, in GROMACS's spelling."""

from collections.abc import Collection
from itertools import dropwhile

# Times the number of surfaces. GROMACS puts a "#" first, which numpy and other readers of tables take for a comment.
SURFACE_TENSION = "Surf*SurfTen"

_NAMED = {"step": "", "time": "ps", "Temperature": "K", "Pressure": "bar", "Volume": "nm^3", "Density": "kg/m^3"}
_NAMED["Max. force"] = "kJ/mol/nm"  # of a minimisation
_NAMED[SURFACE_TENSION] = "bar nm"
_NAMED |= {f"Pres-{a}{b}": "bar" for a in "XYZ" for b in "XYZ"}
_NAMED |= {f"Box-{axes}": "nm" for axes in ("X", "Y", "Z", "XX", "YY", "ZZ", "YX", "ZX", "ZY")}
_MOTOR = {"angle": "rad", "torque": "kJ/mol/rad", "distance": "nm", "force": "kJ/mol/nm"}


def motor_columns(columns: Collection[str]) -> list[str]:
    """Each motor's travel, load and work."""
    readings = [(name, *name.rpartition(" ")[::2]) for name in columns]
    motors = {owner for _, owner, reading in readings if reading in _MOTOR and f"{owner} work" in columns}
    return [name for name, owner, reading in readings if owner in motors and reading in (*_MOTOR, "work")]


def unit_of(column: str, columns: Collection[str]) -> str:
    """Users name terms and motors as they like, so a motor's columns are known by the column of its work.

    The groups' temperatures are known by coming last, or just before the baths' heats.
    """
    owner, _, reading = column.rpartition(" ")
    if reading in _MOTOR and f"{owner} work" in columns:
        return _MOTOR[reading]
    later = dropwhile(column.__ne__, columns)
    if column.startswith("T-") and all(name.startswith(("T-", "Heat-")) for name in later):
        return "K"
    return _NAMED.get(column, "kJ/mol")
