"""Submit batches of steps, and roll back and replay those that set a flag."""

import logging
import math
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from operator import or_
from typing import Any

import numpy as np

from mdlite.backends.interface import Device, Flag
from mdlite.backends.neighbours import WithoutList
from mdlite.engine.dynamics import DynamicsPlan, Step
from mdlite.engine.failures import Breakdown, explain
from mdlite.engine.forces import RADIUS_GROWTH
from mdlite.engine.geometry import local_density
from mdlite.engine.jig_checks import adjusted_jigs
from mdlite.engine.list_policy import LOWEST_TEMPERATURE, ListPolicy, all_pairs, choose_policy
from mdlite.engine.vacuum import with_finite_cutoffs
from mdlite.engine.watchdog import Alarm
from mdlite.jigs import Jig
from mdlite.physics.coulomb import short_range
from mdlite.physics.list_buffer import BufferModel
from mdlite.settings import Settings
from mdlite.system import System

REVIEW_INTERVAL = 1000  # steps between looks at whether the buffers still suit the temperature and the density
MOST_RECORDINGS = 64

log = logging.getLogger("mdlite")


@dataclass(frozen=True, eq=False)
class Batch:
    steps: tuple[Step, ...]
    probe: bool = False  # undone after it has been observed


_shared_batch = lru_cache(4 * MOST_RECORDINGS)(Batch)  # equal steps share a recording


@lru_cache(4 * MOST_RECORDINGS)
def _batch(first: Step, phase: int, count: int, intervals: tuple[int, int, int], probe: bool) -> Batch:
    """The same object each time, so that a batch costs the host nothing per step. An interval of 0 is never."""
    steps = [
        Step(*(interval > 0 and step % interval == 0 for interval in intervals)) for step in range(phase, phase + count)
    ]
    return _shared_batch((Step(*map(or_, first, steps[0])), *steps[1:]), probe)


