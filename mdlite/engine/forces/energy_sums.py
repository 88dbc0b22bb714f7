"""The virial and the potential energy's terms, summed on the device."""

from collections.abc import Iterable

import numpy as np

from mdlite.backends.interface import COULOMB_SLOT, LENNARD_JONES_SLOT, VIRIAL_PAIRS
from mdlite.formula import Number, Vector
from mdlite.plan import Sums


class EnergySums(Sums):
    """Sums with named slots. A step that only needs the pressure has them without energies."""

    def __init__(self, terms: Iterable[str], with_energies: bool) -> None:
        self.slots = {"Coulomb (SR)": COULOMB_SLOT, "LJ (SR)": LENNARD_JONES_SLOT}
        for term in terms:
            self.slots.setdefault(term, len(VIRIAL_PAIRS) + len(self.slots))
        super().__init__("energy_sums", len(VIRIAL_PAIRS) + len(self.slots))
        self.with_energies = with_energies

    def add_energy(self, term: str, energy: Number) -> None:
        if self.with_energies:
            self.add(self.slots[term], energy)

    def add_virial(self, separations: Iterable[Vector], forces: Iterable[Vector]) -> None:
        """Add the sum of r x F, which must be symmetric."""
        pairs = [(tuple(r), tuple(force)) for r, force in zip(separations, forces)]
        for slot, (a, b) in enumerate(VIRIAL_PAIRS):
            self.add(slot, sum(r[a] * force[b] for r, force in pairs))


def virial_tensor(totals: list[float], isotropic: float) -> np.ndarray:
    """GROMACS's virial, -1/2 sum of r x F, from what the host read of the sums, with `isotropic` on the diagonal."""
    rows = [[0.0] * 3, [0.0] * 3, [0.0] * 3]
    for total, (a, b) in zip(totals, VIRIAL_PAIRS):
        rows[a][b] = rows[b][a] = -(total + isotropic * (a == b)) / 2
    return np.array(rows)
