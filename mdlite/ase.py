"""A calculator for the Atomic Simulation Environment, and conversion to and from its `Atoms`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from ase import Atoms, units
from ase.calculators import calculator
from ase.constraints import FixBondLengths
from ase.data import atomic_numbers
from ase.stress import full_3x3_to_voigt_6_stress

from mdlite.arguments import ArgumentError, checked
from mdlite.backends.interface import Request
from mdlite.devices import open_checked
from mdlite.engine.constraints.selection import fixed_distances
from mdlite.engine.diagnostics.input_checks import prepared
from mdlite.engine.evaluator import SinglePoint
from mdlite.errors import InputError
from mdlite.nano import Structure, parameterize
from mdlite.nano.calculators import with_calculator
from mdlite.nano.element_guess import elements_of
from mdlite.nano.forcefields import bare_system
from mdlite.settings import Settings
from mdlite.system import System

__all__ = ["Calculator", "from_atoms", "to_atoms", "with_calculator"]

# mdlite's units, in ASE's
NANOMETRE, PICOSECOND, KILOJOULE_PER_MOLE = units.nm, 1000 * units.fs, units.kJ / units.mol

log = logging.getLogger("mdlite")


def from_atoms(atoms: Atoms) -> Structure:
    """Bonds follow from the distances, and parts from the tags. Masses that were set are kept."""
    if not isinstance(atoms, Atoms):
        raise ArgumentError(f"from_atoms: atoms must be ASE's Atoms, not a {type(atoms).__name__}.")
    labels = {"parts": atoms.get_tags(), "isotope_masses": atoms.arrays.get("masses", 0)}
    return Structure(atoms.numbers, atoms.positions / NANOMETRE, cell=_periods(atoms), **labels)


@checked
def to_atoms(source: Structure | System) -> Atoms:
    """A system brings its masses, charges, velocities and constraints. Virtual sites become the element X."""
    if isinstance(source, Structure):
        cell, masses = source.cell * NANOMETRE, source.masses if source.isotope_masses.any() else None
        positions = source.positions * NANOMETRE
        return Atoms(source.elements, positions, tags=source.parts, masses=masses, cell=cell, pbc=cell.any(axis=1))
    atoms = Atoms(
        symbols=[symbol if symbol in atomic_numbers else "X" for symbol in elements_of(source).tolist()],
        positions=source.positions * NANOMETRE,
        cell=source.box * NANOMETRE,
        pbc=source.box.any(),
        masses=source.masses,
        charges=source.charges,
    )
    if source.velocities is not None:
        atoms.set_velocities(source.velocities * NANOMETRE / PICOSECOND)
    pairs, lengths = fixed_distances(source)
    if len(pairs):
        atoms.set_constraint(FixBondLengths(pairs, bondlengths=lengths * NANOMETRE))
    return atoms


@checked
class Calculator(calculator.Calculator):
    """`Calculator("tersoff")` takes any force field of `nano.parameterize`, and applies it anew when the elements or
    `pbc` change. `Calculator(system, settings)` takes the positions and the cell from the atoms, and no more.
    """

    implemented_properties = ["energy", "free_energy", "forces", "stress", "energies", "stresses"]  # noqa: RUF012

    def __init__(
        self,
        model: str | Path | System,
        settings: Settings | None = None,
        *,
        backend: str = "auto",
        device: int = 0,
        threads: int | None = None,
        fft: str = "auto",
        precise_maths: bool = False,
    ) -> None:
        if not isinstance(model, str | Path | System) or isinstance(model, System) != isinstance(settings, Settings):
            raise InputError('give a force field, as in Calculator("uff"), or a system and its settings.')
        super().__init__()
        self._model, self._settings = model, settings
        self._backend, self._request, self._fft = backend, Request(0, device, threads, precise_maths), fft
        self._applied_to: tuple[list[int], list[bool]] | None = None  # the elements and pbc
        self._evaluator: SinglePoint | None = None

    def _get_name(self) -> str:
        return "mdlite"

    def calculate(
        self, atoms: Atoms | None = None, properties: Sequence[str] = (), system_changes: Sequence[str] = ()
    ) -> None:
        self.results = {}
        super().calculate(atoms)
        atoms = self.atoms
        assert atoms is not None
        if (kind := (atoms.numbers.tolist(), atoms.pbc.tolist())) != self._applied_to:
            self._applied_to = None
            self._apply(atoms)
            self._applied_to = kind
        system, settings = self._applied
        turn, box = _upright(atoms, settings.coulomb_cutoff)
        system = prepared(replace(system, positions=atoms.positions / NANOMETRE @ turn, box=box), settings)
        if not self._evaluator:
            self._evaluator = SinglePoint(system, settings, self._device, self._fft, true_virial=True)
        result = self._evaluator(system.positions, system.box)
        if not (np.isfinite(result.potential) and np.isfinite(result.forces).all()):
            raise calculator.CalculationFailed("the forces are too large to compute. Move the closest atoms apart.")
        energy = result.potential * KILOJOULE_PER_MOLE
        forces = result.forces @ turn.T * KILOJOULE_PER_MOLE / NANOMETRE
        self.results = {"energy": energy, "free_energy": energy, "forces": forces}
        virials = {"stress": result.virial}
        if {"energies", "stresses"} & {*properties}:
            result = self._evaluator.with_atom_shares(result, system)
            assert result.atom_energies is not None and result.atom_virials is not None
            self.results["energies"] = result.atom_energies * KILOJOULE_PER_MOLE
            virials["stresses"] = result.atom_virials
        if atoms.pbc.any() and atoms.cell.rank == 3:
            for name, virial in virials.items():
                stress = 2 * turn @ virial @ turn.T * KILOJOULE_PER_MOLE / atoms.get_volume()
                self.results[name] = full_3x3_to_voigt_6_stress(stress)

    def _apply(self, atoms: Atoms) -> None:
        if not isinstance(self._model, System):
            system, settings = parameterize(from_atoms(atoms), self._model)
        else:
            assert self._settings
            system, settings = self._model, self._settings
            if len(atoms) != len(system) or atoms.pbc.any() != system.box.any():
                raise InputError(f"these atoms differ from {system!r} in number or in pbc. Make them with to_atoms.")
        if (len(system.settles) or len(system.constraints)) and not atoms.constraints:
            log.warning("Rigid water and constrained bonds exert no forces. to_atoms(system) gives their constraints.")
        self._device = open_checked(self._backend, replace(self._request, atoms=len(system)), self._fft)
        self._applied, self._evaluator = (system, settings), None


def _periods(atoms: Atoms) -> np.ndarray:
    if not atoms.cell.array.any(axis=1)[atoms.pbc].all():
        raise InputError("the atoms repeat along an axis that has no cell vector. Set their cell, or their pbc.")
    return atoms.cell.array * atoms.pbc[:, None] / NANOMETRE


def _upright(atoms: Atoms, cutoff: float) -> tuple[np.ndarray, np.ndarray]:
    """A rotation, and the lower triangular box that it gives, with empty space where there is no period."""
    if not atoms.pbc.any():
        return np.eye(3), np.zeros((3, 3))
    cell = _periods(atoms)
    if (cell.diagonal() > 0).all() and not np.triu(cell, 1).any():
        return np.eye(3), cell
    boxed = bare_system(Structure(np.ones(len(atoms), int), atoms.positions / NANOMETRE, [], cell=cell), cutoff)
    return boxed.orientation, boxed.box
