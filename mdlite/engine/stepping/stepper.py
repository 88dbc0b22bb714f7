"""Take replicas from step to step, so that they stand at a known step whatever goes wrong."""

import logging
import math
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdlite.backends.interface import Device, Flag, SubmissionKilled
from mdlite.engine.diagnostics.failures import Breakdown
from mdlite.engine.diagnostics.overlaps import local_density
from mdlite.engine.pair_list.policy import ListPolicy, PolicyChooser
from mdlite.engine.pair_list.search import CAPACITY_GROWTH
from mdlite.engine.state import Snapshot, State, clock_at, snapshot_of
from mdlite.engine.step import Step, StepPlan
from mdlite.engine.stepping.batching import Batch, BatchLength, BatchQueue, scheduled_batch, usual_batch_steps
from mdlite.engine.stepping.recovery import Outcome, Recovery
from mdlite.engine.stepping.replica import Replica, ReplicaSpecification
from mdlite.engine.stepping.steering import only_temperatures_differ
from mdlite.errors import SimulationError
from mdlite.settings import Settings
from mdlite.system import System

REVIEW_INTERVAL = 1000  # steps between looks at whether the buffers still suit the temperature and the density
_SEARCH, _SEARCH_SOME = int(Step.SEARCH | Step.PRUNE), int(Step.SEARCH_SOME)  # for speed

log = logging.getLogger("mdlite")


class Status(NamedTuple):
    """All of a run's state that the host keeps. It is replaced as a whole, so no interrupt can leave half of it."""

    step: int
    policies: Sequence[ListPolicy]  # of each replica
    must_search: Sequence[bool]


