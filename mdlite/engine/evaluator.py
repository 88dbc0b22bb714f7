"""Forces and energies of given positions, through the kernels that dynamics uses."""

from dataclasses import dataclass, replace

import numpy as np

from mdlite.backends.interface import Device, Flag
from mdlite.display import of_evaluation, shown
from mdlite.engine.forces.total import RADIUS_GROWTH, ForcePlan
from mdlite.engine.state import State
from mdlite.plan import Rows, buffers_of, for_each, once
from mdlite.settings import Settings
from mdlite.system import System

LARGEST_STRAIN = 0.1  # of a box that one plan serves: the mesh and the search's cells were made for the first


@shown(of_evaluation)
@dataclass(frozen=True)
class Evaluation:
    """What `mdlite.evaluate` returns."""

    energies: dict[str, float]  # kJ/mol, by GROMACS's names
    forces: np.ndarray  # (N, 3) kJ/mol/nm
    virial: np.ndarray  # (3, 3) kJ/mol: -1/2 sum of r x F, without constraints

    @property
    def potential(self) -> float:
        return sum(self.energies.values())


class Evaluator:
    def __init__(
        self,
        system: System,
        settings: Settings,
        device: Device,
        provider: str,
        soft_core: bool = False,
        true_virial: bool = False,
    ) -> None:
        """`true_virial` gives a net charge's background its derivative, and not the virial that GROMACS reports."""
        self._soft_core, self._true_virial = soft_core, true_virial
        self._system, self._settings, self._device, self._provider = system, settings, device, provider
        self._state, self._forces = State(len(system)), Rows("evaluated_forces", len(system))
        self._load(settings.coulomb_cutoff)

    def _load(self, capacity_radius: float) -> None:
        state, self._capacity_radius = self._state, capacity_radius
        self._plan = plan = ForcePlan(
            self._system,
            self._settings,
            state,
            self._device,
            self._provider,
            capacity_radius,
            self._soft_core,
            static=True,
        )
        self._tally = plan.tally(with_energies=True).watch()
        launches = [
            once("clear", self._tally.clear),
            *plan.follow_box,
            *plan.place_sites,
            *plan.search,
            *plan.prune,
            *plan.launches(self._tally),
            for_each("take_forces", state.atoms, lambda atom: self._forces.store(atom, plan.forces.take(atom))),
        ]
        self._executor = self._device.load(list(dict.fromkeys([*state, plan.flags, *buffers_of(launches)])))
        self._recording = self._executor.record(launches)
        plan.jigs.write_settings(self._executor, self._system.jigs)
        plan.write_radii(self._executor, *[1.0001 * self._settings.coulomb_cutoff] * 2)

    def suits(self, box: np.ndarray) -> bool:
        """Kernels leave out the first box's zeros, and may take a skewed one to be two cut-offs across."""
        first, span = self._system.box, 2 * self._settings.coulomb_cutoff
        narrowed = np.tril(box, -1).any() and box.diagonal().min() < span <= first.diagonal().min()
        close = (abs(box - first) <= LARGEST_STRAIN * first.diagonal()).all()
        return bool(close and not box[first == 0].any() and not narrowed)

    def __call__(self, positions: np.ndarray, box: np.ndarray | None = None) -> Evaluation:
        """`box` must be one that `suits`."""
        system = replace(self._system, positions=positions, box=self._system.box if box is None else box)
        while True:
            self._state.write_positions(self._executor, system, self._settings)
            self._executor.submit(self._recording)
            self._executor.wait()
            flags = self._executor.read(self._plan.flags)
            if not flags[Flag.LIST_OVERFLOW]:
                break
            self._load(self._capacity_radius * RADIUS_GROWTH)
        energies, virial = self._plan.results(self._tally, self._executor.read(self._tally), system.box)
        virial = virial if self._true_virial else self._plan.as_gromacs_reports(virial, system.box)
        return Evaluation(energies, self._executor.read(self._forces)[:, :3].astype(np.float64), virial)
