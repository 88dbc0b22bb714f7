"""The non-bonded forces of a free-energy calculation, with all else that depends on lambda."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdlite.backends.interface import Executor
from mdlite.decoupling import with_inert_type
from mdlite.engine.diagnostics.alchemy_checks import check_alchemy
from mdlite.engine.diagnostics.diagnosis import LargestForce
from mdlite.engine.forces.alchemy.foreign import ForeignEnergies, Part
from mdlite.engine.forces.alchemy.mesh import PerturbedMesh
from mdlite.engine.forces.alchemy.pairs import PerturbedExclusions, PerturbedPairs
from mdlite.engine.forces.alchemy.terms import PerturbedKind
from mdlite.engine.forces.dispersion import correction_of
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.interface import ForceContext
from mdlite.engine.forces.nonbonded import Nonbonded
from mdlite.engine.lambda_buffers import LambdaBuffers
from mdlite.engine.state import main_loop_has_perturbed_charges, scaled_charges
from mdlite.formula import Value, parameter
from mdlite.physics.coulomb import Ewald
from mdlite.physics.end_states import LambdaVector, between, in_state_b, mass_changes
from mdlite.physics.pme import net_charge_energy_times_volume
from mdlite.physics.soft_core import PerturbedPair
from mdlite.plan import Launch, Map, Table, for_each, together
from mdlite.settings import Settings
from mdlite.system import System


class _Uniform(NamedTuple):
    """A term that does not depend on the positions: E = constant + a / V, and P = b / V^2."""

    constant: float
    energy_times_volume: float
    pressure_times_volume_squared: float


def _without_perturbed_pairs(system: System) -> System:
    """The system that the main pair loop is planned for. No replica's own charges are larger than these."""
    if not system.state_b or not len(system.state_b.atoms):
        return system
    in_b, types = in_state_b(system).charges, system.atom_types.copy()
    types[system.state_b.atoms] = len(system.c6)
    charges = np.where(abs(in_b) > abs(system.charges), in_b, system.charges)
    return replace(with_inert_type(system), atom_types=types, charges=charges)


