"""Lennard-Jones and Coulomb forces: the formula that the pair loops inline, and PME's reciprocal part beside it."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from mdlite import fft
from mdlite.backends.interface import Executor, PairFormulas
from mdlite.engine.diagnostics.diagnosis import LargestForce, largest_pair_forces
from mdlite.engine.diagnostics.overlaps import SAME_PLACE, has_site_on_particle
from mdlite.engine.forces.combination_rules import combination_rule
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.interface import Force, ForceContext
from mdlite.engine.forces.per_atom import PerAtom, add_pairs, no_shares
from mdlite.engine.forces.pme import ReciprocalSpace
from mdlite.engine.pair_list.vacuum import FURTHEST
from mdlite.engine.state import scaled_charges
from mdlite.formula import Number, Program, Value, maximum, parameter, select, sqrt, trace
from mdlite.physics import clash_capping
from mdlite.physics.coulomb import Ewald, Pair, Separation, short_range
from mdlite.physics.lennard_jones import LennardJones
from mdlite.physics.lj_pme import DispersionEwald
from mdlite.physics.pme import CoulombLongRange, net_charge_energy_times_volume
from mdlite.plan import Launch, Map
from mdlite.settings import Settings
from mdlite.system import System


class Nonbonded(Force):
    """A backend's loops compute the pairs and the mesh together, since they share the atoms' sorted order."""

    adds_forces_in_maps = False

    @staticmethod
    def acts_on(system: System, settings: Settings) -> bool:
        return settings.free_energy is None  # or else `Alchemy` does

    def __init__(self, context: ForceContext) -> None:
        system, settings = context.system, context.settings
        fft.provider(context.fft, context.device)  # a wrong name is an error with or without a mesh
        self._settings, self._coulomb, self._cap_clashes = settings, short_range(settings), context.cap_clashes
        self._charged, charges = system.charges.any(), scaled_charges(system, settings)
        self._self_energy = float(self._coulomb.self_energy * charges @ charges)
        self.energy_names = ["Coul. recip."] if settings.coulomb == "pme" else []
        self._has_zero_distances = has_site_on_particle(system)
        (self._by_type, self._combine), self._types = combination_rule(system), system.atom_types
        self._dispersion = DispersionEwald(settings) if settings.vdw == "pme" else None
        self._loops, self.mesh = None, None
        if (
            self._charged
            or system.c6.any()
            or system.c12.any()
            or not (system.many_body or system.nonbonded_terms or system.calculators)
        ):
            self._loops = context.pair_list.open_loops(context.device, self.lennard_jones_numbers)
            if isinstance(self._coulomb, Ewald) and charges.any():
                potential = CoulombLongRange(self._coulomb.beta)
                self.mesh = ReciprocalSpace(context, potential, self._loops, float(abs(charges).max()))
                # The energy of a net charge's uniform background is this over the volume.
                self.pressure_times_volume_squared = net_charge_energy_times_volume(charges.sum(), self._coulomb.beta)
        self.allows_any_origin = not self.mesh

    @property
    def lennard_jones_numbers(self) -> np.ndarray:
        """As in `PairProblem`."""
        return self._by_type.astype(np.float32)[self._types]

    def launches(self, sums: EnergySums | None) -> list[Launch]:
        return self.pair_launches(sums, self.mesh)

    def pair_launches(self, sums: EnergySums | None, mesh: ReciprocalSpace | None) -> list[Launch]:
        if not self._loops:
            return []
        with_energies = bool(sums and sums.with_energies)
        full, coulomb_only = self.pair_formula(True, with_energies), self.pair_formula(False, with_energies)
        formulas = PairFormulas(full, coulomb_only, with_energies)
        return self._loops.forces(formulas, mesh.mesh(sums) if mesh else None, sums)

    def pair_formula(self, with_lennard_jones: bool, with_energies: bool) -> Program:
        """As in `PairFormulas`."""
        return trace(partial(self._interact, with_lennard_jones, with_energies), "float", "bool", *["float"] * 5)

    def follow_box(self) -> list[Map]:
        return [self.mesh.follow_box()] if self.mesh else []

    def host_energies(self, volume: float) -> dict[str, float]:
        background = {"Coul. recip.": self.pressure_times_volume_squared / volume} if self.mesh else {}
        return {"Coulomb (SR)": self._self_energy, **background}

    def gromacs_virial_offset(self, volume: float) -> float:
        return self.background_offset(self.pressure_times_volume_squared, volume)

    def background_offset(self, energy_times_volume: float, volume: float) -> float:
        """GROMACS gives a net charge's background, of energy E, the virial -E/V where the derivative is -E/2."""
        reported = 0.0 if self._settings.plain_ewald else 1 / volume  # its plain Ewald sum gives it none
        return energy_times_volume / volume * (1 / 2 - reported)

    def per_atom(self, executor: Executor, system: System) -> PerAtom | None:
        if self.mesh:
            return None
        settings, charges = self._settings, scaled_charges(system, self._settings)

        def interact(
            first: np.ndarray, second: np.ndarray, squared: np.ndarray, included: np.ndarray
        ) -> tuple[np.ndarray, np.ndarray]:
            products = charges[first] * charges[second]
            pair = self._coulomb(np.maximum(squared, SAME_PLACE**2), included)
            types, reached = (system.atom_types[first], system.atom_types[second]), squared < settings.vdw_cutoff**2
            force, energy = LennardJones(settings)(pair.separation, 6 * system.c6[types], 12 * system.c12[types])
            reached &= included
            return products * pair.force + reached * force, products * pair.energy + reached * energy

        shares = no_shares(len(system))
        if self._loops:
            shares.energies[:] = self._coulomb.self_energy * charges**2
            add_pairs(shares, system, settings.coulomb_cutoff, interact)
        return shares

    def largest_forces(self, system: System, suspects: np.ndarray) -> Iterable[LargestForce]:
        settings, charges = self._settings, scaled_charges(system, self._settings)

        def forces(atom: int, others: np.ndarray, distances: np.ndarray) -> dict[str, np.ndarray]:
            included = ~np.isin(others, system.exclusions[(system.exclusions == atom).any(axis=1)])
            types, pair = (system.atom_types[atom], system.atom_types[others]), self._coulomb(distances**2, included)
            over_r = LennardJones(settings)(pair.separation, 6 * system.c6[types], 12 * system.c12[types])[0]
            coulomb = charges[atom] * charges[others] * pair.force
            return {
                "LJ (SR)": np.where(distances < settings.vdw_cutoff, over_r * distances, 0),
                "Coulomb (SR)": np.where(distances < settings.coulomb_cutoff, coulomb * distances, 0),
            }

        return largest_pair_forces(system, suspects, forces)

    def describe(self, system: System) -> dict[str, str]:
        if not self._loops:
            return {}
        settings = self._settings
        if self.mesh:
            method = "Ewald's sum, computed" if settings.plain_ewald else f"PME of order {settings.pme_order}"
            method += f" on a {' x '.join(map(str, self.mesh.shape))} grid"
            method += f", ewald-rtol {settings.ewald_tolerance:g}, FFT {self.mesh.convolution.description}"
        elif self._charged:
            method = f"reaction field with epsilon-rf {settings.epsilon_rf or float('inf'):g}"
        else:
            method = "no charges"
        shift = ", shifted" if settings.coulomb_shift else ""
        switch = f" from {settings.vdw_switch:g} nm" if "switch" in settings.vdw_modifier else ""
        return {
            "Coulomb": f"{method}; {_cutoff(settings.coulomb_cutoff)}{shift}, epsilon-r {settings.epsilon_r:g}",
            "Lennard-Jones": f"{_cutoff(settings.vdw_cutoff)}, modifier {settings.vdw_modifier}{switch}, "
            f"dispersion correction: {settings.dispersion_correction}",
        }

    def _interact(
        self,
        with_lennard_jones: bool,
        with_energies: bool,
        squared: Value,
        included: Value,
        charges: Value,
        *own: Value,
    ) -> list[Number]:
        if self._has_zero_distances:  # such a pair does not interact, but 0 times infinity is NaN
            squared = maximum(SAME_PLACE**2, squared)
        if self._cap_clashes:
            wider, derivative = clash_capping.widened(squared)
            squared, widening = select(included, wider, squared), select(included, derivative, 1.0)
        settings = self._settings
        pair = self._coulomb(squared, included) if self._charged else Pair(0.0, 0.0, Separation.of(squared, included))
        within = squared < parameter(float(settings.coulomb_cutoff) ** 2)
        force, coulomb_energy, lennard_jones_energy = charges * pair.force, charges * pair.energy, 0.0
        if with_lennard_jones:
            more, lennard_jones_energy = LennardJones(settings)(pair.separation, *self._combine(*own))
            if self._cap_clashes:
                lennard_jones_energy, flattening = clash_capping.flattened(lennard_jones_energy)
                more = more * flattening
            shorter = settings.vdw_cutoff < settings.coulomb_cutoff
            reached = included & (squared < parameter(float(settings.vdw_cutoff) ** 2) if shorter else within)
            force = force + (select(reached, more, 0.0) if shorter or "switch" in settings.vdw_modifier else more)
            lennard_jones_energy = select(reached, lennard_jones_energy, 0.0)
            if self._dispersion:
                i, j = own[:2], own[2:]
                mesh_c6 = sqrt(self._combine(*i, *i)[0] * self._combine(*j, *j)[0]) / 6
                more, energy = self._dispersion.real_space(squared, included)
                force = force + mesh_c6 * more
                lennard_jones_energy = lennard_jones_energy + select(within, mesh_c6 * energy, 0.0)
        energies = [select(within, coulomb_energy, 0.0), lennard_jones_energy] if with_energies else [0.0, 0.0]
        return [select(within, force * widening if self._cap_clashes else force, 0.0), *energies]


def _cutoff(length: float) -> str:
    return f"cut-off {length:g} nm" if length < FURTHEST else "no cut-off"
