"""dH/dlambda, and the differences of the energy to the other states, at an observed step."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Protocol

import numpy as np

from mdlite.backends.interface import Executor
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.lambda_buffers import WIDTH, LambdaBuffers
from mdlite.formula import Number, Value, Variable, gradient, loop, parameter
from mdlite.lambdas import COMPONENTS, DERIVATIVES, FreeEnergy
from mdlite.physics.end_states import LambdaVector
from mdlite.plan import Array, Launch, Map, Slots, for_each, once, together

SHARES = 32  # of each state's sum, which the host adds in FP64


class Part(Protocol):
    """Interactions of one kind that depend on lambda."""

    name: str
    items: int

    def map(self, sums: EnergySums | None) -> Map:
        """The map that adds their forces."""

    def energies(self, item: Value) -> Iterator[Callable[[LambdaVector], Number]]:
        """The energy of each interaction of an item, as a function of lambda. They may come from a `loop`."""


class ForeignEnergies:
    """The energies are summed as floats, because a hard core's may be far too large for a GPU's fixed point."""

    def __init__(self, options: FreeEnergy, lambdas: LambdaBuffers, parts: Sequence[Part]) -> None:
        self._options, self._lambdas, self._count = options, lambdas, options.state_count
        self._energies = {part: Slots(f"{part.name}_by_state", self._count + 1, part.items) for part in parts}
        self._differences = Array("foreign_energies", max(1, self._count) * SHARES).watch()
        self._observed = Array("observed_lambdas", WIDTH).watch()
        self.begin = once("clear_derivatives", self._begin)

    def launches(self) -> list[Launch]:
        """These must come after `begin`."""
        maps = [
            for_each(f"differentiate_{part.name}", part.items, partial(self._differentiate, part))
            for part in self._energies
        ]
        if not self._count:
            return together("differentiate", maps)
        maps += [for_each(f"foreign_{part.name}", part.items, partial(self._evaluate, part)) for part in self._energies]
        return [*together("differentiate", maps), for_each("sum_foreign", self._count * SHARES, self._sum)]

    def _begin(self) -> None:
        self._lambdas.derivatives.clear()
        for index, value in enumerate(self._lambdas.current()):
            self._observed[index] = value

    def _differentiate(self, part: Part, item: Value) -> None:
        current = self._lambdas.current()
        for energy in part.energies(item):
            slopes = gradient(lambda *values, energy=energy: energy(LambdaVector(*values)), *current)[1]
            for slot, slope in enumerate(slopes):
                if slope.operation != "constant":
                    self._lambdas.derivatives.add(slot, slope)

    def _evaluate(self, part: Part, item: Value) -> None:
        for state in loop(parameter(self._count + 1)):
            lambdas, total = self._lambdas.of_state_or_own(state), Variable(0.0)
            for energy in part.energies(item):
                total.add(energy(lambdas))
            self._energies[part][state, item] = total.value

    def _sum(self, item: Value) -> None:
        state, share, total = item // SHARES, item & (SHARES - 1), Variable(0.0)
        for part, energies in self._energies.items():
            for round_ in loop((parameter(part.items + SHARES - 1) - share) // SHARES):
                row = round_ * SHARES + share
                total.add(energies[state, row] - energies[parameter(self._count), row])
        self._differences[item] = total.value

    # For the host.

    def derivatives(self, executor: Executor) -> dict[str, float]:
        """kJ/mol, by GROMACS's names."""
        by_component = dict(
            zip(COMPONENTS, executor.read(self._lambdas.derivatives).reshape(2, -1).sum(axis=0).tolist())
        )
        separate = self._options.components
        by_component["fep"] += sum(by_component[name] for name in COMPONENTS[1:] if name not in separate)
        return {DERIVATIVES[name]: by_component[name] for name in separate}

    def differences(self, executor: Executor) -> np.ndarray:
        """kJ/mol, from the replica's own state to each state."""
        if not self._count:
            return np.zeros(0)
        distances = self._options.states.astype(np.float32).astype(float) - executor.read(self._observed)
        linear = distances @ executor.read(self._lambdas.derivatives)[WIDTH:]
        return linear + executor.read(self._differences).reshape(-1, SHARES).sum(axis=1, dtype=float)
