"""The launches that turn positions into forces, and the host's share of the energy and virial."""

import math

import numpy as np

from mdlite import fft
from mdlite.backends.interface import Device, Executor, Flag, PairProblem
from mdlite.engine.diagnostics.input_checks import local_density
from mdlite.engine.forces.bonded import TermPlan
from mdlite.engine.forces.energy_sums import Tally, virial_tensor
from mdlite.engine.forces.jigs import JigPlan
from mdlite.engine.forces.nonbonded import PairPlan, close_share
from mdlite.engine.forces.pme import MeshPlan
from mdlite.engine.forces.tersoff import TersoffPlan
from mdlite.engine.forces.virtual_sites import SitePlan
from mdlite.engine.pair_list.vacuum import FURTHEST, SearchRegion, with_finite_cutoffs
from mdlite.engine.state import State, copy_box, scaled_charges
from mdlite.formula import Program, Value, Vector, trace
from mdlite.physics import pme
from mdlite.physics.coulomb import Ewald, short_range
from mdlite.physics.lennard_jones import dispersion_correction
from mdlite.plan import Accumulator, Array, Launch, for_each, once, together
from mdlite.settings import Settings
from mdlite.system import System

RADIUS_GROWTH = 1.15  # of the list's capacity after an overflow: half as many pairs again