class Alchemy(Nonbonded):
    """Replaces `Nonbonded`. The main pair loop keeps the pairs that need no perturbed formula."""

    adds_forces_in_maps = True

    @staticmethod
    def acts_on(system: System, settings: Settings) -> bool:
        return settings.free_energy is not None

    def __init__(self, context: ForceContext) -> None:
        system, settings, self._state = context.system, context.settings, context.state
        assert settings.free_energy
        check_alchemy(system, settings)
        self._state.lambdas = LambdaBuffers(settings.free_energy, self._state.step, context.static)
        super().__init__(context._replace(system=_without_perturbed_pairs(system)))
        self._options, self._has_main_charges = settings.free_energy, main_loop_has_perturbed_charges(system, settings)

        formula, changed = PerturbedPair(settings), system.state_b.terms if system.state_b else {}
        kinds = [PerturbedKind(name, each, formula, context) for name, each in changed.items()]
        parts: list[Part] = [*kinds]
        self._perturbed_mesh = None
        if system.state_b and len(system.state_b.atoms) and self._loops:
            self._has_zero_distances = True  # others may pass through a decoupled atom
            parts += [kind(context, formula, self._has_main_charges) for kind in (PerturbedPairs, PerturbedExclusions)]
            if self.mesh:
                self._perturbed_mesh = PerturbedMesh(context, self._loops, self.mesh, self._has_main_charges)
        self._parts = [part for part in parts if part.items]
        self._foreign = ForeignEnergies(self._options, self._state.lambdas, self._parts)
        self._new_masses = self._follow_masses(system, settings) if self._state.lambdas.advances else []

        # The host has state A's uniform terms, and the device adds each replica's share of the change to B's.
        in_a, in_b = self._uniform_terms(system), self._uniform_terms(in_state_b(system))
        self._changes = {key: _Uniform(*np.subtract(in_b[key], in_a[key])) for key in in_a if in_a[key] != in_b[key]}
        self._self_energy = in_a["Coulomb (SR)", "coul"].constant
        self.pressure_times_volume_squared = in_a["Coul. recip.", "coul"].pressure_times_volume_squared
        self.energy_names = [*self.energy_names, *(name for kind in kinds for name in kind.term.energy_names)]
        self.energy_names += [name for name, _ in self._changes]

    def _uniform_terms(self, system: System) -> dict[tuple[str, str], _Uniform]:
        """The terms that do not depend on the positions, by their energy's name and their component of lambda."""
        charges, background = scaled_charges(system, self._settings), 0.0
        if self.mesh and isinstance(self._coulomb, Ewald):
            background = net_charge_energy_times_volume(charges.sum(), self._coulomb.beta)
        return {
            ("Coulomb (SR)", "coul"): _Uniform(float(self._coulomb.self_energy * charges @ charges), 0.0, 0.0),
            ("Coul. recip.", "coul"): _Uniform(0.0, background, background),
            ("Disper. corr.", "vdw"): _Uniform(*correction_of(system, self._settings)),
        }

    def _follow_masses(self, system: System, settings: Settings) -> list[Map]:
        state, atoms = self._state, np.flatnonzero(mass_changes(system, settings))
        if not len(atoms):
            return []
        numbers = Table("atoms_of_changing_mass", atoms[:, None])
        ends = Table("changing_masses", np.column_stack([system.masses, in_state_b(system).masses])[atoms])

        def follow(_: Value) -> None:
            (atom,), (a, b) = numbers.line(), ends.line()
            state.set_mass(atom, between(a, b, state.lambdas.current().mass))

        return [for_each("follow_masses", len(atoms), follow)]

    def launches(self, sums: EnergySums | None) -> list[Launch]:
        observed, maps = bool(sums and sums.with_energies), [part.map(sums) for part in self._parts]
        if sums and self._changes:
            maps.append(for_each("uniform_terms", 1, lambda _: self._add_uniform_terms(sums)))
        return [
            *([self._foreign.begin] if observed else []),
            *self._new_masses,
            *self.pair_launches(sums, self.mesh if self._has_main_charges else None),
            *(self._perturbed_mesh.launches(sums) if self._perturbed_mesh else []),
            *together("perturbed", maps),
            *(self._foreign.launches() if observed else []),
        ]

    def _add_uniform_terms(self, sums: EnergySums) -> None:
        lambdas = self._state.lambdas
        for (name, component), change in self._changes.items():
            share = getattr(lambdas.current(), component)
            per_volume = 1 / self._state.box().volume() if any(change[1:]) else 0.0
            constant, energy_times_volume, pressure_times_volume_squared = (parameter(float(each)) for each in change)
            energy = constant + energy_times_volume * per_volume
            sums.add_energy(name, share * energy)
            for slot in range(3):
                sums.add(slot, share * pressure_times_volume_squared * per_volume)
            if sums.with_energies:
                lambdas.add_slope(component, energy)

    # On the host.

    def write_parameters(self, executor: Executor, system: System, settings: Settings) -> None:
        self._state.lambdas.write(executor, settings)

    def observables(self, executor: Executor) -> tuple[dict[str, float], float]:
        return self._foreign.derivatives(executor), 0.0

    def series(self, executor: Executor, box: np.ndarray) -> dict[str, np.ndarray]:
        derivatives = np.array([*self._foreign.derivatives(executor).values()])
        return {"dhdl": derivatives, "foreign": self._foreign.differences(executor)}

    def gromacs_virial_offset(self, volume: float) -> float:
        change = self._changes.get(("Coul. recip.", "coul"), _Uniform(0, 0, 0)).energy_times_volume
        return self.background_offset(self.pressure_times_volume_squared + self._first_lambdas().coul * change, volume)

    def _first_lambdas(self) -> LambdaVector:
        return LambdaVector(*self._options.lambdas(self._settings.lambda_state, self._settings.first_step))

    def per_atom(self, executor: Executor, system: System) -> None:
        raise self._settings.error("free_energy", "a perturbed energy cannot be split among the atoms. Turn it off.")

    def largest_forces(self, system: System, suspects: np.ndarray) -> Iterable[LargestForce]:
        """The forces of the nearer end state stand in for the perturbed ones."""
        return super().largest_forces(in_state_b(system) if self._first_lambdas().vdw > 0.5 else system, suspects)

    def describe(self, system: System) -> dict[str, str]:
        options, b = self._options, system.state_b
        terms = sum(len(each.rows) for each in (*b.terms.values(), b.constraints) if each) if b else 0
        core = f"{options.soft_core.title()}'s" if options.has_soft_core else "no"
        line = f"{len(b.atoms) if b else 0:,} atoms and {terms:,} terms perturbed, {options.state_count} states, "
        line += f"{core} soft core{', also for Coulomb' if options.softens_coulomb else ''}"
        if self._settings.vdw_modifier == "force-switch" and not options.switches_force:
            line += "; as in GROMACS 2022, the force switch only shifts their potential"
        return super().describe(system) | {"Free energy": line}
