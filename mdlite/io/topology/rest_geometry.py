"""The lengths and angles at which a molecule's bonded terms have their minima."""

from mdlite.io.topology.functions import ANGLES, BONDS, CONSTRAINTS
from mdlite.io.topology.model import Molecule


class RestGeometry:
    """Of several terms on the same atoms, the first counts."""

    def __init__(self, molecule: Molecule) -> None:
        self._molecule = molecule
        self._values: dict[tuple[int, ...], float] = {}
        for row in molecule.rows_of((*BONDS, *CONSTRAINTS, *ANGLES)):
            self._values.setdefault(min(row.atoms, row.atoms[::-1]), row.parameters[0])

    def length(self, first: int, second: int) -> float:
        return self._find("bond or constraint", first, second)

    def angle(self, first: int, middle: int, last: int) -> float:
        """In radians."""
        return self._find("angle", first, middle, last)

    def _find(self, what: str, *atoms: int) -> float:
        if (key := min(atoms, atoms[::-1])) not in self._values:
            numbers = " ".join(str(atom + 1) for atom in atoms)
            raise LookupError(f"{self._molecule.name} has no {what} with a rest value for the atoms {numbers}")
        return self._values[key]
