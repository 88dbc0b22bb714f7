"""How long the pair lists live and how wide their buffers are. It follows from the input, never from a timing."""

import math
from dataclasses import dataclass

import numpy as np

from mdlite.backends.interface import ListCosts
from mdlite.physics.list_buffer import BufferModel

LIFETIMES = np.array([1, 2, 5, 10, 25, 50, 100])  # steps; they divide 100, so that few different batches occur
LOWEST_TEMPERATURE = 10.0  # K; a system at rest may be about to move
SHRINKAGE = 0.004  # of a box length since a list was made, which the radii allow for under a barostat


@dataclass(frozen=True)
class ListPolicy:
    """A wide list is searched now and then, and pruned to a narrow one more often."""

    temperature: float  # K, that the buffers allow for
    density: float  # atoms/nm^3, likewise
    search_interval: int
    prune_interval: int
    search_radius: float  # nm
    prune_radius: float

    @property
    def lifetimes(self) -> tuple[int, int]:
        return self.search_interval, self.prune_interval

    @property
    def can_go_stale(self) -> bool:
        return self.search_interval > 1 and math.isfinite(self.prune_radius)

    def __str__(self) -> str:
        if math.isinf(self.prune_radius):
            return "all pairs"
        return (
            f"searched every {self.search_interval} steps to {self.search_radius:.3f} nm, pruned every "
            f"{self.prune_interval} to {self.prune_radius:.3f} nm, for {self.temperature:.0f} K"
        )


def all_pairs(temperature: float, density: float) -> ListPolicy:
    return ListPolicy(temperature, density, int(LIFETIMES[-1]), int(LIFETIMES[-1]), math.inf, math.inf)


def choose_policy(
    model: BufferModel,
    costs: ListCosts,
    temperature: float,
    density: float,
    scales: bool,
    lifetimes: tuple[int, int] | None = None,
) -> ListPolicy:
    """The pair of lifetimes with the least work per step. `scales` says whether the box does.

    Given `lifetimes` are kept if a buffer can allow for them. If not, the list needs further searches in between.
    """
    temperature = max(temperature, LOWEST_TEMPERATURE)
    if math.isinf(model.cutoff):
        return all_pairs(temperature, density)
    needed = 1.0001 * model.cutoff + model.buffers(LIFETIMES, temperature, density)
    radii = dict(zip(LIFETIMES.tolist(), needed / (1 - SHRINKAGE * scales)))
    reach = costs.reach / density ** (1 / 3)

    def work(pair: tuple[int, int]) -> float:
        searched, pruned = ((radii[lifetime] + reach) ** 3 for lifetime in pair)
        return pruned + searched * (costs.search / pair[0] + costs.prune / pair[1])

    allowed = [steps for steps, radius in radii.items() if radius < 2 * model.cutoff]
    if lifetimes:
        search, prune = lifetimes if lifetimes[0] in allowed else (max(allowed),) * 2
    else:
        search, prune = min(((long, short) for long in allowed for short in allowed if long % short == 0), key=work)
    return ListPolicy(temperature, density, search, prune, float(radii[search]), float(radii[prune]))
