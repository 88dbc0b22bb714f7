"""Forces and energies of given positions, through the kernels that dynamics uses."""

from dataclasses import dataclass, replace

import numpy as np

from mdlite.backends.interface import Device, Flag
from mdlite.engine.forces import RADIUS_GROWTH, ForcePlan
from mdlite.engine.state import State
from mdlite.plan import Rows, buffers_of, for_each, once
from mdlite.settings import Settings
from mdlite.system import System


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
        self, system: System, settings: Settings, device: Device, provider: str, soft_core: bool = False
    ) -> None:
        self._soft_core = soft_core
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

    def __call__(self, positions: np.ndarray) -> Evaluation:
        system = replace(self._system, positions=positions)
        while True:
            self._state.write_positions(self._executor, system, self._settings)
            self._executor.submit(self._recording)
            self._executor.wait()
            flags = self._executor.read(self._plan.flags)
            if not flags[Flag.LIST_OVERFLOW]:
                break
            self._load(self._capacity_radius * RADIUS_GROWTH)
        energies, virial = self._plan.results(self._tally, self._executor.read(self._tally), system.box)
        virial = self._plan.as_gromacs_reports(virial, system.box)
        return Evaluation(energies, self._executor.read(self._forces)[:, :3].astype(np.float64), virial)