class ForcePlan:
    def __init__(
        self,
        system: System,
        settings: Settings,
        state: State,
        device: Device,
        provider: str,
        capacity_radius: float,
        soft_core: bool = False,
        static: bool = False,
    ) -> None:
        """`soft_core` keeps the forces between clashing atoms finite, for minimisation. `static`: no time passes."""
        fft.provider(provider, device)  # a wrong name is an error with or without a mesh
        settings = with_finite_cutoffs(settings)
        self._state, self._settings = state, settings
        self.forces = Accumulator(
            "forces",
            len(system),
            contended=bool(
                settings.coulomb != "pme"
                or system.jigs
                or system.terms
                or system.user_terms
                or len(system.tersoff)
                or system.virtual_sites
            ),
        )
        self.flags = Array("flags", len(Flag), np.int32).watch()
        self.radii = state.declare("list_radii", 2)

        coulomb, charges = short_range(settings), scaled_charges(system, settings)
        self._pairs = PairPlan(system, settings, coulomb, soft_core)
        self._terms = TermPlan(system, settings, state, self.forces, soft_core, device.gathers_torsions)
        self._tersoff = TersoffPlan(system, settings, state, self.forces, device) if len(system.tersoff) else None
        self.has_pairs = not self._tersoff or bool(charges.any() or system.c6.any() or system.c12.any())
        self._sites = SitePlan(system, state, self.forces)
        self.jigs = JigPlan(system, settings, state, self.forces, static)
        self.place_sites = self._sites.place()  # due whenever atoms or the box have moved, before a search or forces
        self._region = None if system.box.any() else SearchRegion(system, settings.coulomb_cutoff)
        problem = PairProblem(
            *(state.current, state.searched, state.pruned, self.radii, self.forces, self.flags),
            lennard_jones=self._pairs.lennard_jones,
            exclusions=system.exclusions,
            largest_charge=float(abs(charges).max()),
            box_lengths=self._region.box_lengths if self._region else system.box.diagonal(),
            density=local_density(system),
            capacity_radius=min(capacity_radius, FURTHEST),
            most_neighbours=len(system) if self._region else math.inf,
            cutoff=float(settings.coulomb_cutoff),
            close_share=close_share(system.positions, settings.coulomb_cutoff),
            nearest_image=self._nearest_image(system.box),
        )
        self.loops = device.loops(problem)
        self._self_energy = coulomb.self_energy * charges @ charges
        self._dispersion = dispersion_correction(system, settings)
        self.mesh, self._background = None, 0.0
        if isinstance(coulomb, Ewald) and charges.any():
            self.mesh = MeshPlan(settings, system.box, coulomb.beta, state, device, self.loops, provider)
            self._background = pme.net_charge_energy_times_volume(charges.sum(), coulomb.beta)

        search, prune = (self.loops.search(), self.loops.prune()) if self.has_pairs else ([], [])
        self.search = [*self._note_searched(), *search]
        self.prune = [*self._note_pruned(), *prune]
        self.follow_box = [self.mesh.follow_box()] if self.mesh else []
        self.rebuild = [*search, *prune, *self.follow_box]  # all that follows from a restored State

    def write_radii(self, executor: Executor, search: float, prune: float) -> None:
        longest = self._region.longest_radius if self._region else math.inf
        executor.write(self.radii, np.array([min(search, longest), min(prune, FURTHEST)], np.float32))

    def tally(self, with_energies: bool) -> Tally:
        mesh = ["Coul. recip."] if self._settings.coulomb == "pme" else []
        return Tally(
            [
                *mesh,
                *self._terms.energy_names,
                *self.jigs.energy_names,
                *(self._tersoff.energy_names if self._tersoff else ()),
            ],
            with_energies,
        )

    def launches(self, tally: Tally | None) -> list[Launch]:
        """Leave the forces in `self.forces`, for the next kernel to take."""
        pairs = self._pairs.formulas(with_energies=bool(tally and tally.with_energies))
        return [
            *(self.loops.forces(pairs, self.mesh.mesh(tally) if self.mesh else None, tally) if self.has_pairs else ()),
            *(self._tersoff.launches(tally) if self._tersoff else ()),
            *self._terms.launches(tally),
            *self._sites.spread(tally),
            *self.jigs.launches(tally),
        ]

    @property
    def pressure_times_volume_squared(self) -> float:
        """Of the terms that depend on the volume alone, in kJ/mol nm^3."""
        return self._dispersion.pressure_times_volume_squared + self._background

    def as_gromacs_reports(self, virial: np.ndarray, box: np.ndarray) -> np.ndarray:
        """GROMACS gives a net charge's background, of energy E, the virial -E/V where the derivative is -E/2."""
        volume = box.diagonal().prod() or math.inf
        return virial + np.eye(3) * self._background / volume * (1 / 2 - 1 / volume)

    def results(self, tally: Tally, totals: np.ndarray, box: np.ndarray) -> tuple[dict[str, float], np.ndarray]:
        """The energies by GROMACS's names, and the virial, from what the host read of `tally`."""
        volume, sums = math.prod(box.diagonal().tolist()) or math.inf, totals.tolist()  # numpy's scalars are slow
        energies = {term: sums[slot] for term, slot in tally.slots.items()}
        energies["Coulomb (SR)"] += self._self_energy
        if self.mesh:
            energies["Coul. recip."] += self._background / volume
        if self._settings.dispersion_correction != "no":
            energies["Disper. corr."] = self._dispersion.constant + self._dispersion.energy_times_volume / volume
        virial = virial_tensor(sums, self.pressure_times_volume_squared / volume)
        return {term: float(energy) for term, energy in energies.items()}, virial

    def _nearest_image(self, box: np.ndarray) -> Program | None:
        """None if a pair within the cut-off may be another image than this formula finds."""
        settings, skewed = self._settings, np.tril(box, -1).any()
        roomy = settings.barostat == "no" and 2 * settings.coulomb_cutoff <= box.diagonal().min()
        if settings.coulomb == "pme" or (skewed and not roomy):
            return None
        return trace(lambda *xyz: [*self._state.box().like(box).minimum_image(Vector(*xyz))], *["float"] * 3)

    def _note_searched(self) -> list[Launch]:
        state, region = self._state, self._region
        if region:
            note = for_each("note_positions", state.atoms, lambda atom: region.note_position(state, atom))
            return together("note_searched", [note, once("note_box", lambda: region.note_box(state))])

        def wrap(atom: Value) -> None:
            position, images = state.box().wrap(state.position(atom))
            state.set_position(atom, position)
            state.images.store(atom, state.images[atom] + images)
            state.searched.positions.store(atom, position.rounded, state.current.positions.load(atom)[1])

        note_box = once("note_box", lambda: copy_box(state.current.box, state.searched.box))
        return together("note_searched", [for_each("wrap", state.atoms, wrap), note_box])

    def _note_pruned(self) -> list[Launch]:
        current, pruned = self._state.current, self._state.pruned
        note = for_each(
            "note_positions",
            self._state.atoms,
            lambda atom: pruned.positions.store(atom, *current.positions.load(atom)),
        )
        return together("note_pruned", [note, once("note_box", lambda: copy_box(current.box, pruned.box))])
