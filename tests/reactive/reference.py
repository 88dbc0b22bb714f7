"""ASE's Tersoff calculator, with the parameter file that it ships, in mdlite's units."""

from pathlib import Path

import ase
import numpy as np
from ase.calculators.tersoff import Tersoff

from mdlite.nano import Structure

ELECTRON_VOLT = ase.units.mol / ase.units.kJ
PARAMETERS = Path(ase.__file__).parent / "test" / "testdata" / "tersoff" / "SiC.tersoff"


class Calculator(Tersoff):
    def _calc_bij_d(self, zeta, beta, n):
        """ASE divides by zero for an atom's only bond, where nothing depends on this slope."""
        return super()._calc_bij_d(zeta, beta, n) if zeta else 0.0


def from_ase(atoms):
    return Structure(list(atoms.symbols), atoms.positions / 10, cell=atoms.cell[:] * atoms.pbc[:, None] / 10)


def reference(structure):
    """The energy, the forces, and the virial if there are three periods."""
    periodic = structure.cell.any(axis=1)
    atoms = ase.Atoms(structure.elements, 10 * structure.positions, cell=10 * structure.cell, pbc=periodic)
    atoms.calc = Calculator.from_lammps(PARAMETERS)
    energy, forces = atoms.get_potential_energy() * ELECTRON_VOLT, atoms.get_forces() * 10 * ELECTRON_VOLT
    virial = atoms.get_stress(voigt=False) * atoms.get_volume() / 2 * ELECTRON_VOLT if periodic.all() else None
    return energy, forces, virial


def relative_rms(found, wanted):
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)