class Stepper:
    """Replicas that share a plan on a device, and so every launch. A single run is one replica.

    The bits of a replica's trajectory do not depend on where batches end, on which steps are observed, or on which
    other replicas are there. A flag in one rolls all back, and a search that only some need leaves the others' lists
    as they were. The plan is made from `template`. With `hottest` (K), the lists' lifetimes are fixed to suit it;
    without, they follow the first replica's temperature.

    A batch goes through `submit`, `wait` and `commit`. After an exception anywhere, `settle` brings the device back
    to `step`.
    """

    def __init__(
        self,
        template: ReplicaSpecification,
        device: Device,
        fft: str,
        specifications: Sequence[ReplicaSpecification] = (),
        hottest: float | None = None,
        batch_steps: int | None = None,
    ) -> None:
        self.device, self._fft, self._hottest = device, fft, hottest
        self.specifications = specifications = list(specifications or [template])
        system, settings, count = template.system, template.settings, len(specifications)
        batch_steps = batch_steps or usual_batch_steps(len(system), settings, count)
        self.batch_length = BatchLength(batch_steps, device.batch_seconds, len(system) * count)
        distinct = {id(each.system): each.system for each in specifications}
        densities = {key: local_density(each) for key, each in distinct.items()}
        self._densities = [densities[id(each.system)] for each in specifications]  # atoms/nm^3, at the start
        self.breakdown: tuple[int, Breakdown] | None = None  # the last, and the replica that it was in
        self._uncommitted: deque[Batch] = deque()
        self._make_plan(template)
        device.compile(self.plan.launches())
        self.status = Status(settings.first_step, [self._chooser.expected] * count, [True] * count)
        self._load(
            [snapshot_of(each.system.positions, each.system.box, 0 * system.positions) for each in specifications]
        )
        self._queue.run(self.plan.follow_positions)

    def _make_plan(self, template: ReplicaSpecification, capacity_radius: float = 0.0, overflows: int = 0) -> None:
        """Nothing changes if it is refused."""
        system, settings, *_ = template
        chooser = PolicyChooser(system, settings, self.device.list_costs, self._hottest)
        radius, replicas = capacity_radius or chooser.expected.search_radius, len(self.specifications)
        plan = StepPlan(system, settings, self.device, self._fft, radius, replicas, overflows)
        if not plan.has_pair_list:
            chooser.do_without_list()
        self.template, self.plan, self._chooser, self.state = template, plan, chooser, plan.state

    def _load(self, snapshots: list[Snapshot]) -> None:
        """Start afresh in new memory, at the status's step. The lists come back the same, and grow if they must."""
        self._rescued: list[Snapshot] | None = snapshots
        self._unsettled = True
        while True:
            for name in "executor", "replicas", "_queue", "_recovery":  # free the device's memory first
                vars(self).pop(name, None)
            plan, status = self.plan, self.status
            self.executor = executor = self.device.load(plan.buffers(), len(snapshots))
            # A queued batch may be discarded, and an outside calculator would have worked for it in vain.
            self.queue_depth = 1 if plan.calls_host else min(executor.queue_depth, len(plan.copies))
            self.replicas = [Replica(each, plan, executor, index) for index, each in enumerate(self.specifications)]
            self._queue = BatchQueue(plan, executor)
            self._recovery = Recovery(plan, executor, self._queue, self.replicas)
            for replica, snapshot, policy in zip(self.replicas, snapshots, status.policies):
                replica.write(snapshot | clock_at(status.step, replica.seed))
                replica.write_policy(policy)
            self._queue.run(plan.follow_box + ([] if all(status.must_search) else plan.rebuild_lists))
            if not any(replica.has_overflowed() for replica in self.replicas):
                break
            del executor, replica
            self._enlarge_list()
        self._uncommitted.clear()
        self._unsettled, self._rescued = False, None

    def _enlarge_list(self) -> None:
        """The list's capacity changes no result."""
        radii = [self.plan.capacity_radius * CAPACITY_GROWTH, *(each.search_radius for each in self.status.policies)]
        self._make_plan(self.template, max(radii), self.plan.overflows + 1)
        log.debug("The pair list overflowed after step %d, and was enlarged.", self.step)

    def settle(self) -> None:
        """Due before anything reads or changes the State: a batch may be queued, or have been interrupted."""
        if self._unsettled:
            self._load(self._rescued or self._recovery.rescue(self.step))
        elif self._uncommitted:
            self._unsettled = True
            self._recovery.discard_after(self._uncommitted[0])
            self._recovery.replay(self._uncommitted.popleft(), 0)
            self._unsettled = False

    def compile(self) -> None:
        """Do now what the first batch would wait for."""
        self.executor.record(self.plan.every_kind_of_step())

    @property
    def step(self) -> int:
        return self.status.step

    @property
    def list_costs(self) -> tuple[float, ...]:
        """What the policies take from the device."""
        return self._chooser.costs

    def current_systems(self) -> list[System]:
        self.settle()
        systems = self._recovery.read_systems()
        if any(replica.velocities_lag() for replica in self.replicas):
            with suppress(Breakdown):  # if the next step fails, the velocities stay half a step behind
                copy = self._probe()  # the last half kick needs that step's forces
                at_step = (self.plan.observed_velocities(replica.executor, copy) for replica in self.replicas)
                systems = [replace(system, velocities=own) for system, own in zip(systems, at_step)]
        return systems

    def _probe(self) -> State:
        """Observe the next step, and undo it."""
        while True:
            self.submit(self.step, 1, Step.OBSERVE, probe=True)
            self.commit(outcome := self.wait())
            if outcome.observed:
                return outcome.observed

    # Batches.

    @property
    def is_idle(self) -> bool:
        return not self._uncommitted

    def next_step(self) -> int | None:
        """The step at which a further batch would start, or None if the host must first see how the last one ends."""
        if not self._uncommitted:
            return self.status.step
        last, step = self._uncommitted[-1], self.status.step + len(self._uncommitted[-1].steps)
        blocked = len(self._uncommitted) == self.queue_depth or last.probe or step % REVIEW_INTERVAL == 0
        return None if blocked else step

    def submit(self, step: int, most_steps: int, observe: Step, probe: bool = False) -> None:
        """`step` is `next_step`, and `observe` says what it leaves for the host."""
        status, behind = self.status, self._uncommitted
        search, prune = self._chooser.lifetimes or status.policies[0].lifetimes
        count = min(most_steps, REVIEW_INTERVAL - step % REVIEW_INTERVAL)
        if self.plan.prunes_only_first:
            count = min(count, prune - step % prune)
        wanting = [False] * len(self.replicas) if behind else [*status.must_search]
        for index, policy in enumerate(status.policies):
            if (own := policy.search_interval) < search:  # too hot for the others' lifetimes
                count, wanting[index] = min(count, own - step % own), wanting[index] or step % own == 0
        first = _SEARCH if all(wanting) or step % search == 0 else _SEARCH_SOME if any(wanting) else 0
        if first == _SEARCH_SOME and behind:
            return  # the device must be idle to be told which replicas
        self._unsettled = True
        for replica, wants in zip(self.replicas, wanting) if first == _SEARCH_SOME else ():
            replica.executor.write(self.plan.wants_search, np.array([wants], np.int32))
        intervals = (Step.SEARCH, search), (Step.PRUNE, prune), *self.plan.intervals
        phase, copy = step % math.lcm(*[every for _, every in intervals]), 1 - behind[-1].copy if behind else 0
        batch = scheduled_batch(phase, count, intervals, first | int(observe), copy, probe)
        behind.append(batch)
        self._queue.submit(batch)

    def wait(self) -> Outcome:
        """For the oldest batch. If a list went stale or a step failed, only the steps up to then are taken."""
        self._unsettled, batch = True, self._uncommitted[0]
        try:
            self.batch_length.note(len(batch.steps), self._queue.wait())
        except SubmissionKilled as error:
            if len(batch.steps) == 1:
                raise
            log.warning("%s The run goes on in shorter batches.", error)
            self.batch_length.note_killed(len(batch.steps))
            self.settle()
            return Outcome(0, None)
        verdicts = [replica.verdict() for replica in self.replicas]
        clean_steps = min(verdicts)[0]
        flags = [raised if steps == clean_steps else 0 for steps, raised in verdicts]  # later ones will come up again
        if any(flags):
            self._uncommitted.clear()
            self._recovery.discard_after(batch)
            if not any(raised >> Flag.LIST_OVERFLOW & 1 for raised in flags):
                return self._recovery.resolve(batch, self.step, clean_steps, flags)
            self._rescued = self._recovery.rescue(self.step)
            self._enlarge_list()
            self.settle()
            return Outcome(0, None)
        if clean_steps != len(batch.steps):  # a faulty driver would otherwise be asked again for ever
            raise SimulationError(f"the device took {clean_steps} of {len(batch.steps)} steps, and gave no reason")
        if batch.probe:
            self._recovery.undo_probe(batch)
        return Outcome(0 if batch.probe else clean_steps, self.plan.copies[batch.copy])

    def commit(self, outcome: Outcome) -> None:
        """Until now, an exception leaves the run at the batch's first step."""
        step, failure, count = self.step + outcome.steps, outcome.failure, len(self.replicas)
        if outcome.steps or failure:
            must_search = [False] * count if outcome.steps else [*self.status.must_search]
            if failure:
                must_search[failure[0]] = True
            status = Status(step, self.status.policies, must_search)
            if outcome.flags or (step % REVIEW_INTERVAL == 0 and not failure):
                status = self._reviewed(status, outcome.flags or [0] * count)
            self.status = status
        if self._uncommitted:
            self._uncommitted.popleft()
        self._unsettled = False
        for index, replica in enumerate(self.replicas):
            if outcome.steps and not failure and (message := replica.failure(step)):
                failure = index, Breakdown(message)
        if failure:
            name = self.replicas[failure[0]].name
            self.breakdown = failure[0], Breakdown(f"{name}: {failure[1]}") if name else failure[1]
            raise self.breakdown[1]

    def _reviewed(self, status: Status, flags: Sequence[int]) -> Status:
        """With a new policy for each replica that has heated, cooled or condensed beyond what its own allows for."""
        policies, must_search = [*status.policies], [*map(bool, flags)]
        for index, (replica, policy) in enumerate(zip(self.replicas, status.policies)):
            condensed = self._densities[index] * replica.compression() > 1.2 * policy.density
            if flags[index] >> Flag.STALE_LIST & 1 or (flags[index] and condensed):
                policies[index] = self._adopt(index, max(replica.temperature(), policy.temperature))
            elif status.step % REVIEW_INTERVAL == 0 and (condensed or replica.has_cooled(policy)):
                policies[index], must_search[index] = self._adopt(index, replica.temperature()), True
        return Status(status.step, policies, must_search)

    def _adopt(self, index: int, temperature: float) -> ListPolicy:
        replica = self.replicas[index]
        replica.write_policy(policy := self._chooser(temperature, self._densities[index] * replica.compression()))
        log.debug("Pair list%s: %s", f" of {replica.name}" if replica.name else "", policy)
        return policy

    # Changes from the host.

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self.settle()
        self._recovery.forget_copies()
        self._unsettled = True
        yield
        self.status = self.status._replace(must_search=[True] * len(self.replicas))
        self._unsettled = False

    def _follow_velocities(self, also: Step = Step.PLAIN) -> None:
        self._queue.run(self.plan.decide(self.plan.scheduled(self.step - 1) | also))
        policies = [self._adopt(index, replica.temperature()) for index, replica in enumerate(self.replicas)]
        self.status = self.status._replace(policies=policies)

    def set_velocities(self, *velocities: np.ndarray, constrain: bool = False, continued: bool = False) -> None:
        """An array for each replica. Unless they are `continued`, centre-of-mass motion is removed at once."""
        with self._changing():
            for replica, own in zip(self.replicas, velocities, strict=True):
                replica.write_velocities(own)
            self._queue.run(self.plan.constrain_velocities if constrain else [])
            self._follow_velocities(Step.PLAIN if continued else Step.CENTER_OF_MASS)

    def constrain_positions(self, rounds: int) -> None:
        with self._changing():
            self._queue.run(self.plan.constrain_positions * rounds + self.plan.follow_positions)

    def set_configurations(self, configurations: dict[int, Snapshot]) -> None:
        """By replica. All replicas then search for pairs and sum their kinetic energy again, which changes their last
        bits. So that those do not depend on which replicas share a device, every stepper of an ensemble must get this
        call, even with no configurations.
        """
        with self._changing():
            for index, configuration in configurations.items():
                self.replicas[index].write(configuration)
            self._queue.run([*self.plan.follow_box, *self.plan.decide(self.plan.scheduled(self.step - 1))])

    def remove(self, index: int) -> None:
        """One of several replicas. That changes no bit of the others."""
        self.settle()
        kept, (step, policies, must_search) = [at for at in range(len(self.replicas)) if at != index], self.status
        snapshots = [self.replicas[at].snapshot() for at in kept]
        self.specifications = [self.specifications[at] for at in kept]
        self._densities = [self._densities[at] for at in kept]
        self.status = Status(step, [policies[at] for at in kept], [must_search[at] for at in kept])
        self._load(snapshots)

    def go_to(
        self,
        step: int,
        template: ReplicaSpecification,
        specifications: list[ReplicaSpecification],
        snapshots: list[Snapshot],
        policies: Sequence[ListPolicy | None],
        must_search: Sequence[bool],
    ) -> None:
        """Replace everything. A replica without a policy gets a new one."""
        self.settle()
        same_box = np.array_equal(template.system.box, self.template.system.box)
        if not (same_box and only_temperatures_differ(self.template.settings, template.settings)):
            self._make_plan(template)
        searching = [wants or policy is None for wants, policy in zip(must_search, policies)]
        self.specifications = specifications
        self.status = Status(step, [policy or self._chooser.expected for policy in policies], searching)
        self._load(snapshots)
        chosen = [policy or self._adopt(at, self.replicas[at].temperature()) for at, policy in enumerate(policies)]
        self.status = self.status._replace(policies=chosen)

    # Changes to a single run.

    def set_positions(self, positions: np.ndarray, box: np.ndarray) -> None:
        with self._changing():
            self.replicas[0].write_positions(positions, box)
            self._queue.run([*self.plan.follow_box, *self.plan.follow_positions])

    def set_box(self, box: np.ndarray, positions: np.ndarray) -> None:
        """With a new plan, so that the PME grid and the search's cells suit the box."""
        self.settle()
        template = self.template._replace(system=replace(self.template.system, box=box))
        snapshot = self.replicas[0].snapshot() | snapshot_of(positions, box)
        self.go_to(self.step, template, self.specifications, [snapshot], [None], [True])
        self.set_positions(positions, box)

    def set_parameters(self, system: System, settings: Settings) -> None:
        """`system` may differ from the replica's in its jigs' settings, and `settings` in what is adjustable."""
        self.settle()
        before, after = self.specifications[0], self.specifications[0]._replace(system=system, settings=settings)
        if only_temperatures_differ(before.settings, settings):
            self.specifications, self.replicas[0] = [after], Replica(after, self.plan, self.executor, 0)
        else:
            template = self.template._replace(settings=settings)
            self.go_to(self.step, template, [after], [self.replicas[0].snapshot()], [None], [True])
        if (before.settings.baths, before.settings.time_step) != (settings.baths, settings.time_step):
            with self._changing():
                self._follow_velocities()