class Stepper:
    """A run on a device. The bits of its trajectory do not depend on where batches end or which steps are observed."""

    def __init__(self, system: System, settings: Settings, device: Device, provider: str, seed: int) -> None:
        self.system, self._settings, self._device, self._provider = system, settings, device, provider
        self.step = settings.first_step
        self._density = local_density(system)
        self._model = BufferModel(system, settings, short_range(with_finite_cutoffs(settings)))
        self._must_search = True
        self._load(self._choose_policy(settings.draw_temperature, self._density).search_radius)
        self.plan.state.write_clock(self.executor, self.step, seed)
        self.plan.state.write_velocities(self.executor, np.zeros((len(system), 3)), system.masses)  # for the masses
        self.set_positions(system.positions)
        self.set_jigs(system.jigs)

    def _load(self, capacity_radius: float) -> None:
        self._capacity_radius = capacity_radius
        self.plan = DynamicsPlan(self.system, self._settings, self._device, self._provider, capacity_radius)
        self.executor = self._device.load(self.plan.buffers())
        self._recordings: dict[Batch, Any] = {}

    def set_positions(self, positions: np.ndarray, box: np.ndarray | None = None) -> None:
        system = replace(self.system, positions=positions, box=self.system.box if box is None else box)
        self.plan.state.write_positions(self.executor, system, self._settings)
        self.executor.run(self.plan.forces.follow_box + self.plan.forces.place_sites)
        self.plan.forces.jigs.note_jump(self.executor)
        self._must_search = True

    def set_jigs(self, jigs: tuple[Jig, ...]) -> None:
        self.system = replace(self.system, jigs=adjusted_jigs(self.system.jigs, jigs))
        self.plan.forces.jigs.write_settings(self.executor, self.system.jigs)

    def current_jigs(self) -> tuple[Jig, ...]:
        return self.plan.forces.jigs.advanced(self.executor, self.system.jigs)

    def set_velocities(self, velocities: np.ndarray, constrain: bool = False) -> None:
        self.plan.state.write_velocities(self.executor, velocities * self.plan.constraints.free, self.system.masses)
        self.executor.run(self.plan.constrain_velocities * constrain + self.plan.measure)
        self._adopt(self._temperature())

    def current_system(self) -> System:
        state, executor = self.plan.state, self.executor
        positions, velocities = state.read_positions(executor), state.read_velocities(executor)
        box, jigs = state.read_box(executor), self.current_jigs()
        return replace(self.system, positions=positions, velocities=velocities, box=box, jigs=jigs)

    # Checkpoints.

    def save(self) -> dict[str, Any]:
        """All that the run's future depends on, besides the system and settings that it was made from.

        Checkpoints store this, so its keys and the State's buffers are part of their format.
        """
        return {
            "step": self.step,
            "must_search": self._must_search,
            "policy": asdict(self.policy),
            "policy_basis": self._policy_basis(),
            "jigs": self.system.jigs,
            "buffers": self.plan.state.snapshot(self.executor),
        }

    def restore(self, saved: dict[str, Any]) -> None:
        """From any step and any device. The State holds what the lists were made from, so they come back the same."""
        self.step, self._must_search, self.policy = saved["step"], saved["must_search"], ListPolicy(**saved["policy"])
        self.system = replace(self.system, jigs=saved["jigs"])
        while True:
            self.plan.saved.restore(self.executor, saved["buffers"])
            self.executor.run(self.plan.roll_back)
            if saved["policy_basis"] != self._policy_basis():
                self._adopt(self.policy.temperature)
            if self._must_search:
                return
            self.executor.run(self.plan.forces.rebuild)
            if not self.executor.read(self.plan.forces.flags)[Flag.LIST_OVERFLOW]:
                return
            self._enlarge()

    # The pair list's policy.

    def _policy_basis(self) -> tuple[float, ...]:
        """What it takes from the device."""
        return () if isinstance(self.plan.forces.loops, WithoutList) else tuple(self._device.list_costs)

    def _temperature(self) -> float:
        velocities = self.plan.state.read_velocities(self.executor)
        return max(self.plan.watchdog.temperature_for(self.system.masses, velocities), self.plan.coupling.temperature)

    def _current_density(self) -> float:
        if not self.plan.barostat:
            return self._density
        growth = (self.plan.state.read_box(self.executor).diagonal() / self.system.box.diagonal()).prod()
        return self._density / min(float(growth), 1.0)  # a liquid in a growing box stays as dense

    def _choose_policy(self, temperature: float, density: float) -> ListPolicy:
        scales = self._settings.barostat != "no"
        return choose_policy(self._model, self._device.list_costs, temperature, density, scales)

    def _adopt(self, temperature: float) -> None:
        choose = all_pairs if isinstance(self.plan.forces.loops, WithoutList) else self._choose_policy
        policy = choose(temperature, self._current_density())
        self.policy, self._must_search = policy, True
        self.plan.forces.write_radii(self.executor, policy.search_radius, policy.prune_radius)
        self.plan.watchdog.allow_for(self.executor, policy)
        log.debug("Pair list from step %d: %s", self.step, policy)

    # Batches.

    def compile(self) -> None:
        """Do now what the first batch would wait for."""
        self.executor.record(self.plan.every_kind_of_step() + self.plan.roll_back)

    def next_batch(self, most_steps: int, observe: bool, probe: bool = False) -> Batch:
        """It starts at the current step, which is the one observed."""
        count = min(most_steps, REVIEW_INTERVAL - self.step % REVIEW_INTERVAL)
        couple = self.plan.barostat.interval if self.plan.barostat else 0
        intervals = self.policy.search_interval, self.policy.prune_interval, couple
        first = Step(search=self._must_search, prune=self._must_search, observe=observe)
        return _batch(first, self.step % math.lcm(*filter(None, intervals)), count, intervals, probe)

    def submit(self, batch: Batch) -> None:
        if batch not in self._recordings:
            if len(self._recordings) >= MOST_RECORDINGS:
                del self._recordings[next(iter(self._recordings))]
            self._recordings[batch] = self.executor.record(self.plan.batch(batch.steps))
        self.executor.submit(self._recordings[batch])

    def finish(self, batch: Batch) -> None:
        """Wait for a submitted batch. If its list went stale, only the steps up to then are taken."""
        self.executor.wait()
        clean_steps, flags = self.executor.read(self.plan.watchdog.verdict).tolist()
        if flags >> Flag.LIST_OVERFLOW & 1:
            self._grow_list(batch)
            self.submit(batch)
            return self.finish(batch)
        of_the_box = 1 << Alarm.UNSTABLE_BOX | 1 << Alarm.SMALL_BOX  # a probe never uses the box that it makes
        if flags & (1 << Flag.NOT_FINITE | 1 << Alarm.BROKEN_CONSTRAINT | of_the_box * (not batch.probe)):
            raise self._failure(batch, clean_steps, flags)
        if batch.probe:  # a search or pruning in it is repeated by the real step
            return self.executor.run(self.plan.roll_back)
        if flags and clean_steps + 1 < len(batch.steps):
            self._replay(batch, clean_steps + 1)
        self.step, self._must_search = self.step + min(clean_steps + 1, len(batch.steps)), bool(flags)
        if flags >> Flag.STALE_LIST & 1 or (flags and self._has_condensed()):
            self._adopt(max(self._temperature(), self.policy.temperature))
        elif self.step % REVIEW_INTERVAL == 0 and (self._has_cooled() or self._has_condensed()):
            self._adopt(self._temperature())
        self.plan.forces.jigs.check_grips(self.executor, self.step)
        return None

    def _has_cooled(self) -> bool:
        floor = max(self.plan.coupling.temperature, LOWEST_TEMPERATURE)
        return floor < 0.75 * self.policy.temperature and self._temperature() < 0.75 * self.policy.temperature

    def _has_condensed(self) -> bool:
        return self._current_density() > 1.2 * self.policy.density

    def _replay(self, batch: Batch, steps: int) -> None:
        """Go back to the batch's start, and take only its first steps."""
        self.executor.run(self.plan.roll_back + self.plan.forces.rebuild * (not batch.steps[0].search))
        if steps:
            self.submit(Batch(batch.steps[:steps]))
            self.executor.wait()

    def _grow_list(self, batch: Batch) -> None:
        """Leaves the run at the batch's start. The list's capacity changes no result."""
        snapshot = self.plan.saved.snapshot(self.executor)
        self._enlarge()
        self.plan.state.restore(self.executor, snapshot)
        self.executor.run(self.plan.forces.follow_box if batch.steps[0].search else self.plan.forces.rebuild)
        log.debug("The pair list overflowed after step %d, and was enlarged.", self.step)

    def _enlarge(self) -> None:
        del self.executor, self._recordings  # free the device's memory first
        self._load(max(self._capacity_radius * RADIUS_GROWTH, self.policy.search_radius))

    def _failure(self, batch: Batch, clean_steps: int, flags: int) -> Breakdown:
        """Leaves the run at its last good step."""
        self._replay(batch, clean_steps + 1)
        with np.errstate(all="ignore"):
            failed = self.current_system()
        self._replay(batch, clean_steps)
        self.step, self._must_search = self.step + clean_steps, True
        return explain(flags, self.step, self.current_system(), failed, self._settings)
