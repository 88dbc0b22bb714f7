"""The units of a run's columns, in GROMACS's spelling."""

from collections.abc import Collection

_NAMED = {"step": "", "time": "ps", "Temperature": "K", "Pressure": "bar", "Volume": "nm^3", "Density": "kg/m^3"}
_NAMED["Max. force"] = "kJ/mol/nm"  # of a minimisation
_MOTOR = {"angle": "rad", "torque": "kJ/mol/rad", "distance": "nm", "force": "kJ/mol/nm"}


def unit_of(column: str, columns: Collection[str]) -> str:
    """Users name terms and motors as they like, so a motor's columns are known by the column of its work."""
    owner, _, reading = column.rpartition(" ")
    if reading in _MOTOR and f"{owner} work" in columns:
        return _MOTOR[reading]
    return _NAMED.get(column, "kJ/mol")
