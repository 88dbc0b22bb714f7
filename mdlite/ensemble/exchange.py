"""Replica exchange between neighbours, by Metropolis's rule.

A replica keeps its temperature, its Hamiltonian, its random numbers and its files. Configurations, called walkers, move
between them.
"""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mdlite.engine.reporting import Frame
from mdlite.engine.state import Snapshot
from mdlite.engine.stepping.replica import ReplicaSpecification
from mdlite.ensemble.ranks import Ranks
from mdlite.ensemble.replica_batch import ReplicaBatch, report
from mdlite.ensemble.specifications import Group
from mdlite.errors import InputError
from mdlite.jigs import Motor

WITHOUT = "or set --exchange-every 0 to run without exchanges."  # the end of a message

Energies = dict[str, float]


class Ladder(ABC):
    """The decisions and their history, which every rank keeps alike. ladders.py has its two kinds."""

    rungs: str  # what the replicas differ in, for the log: "temperatures" or "windows"

    def __init__(
        self, specifications: Sequence[ReplicaSpecification], groups: list[Group], names: list[str], every: int
    ) -> None:
        _check(specifications, groups)
        self.names, self.every = names, every
        self.restore([specifications[0].settings.first_step], np.arange(len(specifications)))

    def measure(self, number: int, frame: Frame) -> Energies:
        """What the decision needs of a replica."""
        return frame.energies

    @abstractmethod
    def _log_acceptances(self, energies: Sequence[Energies]) -> np.ndarray:
        """Of each pair of neighbours: ln of the probability of the swapped configurations over that of these."""

    @abstractmethod
    def effect_of_move(self, source: int, target: int, energies: Energies) -> tuple[float, float]:
        """The factor on the velocities of a configuration that moves, and the energy (kJ/mol) that it gains."""

    def restore(self, steps: ArrayLike, walk: np.ndarray) -> None:
        """The history is kept compact: a microsecond may have millions of rounds."""
        self.steps = array("q", np.asarray(steps, np.int64).tobytes())  # the start, and each round of exchanges
        self._walk = array("h", walk.astype(np.int16).tobytes())

    def walk(self, start: int = 0) -> np.ndarray:
        """For each of the steps from number `start`, the walker in each replica from then on."""
        count = len(self.names)
        return np.frombuffer(self._walk[start * count :], np.int16).reshape(-1, count)

    def is_due(self, step: int) -> bool:
        return step % self.every == 0 and step > self.steps[-1]

    def _is_tried(self, steps: np.ndarray) -> np.ndarray:
        """(steps, pairs of neighbours). Odd and even pairs take turns."""
        pairs = np.arange(len(self.names) - 1)
        return ((steps[:, None] // self.every % 2).astype(np.int8) == pairs % 2) | (len(pairs) == 1)

    def decide(self, seed: int, step: int, energies: Sequence[Energies]) -> np.ndarray:
        """Whose configuration each replica goes on with."""
        probabilities = np.exp(np.minimum(self._log_acceptances(energies), 0))
        draws = np.random.Philox(key=seed % 2**128, counter=step << 64).random_raw(len(probabilities)) / 2.0**64
        lower = np.flatnonzero(self._is_tried(np.array([step]))[0] & (draws < probabilities))
        sources = np.arange(len(energies))
        sources[lower], sources[lower + 1] = lower + 1, lower
        return sources

    def record(self, step: int, sources: np.ndarray) -> None:
        """Once for a step, however often it is called."""
        if self.steps[-1] != step:
            del self._walk[len(self.steps) * len(sources) :]
            self._walk.extend(self.walk(-1)[0, sources].tolist())
            self.steps.append(step)

    def counts(self) -> tuple[np.ndarray, np.ndarray]:
        """Of each pair of neighbours: the exchanges that were accepted, and those that were tried."""
        walk = self.walk()
        return (walk[1:, :-1] == walk[:-1, 1:]).sum(axis=0), self._is_tried(np.array(self.steps[1:], int)).sum(axis=0)

    def round_trips(self) -> int:
        """From the first replica to the last and back, by all walkers."""
        trips, last_end = 0, dict[int, str]()
        for bottom, top in zip(*self.walk()[:, [0, -1]].T.tolist()):
            trips += last_end.get(bottom) == "top"
            last_end[bottom] = "bottom"
            if top in last_end:
                last_end[top] = "top"
        return trips

    def __str__(self) -> str:
        lines = [
            f"  {low} and {high}: " + (f"{accepted / tried:.1%} of {tried:,}" if tried else "not tried yet")
            for (low, high), accepted, tried in zip(pairwise(self.names), *self.counts())
        ]
        return "\n".join(["Exchanges accepted:", *lines, f"Round trips through all {self.rungs}: {self.round_trips()}"])


def _check(specifications: Sequence[ReplicaSpecification], groups: list[Group]) -> None:
    system, settings, *_ = specifications[0]
    if len(groups) > 1 or any(specification.system.jigs != system.jigs for specification in specifications):
        raise InputError(f"only replicas of one system can exchange. Vary only positions and velocities, {WITHOUT}")
    if any(isinstance(jig, Motor) for jig in system.jigs):
        raise InputError("a motor keeps its system from equilibrium, which exchange needs. Set --exchange-every 0.")
    for name in "accelerations", "deformation":
        if any(getattr(settings, name)):
            raise settings.error(
                name, f"this keeps the system from equilibrium, which exchange needs. Remove it, {WITHOUT}"
            )
    if system.metadynamics:
        raise InputError(f"exchange does not weigh each replica's own metadynamics. Remove that, {WITHOUT}")
    if any(coordinate.rate for coordinate in settings.pull):
        raise settings.error(
            "pull", f"a moving reference keeps the system from equilibrium. Remove its rate, {WITHOUT}"
        )
    if all(bath.time_constant < 0 for bath in settings.baths):
        raise settings.error("baths", "no group is coupled to the replicas' temperatures. Make tau-t positive.")
    for name, better in ("thermostat", "v-rescale"), ("barostat", "c-rescale"):
        if getattr(settings, name) == "berendsen" and (name, settings.integrator) != ("thermostat", "sd"):
            cause = "Berendsen's fluctuations are too small, so exchanges would be biased."
            raise settings.error(name, f"{cause} Use {better}, {WITHOUT}")


class Exchange(NamedTuple):
    """One round, decided and ready. After an interrupt it can be applied again."""

    ladder: Ladder
    step: int
    sources: np.ndarray
    configurations: dict[ReplicaBatch, dict[int, Snapshot]]  # by the replicas' places in each batch

    def apply(self) -> None:
        self.ladder.record(self.step, self.sources)
        for batch, configurations in self.configurations.items():
            batch.stepper.set_configurations(configurations)


def plan_exchange(
    ladder: Ladder, seed: int, step: int, batches: Sequence[ReplicaBatch], ranks: Ranks, rank_of: Sequence[int]
) -> Exchange:
    """It changes nothing. The reporters that are due get the step first."""

    def measure() -> dict[int, Energies]:
        frames: dict[int, Frame] = {}
        report(batches, lambda batch: batch.runner.due() + batch.subscriptions(frames.__setitem__, 1, atoms=False))
        return {number: ladder.measure(number, frame) for number, frame in frames.items()}

    energies = ranks.merged(measure)
    sources = ladder.decide(seed, step, energies)
    moving = [
        (batch, index, number)
        for batch in batches
        for index, number in enumerate(batch.numbers)
        if sources[number] != number
    ]
    outgoing: list[dict[int, Snapshot]] = [{} for _ in range(ranks.size)]  # by rank, then by replica

    def read() -> None:
        for batch, index, number in moving:
            partner = int(sources[number])
            outgoing[rank_of[partner]][partner] = batch.stepper.replicas[index].configuration()

    ranks.each(read)
    arrived = ranks.deliver(outgoing)
    configurations: dict[ReplicaBatch, dict[int, Snapshot]] = {batch: {} for batch in batches}
    for batch, index, number in moving:
        old, new = energies[number], energies[sources[number]]
        velocity_scale, gain = ladder.effect_of_move(int(sources[number]), number, new)
        gain += new["Conserved En."] - old["Conserved En."]
        configurations[batch][index] = batch.stepper.replicas[index].heated(arrived[number], velocity_scale, gain)
    return Exchange(ladder, step, sources, configurations)
