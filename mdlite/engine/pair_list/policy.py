"""How long the pair lists live and how wide their buffers are. It follows from the input, never from a timing."""

import math
from dataclasses import dataclass

import numpy as np

from mdlite.backends.interface import ListCosts
from mdlite.engine.diagnostics.overlaps import local_density
from mdlite.physics.coulomb import short_range
from mdlite.physics.list_buffer import BufferModel
from mdlite.physics.strain import changes_box
from mdlite.settings import Settings
from mdlite.system import System

LIFETIMES = np.array([1, 2, 5, 10, 25, 50, 100])  # steps; they divide 100, so that few different batches occur
LOWEST_TEMPERATURE = 10.0  # K; a system at rest may be about to move
SHRINKAGE = 0.004  # of a box length since a list was made, which the radii allow for if the box changes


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


class PolicyChooser:
    """With `hottest` (K), all policies share the `lifetimes` that suit it, if a buffer can allow for those."""

    def __init__(self, system: System, settings: Settings, costs: ListCosts, hottest: float | None) -> None:
        self._model: BufferModel | None = None
        if math.isfinite(settings.coulomb_cutoff):
            self._model = BufferModel(system, settings, short_range(settings))
        self._costs, self._shrinkage = costs, SHRINKAGE if changes_box(settings) else 0.0
        self.costs: tuple[float, ...] = tuple(costs)
        self.lifetimes: tuple[int, int] | None = None
        self.expected = self(settings.draw_temperature if hottest is None else hottest, local_density(system))
        self.lifetimes = None if hottest is None else self.expected.lifetimes

    def do_without_list(self) -> None:
        self._model, self.costs, self.lifetimes = None, (), None
        self.expected = self(self.expected.temperature, self.expected.density)

    def __call__(self, temperature: float, density: float) -> ListPolicy:
        """The pair of lifetimes with the least work per step."""
        model, costs, temperature = self._model, self._costs, max(temperature, LOWEST_TEMPERATURE)
        if model is None:
            return ListPolicy(temperature, density, int(LIFETIMES[-1]), int(LIFETIMES[-1]), math.inf, math.inf)
        needed = 1.0001 * model.cutoff + model.buffers(LIFETIMES, temperature, density)
        radii = dict(zip(LIFETIMES.tolist(), needed / (1 - self._shrinkage)))
        reach = costs.reach / density ** (1 / 3)

        def work(pair: tuple[int, int]) -> float:
            searched, pruned = ((radii[lifetime] + reach) ** 3 for lifetime in pair)
            return pruned + searched * (costs.search / pair[0] + costs.prune / pair[1])

        allowed = [steps for steps, radius in radii.items() if radius < 2 * model.cutoff]
        if self.lifetimes:  # a replica that is too hot for them gets further searches in between
            search, prune = self.lifetimes if self.lifetimes[0] in allowed else (max(allowed),) * 2
        else:
            pairs = ((long, short) for long in allowed for short in allowed if long % short == 0)
            search, prune = min(pairs, key=work)
        return ListPolicy(temperature, density, search, prune, float(radii[search]), float(radii[prune]))
