"""One replica as the host sees it: its share of a device's memory, and the policy of its pair list."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from mdlite.backends.interface import Executor
from mdlite.engine.pair_list.policy import LOWEST_TEMPERATURE, ListPolicy
from mdlite.engine.state import Snapshot
from mdlite.engine.step import DynamicsPlan
from mdlite.plan import Buffer, Launch
from mdlite.settings import Settings
from mdlite.system import System

log = logging.getLogger("mdlite")


class Member(NamedTuple):
    """What a replica starts from. Those that share a plan may differ in state, jig settings and temperatures."""

    system: System
    settings: Settings
    seed: int
    name: str = ""  # for messages


class _OwnMemory(Executor):
    """Reads and writes one replica's copies. Launches still run on all."""

    def __init__(self, inner: Executor, index: int) -> None:
        self._inner, self._index = inner, index

    def write(self, buffer: Buffer, data: np.ndarray, replica: int = 0) -> None:
        self._inner.write(buffer, data, self._index)

    def read(self, buffer: Buffer, replica: int = 0) -> np.ndarray:
        return self._inner.read(buffer, self._index)

    def record(self, launches: Sequence[Launch]) -> Any:
        return self._inner.record(launches)

    def submit(self, recording: Any) -> None:
        self._inner.submit(recording)

    def wait(self) -> None:
        self._inner.wait()


class Replica:
    """It launches nothing. All that it decides follows from its own history."""

    policy: ListPolicy

    def __init__(self, member: Member, density: float, choose_policy: Callable[[float, float], ListPolicy]) -> None:
        self.system, self.settings, self.seed, self.name = member
        self._density, self._choose_policy = density, choose_policy
        self.must_search = True

    def attach(self, plan: DynamicsPlan, executor: Executor, index: int) -> None:
        self.plan, self.executor = plan, _OwnMemory(executor, index) if index else executor
        self._bath_temperature = plan.coupling.highest_temperature(self.settings)
        plan.coupling.write_temperatures(self.executor, self.settings)

    def write_positions(self, positions: np.ndarray, box: np.ndarray) -> None:
        system = replace(self.system, positions=positions, box=box)
        self.plan.state.write_positions(self.executor, system, self.settings)
        self.plan.forces.jigs.note_jump(self.executor)
        self.must_search = True

    def current_system(self) -> System:
        """The motors' progress is as of their last look."""
        state, executor = self.plan.state, self.executor
        positions, velocities = state.read_positions(executor), state.read_velocities(executor)
        box, jigs = state.read_box(executor), self.plan.forces.jigs.advanced(executor, self.system.jigs)
        return replace(self.system, positions=positions, velocities=velocities, box=box, jigs=jigs)

    def save(self) -> dict[str, Any]:
        return {
            "must_search": self.must_search,
            "policy": asdict(self.policy),
            "jigs": self.system.jigs,
            "buffers": self.plan.state.snapshot(self.executor),
        }

    def restore(self, saved: dict[str, Any]) -> None:
        """Into the copy that a batch rolls back to."""
        self.must_search, self.policy = saved["must_search"], ListPolicy(**saved["policy"])
        self.system = replace(self.system, jigs=saved["jigs"])
        self.plan.saved.restore(self.executor, saved["buffers"])

    def configuration(self) -> Snapshot:
        """What another replica needs to go on from here."""
        return {buffer.name: self.executor.read(buffer) for buffer in self.plan.state.travelling}

    def take_configuration(self, configuration: Snapshot, speed_up: float, energy_gain: float) -> None:
        """`energy_gain` is the jump that the conserved energy would make. The stepper must then settle."""
        configuration[self.plan.state.velocities.name][:, :3] *= np.float32(speed_up)
        for buffer in self.plan.state.travelling:
            self.executor.write(buffer, configuration[buffer.name])
        if self.plan.barostat:
            self.plan.barostat.scale_velocity(self.executor, speed_up)
        self.plan.coupling.book(self.executor, energy_gain)

    # The pair list's policy.

    def temperature(self) -> float:
        velocities = self.plan.state.read_velocities(self.executor)
        return max(self.plan.watchdog.temperature_for(self.system.masses, velocities), self._bath_temperature)

    def adopt(self, temperature: float) -> None:
        self.policy, self.must_search = self._choose_policy(temperature, self._current_density()), True
        self.plan.forces.write_radii(self.executor, self.policy.search_radius, self.policy.prune_radius)
        self.plan.watchdog.allow_for(self.executor, self.policy)
        log.debug("Pair list%s: %s", f" of {self.name}" * bool(self.name), self.policy)

    def has_cooled(self) -> bool:
        floor, cool = max(self._bath_temperature, LOWEST_TEMPERATURE), 0.75 * self.policy.temperature
        return math.isfinite(self.policy.prune_radius) and floor < cool and self.temperature() < cool

    def has_condensed(self) -> bool:
        return self._current_density() > 1.2 * self.policy.density

    def _current_density(self) -> float:
        if not self.plan.barostat:
            return self._density
        growth = (self.plan.state.read_box(self.executor).diagonal() / self.system.box.diagonal()).prod()
        return self._density / min(float(growth), 1.0)  # a liquid in a growing box stays as dense
