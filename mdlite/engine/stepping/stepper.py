"""Submit batches of steps, and roll back and replay those that set a flag."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from operator import or_
from typing import Any

import numpy as np

from mdlite.backends.interface import Device, Flag
from mdlite.backends.neighbours import WithoutList
from mdlite.engine.diagnostics.failures import Breakdown, explain
from mdlite.engine.diagnostics.input_checks import local_density
from mdlite.engine.diagnostics.jig_checks import adjusted_jigs
from mdlite.engine.diagnostics.step_checks import Alarm
from mdlite.engine.forces.total import RADIUS_GROWTH
from mdlite.engine.pair_list.policy import ListPolicy, all_pairs, choose_policy
from mdlite.engine.pair_list.vacuum import with_finite_cutoffs
from mdlite.engine.step import DynamicsPlan, Step
from mdlite.engine.stepping.replica import Member, Replica
from mdlite.jigs import Jig
from mdlite.physics.coulomb import short_range
from mdlite.physics.list_buffer import BufferModel
from mdlite.plan import Launch
from mdlite.settings import Settings
from mdlite.system import System

REVIEW_INTERVAL = 1000  # steps between looks at whether the buffers still suit the temperature and the density
MOST_RECORDINGS = 64
_FATAL = 1 << Flag.NOT_FINITE | 1 << Alarm.BROKEN_CONSTRAINT
_OF_THE_BOX = 1 << Alarm.UNSTABLE_BOX | 1 << Alarm.SMALL_BOX

log = logging.getLogger("mdlite")


@dataclass(frozen=True, eq=False)
class Batch:
    steps: tuple[Step, ...]
    probe: bool = False  # undone after it has been observed


_shared_batch = lru_cache(4 * MOST_RECORDINGS)(Batch)  # equal steps share a recording


@lru_cache(4 * MOST_RECORDINGS)
def _batch(phase: int, count: int, intervals: tuple[int, int, int], first: tuple[bool, ...], probe: bool) -> Batch:
    """The same object each time, so that a batch costs the host nothing per step.

    An interval of 0 is never. `first` has the fields of a Step: what the first does, whether it is due or not.
    """
    steps = [
        Step(*(interval > 0 and step % interval == 0 for interval in intervals)) for step in range(phase, phase + count)
    ]
    return _shared_batch((Step(*map(or_, first, steps[0])), *steps[1:]), probe)


class Stepper:
    """Replicas that share a plan on a device, and so every launch. A single run is one replica.

    The bits of a replica's trajectory do not depend on where batches end, on which steps are observed, or on which
    other replicas are there. A flag in one rolls all back, and a search that only some need leaves the others' lists
    as they were. `members` are the replicas, if not just the one that the plan is made from. With `hottest` (K), the
    lists' lifetimes are fixed to suit it; without, they follow the first replica's temperature.
    """

    def __init__(
        self,
        system: System,
        settings: Settings,
        device: Device,
        provider: str,
        seed: int,
        members: Sequence[Member] = (),
        hottest: float | None = None,
    ) -> None:
        self._members = members or [Member(system, settings, seed)]
        self._make_plan = partial(DynamicsPlan, system, settings, device, provider, replicas=len(self._members))
        self._device, self.step = device, settings.first_step
        model, density = (
            BufferModel(system, settings, short_range(with_finite_cutoffs(settings))),
            local_density(system),
        )
        choose = partial(choose_policy, model, device.list_costs, scales=settings.barostat != "no")
        expected = choose(settings.draw_temperature if hottest is None else hottest, density)
        self.replicas: list[Replica] = []
        self.breakdown: tuple[int, Breakdown] | None = None  # the last, and the replica that it was in
        self._load(expected.search_radius)
        self._policy_basis: tuple[float, ...] = tuple(device.list_costs)  # what a policy takes from the device
        self._lifetimes = None if hottest is None else expected.lifetimes
        choose = partial(choose, lifetimes=self._lifetimes)
        if isinstance(self.plan.forces.loops, WithoutList):
            choose, self._policy_basis, self._lifetimes = partial(all_pairs), (), None

        for index, member in enumerate(self._members):
            replica = Replica(member, density if member.system is system else local_density(member.system), choose)
            replica.attach(self.plan, self.executor, index)
            self.plan.state.write_clock(replica.executor, self.step, member.seed)
            self.plan.state.write_velocities(replica.executor, np.zeros((len(system), 3)), system.masses)  # the masses
            self.plan.forces.jigs.write_settings(replica.executor, member.system.jigs)
            replica.write_positions(member.system.positions, member.system.box)
            self.replicas.append(replica)
        self._follow_positions()

    def _load(self, capacity_radius: float) -> None:
        self._capacity_radius, self.plan = capacity_radius, self._make_plan(capacity_radius)
        self.executor = self._device.load(self.plan.buffers(), len(self._members))
        self._recordings: dict[Batch | int, Any] = {}
        for index, replica in enumerate(self.replicas):
            replica.attach(self.plan, self.executor, index)

    def _follow_positions(self) -> None:
        self.executor.run(self.plan.forces.follow_box + self.plan.forces.place_sites)

    # For a single run: the first replica.

    @property
    def system(self) -> System:
        return self.replicas[0].system

    @property
    def policy(self) -> ListPolicy:
        return self.replicas[0].policy

    def set_positions(self, positions: np.ndarray, box: np.ndarray | None = None) -> None:
        self.replicas[0].write_positions(positions, self.system.box if box is None else box)
        self._follow_positions()

    def set_jigs(self, jigs: tuple[Jig, ...]) -> None:
        self.replicas[0].system = replace(self.system, jigs=adjusted_jigs(self.system.jigs, jigs))
        self.plan.forces.jigs.write_settings(self.executor, self.system.jigs)

    def current_jigs(self) -> tuple[Jig, ...]:
        self.plan.forces.jigs.look(self.executor)
        return self.plan.forces.jigs.advanced(self.executor, self.system.jigs)

    def current_system(self) -> System:
        return self.current_systems()[0]

    # For all replicas.

    def current_systems(self) -> list[System]:
        self.plan.forces.jigs.look(self.executor)
        return [replica.current_system() for replica in self.replicas]

    def set_velocities(self, *velocities: np.ndarray, constrain: bool = False) -> None:
        """An array for each replica."""
        for replica, own in zip(self.replicas, velocities, strict=True):
            self.plan.state.write_velocities(replica.executor, own * self.plan.constraints.free, self.system.masses)
        self.executor.run(self.plan.constrain_velocities * constrain + self.plan.measure)
        for replica in self.replicas:
            replica.adopt(replica.temperature())

    def settle_after_exchange(self) -> None:
        """It changes the last bits of those that kept their configurations too, so it is due on every device."""
        self._run_often(self.plan.after_exchange)
        for replica in self.replicas:
            replica.must_search = True

    # Checkpoints.

    def save(self, replica: int = 0) -> dict[str, Any]:
        """All that a replica's future depends on, besides the system and settings that it was made from.

        Checkpoints store this, so its keys and the State's buffers are part of their format.
        """
        return {"step": self.step, "policy_basis": self._policy_basis, **self.replicas[replica].save()}

    def restore(self, *saved: dict[str, Any]) -> None:
        """From any step and any device. The State holds what the lists were made from, so they come back the same."""
        (self.step,) = {each["step"] for each in saved}
        while True:
            for replica, own in zip(self.replicas, saved, strict=True):
                replica.restore(own)
            self.executor.run(self.plan.roll_back)
            for replica, own in zip(self.replicas, saved):
                if own["policy_basis"] != self._policy_basis:
                    replica.adopt(replica.policy.temperature)
            if all(replica.must_search for replica in self.replicas):
                return
            self.executor.run(self.plan.forces.rebuild)
            if not any(each.executor.read(self.plan.forces.flags)[Flag.LIST_OVERFLOW] for each in self.replicas):
                return
            self._enlarge()

    # Batches.

    def compile(self) -> None:
        """Do now what the first batch would wait for."""
        self.executor.record(self.plan.every_kind_of_step() + self.plan.roll_back)

    def next_batch(self, most_steps: int, observe: bool, probe: bool = False) -> Batch:
        """It starts at the current step, which is the one observed."""
        step, (search, prune), wanting = self.step, self._lifetimes or self.replicas[0].policy.lifetimes, 0
        count = min(most_steps, REVIEW_INTERVAL - step % REVIEW_INTERVAL)
        for replica in self.replicas:
            if (own := replica.policy.search_interval) < search:  # too hot for the others' lifetimes
                count, replica.must_search = min(count, own - step % own), replica.must_search or step % own == 0
            wanting += replica.must_search
        for_all = wanting == len(self.replicas) or step % search == 0
        first = for_all, for_all, False, observe, wanting > 0 and not for_all
        couple = self.plan.barostat.interval if self.plan.barostat else 0
        return _batch(step % math.lcm(search, couple or 1), count, (search, prune, couple), first, probe)

    def submit(self, batch: Batch) -> None:
        for replica in self.replicas if batch.steps[0].search_some else ():
            replica.executor.write(self.plan.wants_search, np.array([replica.must_search], np.int32))
        if batch not in self._recordings:
            if len(self._recordings) >= MOST_RECORDINGS:
                del self._recordings[next(iter(self._recordings))]
            self._recordings[batch] = self.executor.record(self.plan.batch(batch.steps))
        self.executor.submit(self._recordings[batch])

    def finish(self, batch: Batch) -> None:
        """Wait for a submitted batch. If a list went stale, only the steps up to then are taken."""
        self.executor.wait()
        verdicts = [replica.executor.read(self.plan.watchdog.verdict).tolist() for replica in self.replicas]
        clean_steps = min(verdicts)[0]
        raised = [flags * (steps == clean_steps) for steps, flags in verdicts]  # later ones will come up again
        if any(raised):
            if any(flags >> Flag.LIST_OVERFLOW & 1 for flags in raised):
                self._grow_list(batch)
                self.submit(batch)
                return self.finish(batch)
            for index, flags in enumerate(raised):
                if flags & (_FATAL if batch.probe else _FATAL | _OF_THE_BOX):  # a probe never uses the box it makes
                    raise self._failure(batch, clean_steps, index, flags)
        if batch.probe:  # a search or pruning in it is repeated by the real step
            return self._run_often(self.plan.roll_back)
        if clean_steps + 1 < len(batch.steps):
            self._replay(batch, clean_steps + 1)
        self.step += min(clean_steps + 1, len(batch.steps))
        for replica, flags in zip(self.replicas, raised):
            replica.must_search = bool(flags)
            if flags >> Flag.STALE_LIST & 1 or (flags and replica.has_condensed()):
                replica.adopt(max(replica.temperature(), replica.policy.temperature))
            elif self.step % REVIEW_INTERVAL == 0 and (replica.has_cooled() or replica.has_condensed()):
                replica.adopt(replica.temperature())
        for index, replica in enumerate(self.replicas):
            if breakdown := self.plan.forces.jigs.lost_grip(replica.executor, self.step):
                raise self._blamed(index, breakdown)
        return None

    def _run_often(self, launches: list[Launch]) -> None:
        """`launches` is one of the plan's own lists."""
        if id(launches) not in self._recordings:
            self._recordings[id(launches)] = self.executor.record(launches)
        self.executor.submit(self._recordings[id(launches)])
        self.executor.wait()

    def _replay(self, batch: Batch, steps: int) -> None:
        """Go back to the batch's start, and take only its first steps."""
        self.executor.run(self.plan.roll_back + self.plan.forces.rebuild * (not batch.steps[0].search))
        if steps:
            self.submit(Batch(batch.steps[:steps]))
            self.executor.wait()

    def _grow_list(self, batch: Batch) -> None:
        """Leaves the run at the batch's start. The list's capacity changes no result."""
        snapshots = [self.plan.saved.snapshot(replica.executor) for replica in self.replicas]
        self._enlarge()
        for replica, snapshot in zip(self.replicas, snapshots):
            self.plan.state.restore(replica.executor, snapshot)
        self.executor.run(self.plan.forces.follow_box if batch.steps[0].search else self.plan.forces.rebuild)
        log.debug("The pair list overflowed after step %d, and was enlarged.", self.step)

    def _enlarge(self) -> None:
        del self.executor, self._recordings  # free the device's memory first
        for replica in self.replicas:
            del replica.executor
        self._load(max(self._capacity_radius * RADIUS_GROWTH, *(each.policy.search_radius for each in self.replicas)))

    def _failure(self, batch: Batch, clean_steps: int, index: int, flags: int) -> Breakdown:
        """Leaves all replicas at the last good step of the one that failed."""
        self._replay(batch, clean_steps + 1)
        with np.errstate(all="ignore"):
            failed = self.current_systems()[index]
        self._replay(batch, clean_steps)
        self.step += clean_steps
        for replica in self.replicas:
            replica.must_search = True
        settings = self.replicas[index].settings
        return self._blamed(index, explain(flags, self.step, self.current_systems()[index], failed, settings))

    def _blamed(self, index: int, breakdown: Breakdown) -> Breakdown:
        if name := self.replicas[index].name:
            breakdown.args = (f"{name}: {breakdown}",)
        self.breakdown = index, breakdown
        return breakdown
