"""Lambda on the device: each replica's own, the other states', and the sums of dH/dlambda."""

from collections.abc import Callable

import numpy as np

from mdlite.backends.interface import Executor
from mdlite.formula import Number, Value, floor, maximum, minimum, parameter, select, to_float, to_int
from mdlite.lambdas import COMPONENTS, FreeEnergy
from mdlite.physics.end_states import LambdaVector, between
from mdlite.plan import Array, Sums
from mdlite.settings import Settings

WIDTH = len(COMPONENTS)


class LambdaBuffers:
    """No kernel holds a value of lambda, so replicas in different states share every launch."""

    def __init__(self, options: FreeEnergy, step: Callable[[], tuple[Value, Value]], static: bool) -> None:
        self._options, self._step = options, step
        self.advances = bool(options.delta_lambda) and not static
        self._own = Array("own_lambdas", WIDTH)  # if it advances, the first is the progress at step 0
        self._states = Array.of("lambda_states", np.vstack([options.states, np.zeros(WIDTH)]))
        # Of an observed step: by component, the derivatives of what has foreign energies, then of what is linear.
        self.derivatives = Sums("lambda_derivatives", 2 * WIDTH).watch()

    def write(self, executor: Executor, settings: Settings) -> None:
        options, state = self._options, settings.lambda_state
        own = [options.progress(state)] * WIDTH if self.advances else options.lambdas(state, settings.first_step)
        executor.write(self._own, np.array(own, np.float32))

    def current(self, steps_ahead: int = 0) -> LambdaVector:
        """This replica's lambdas, as `FreeEnergy.lambdas` gives them on the host."""
        if not self.advances:
            return LambdaVector(*(self._own[index] for index in range(WIDTH)))
        (low, high), last = self._step(), self._options.state_count - 1
        step = to_float(low) + to_float(high + select(low < 0, 1, 0)) * 2.0**32 + steps_ahead
        progress = self._own[0] + step * parameter(float(self._options.delta_lambda))
        progress = maximum(0.0, minimum(1.0, progress) if last >= 0 or self._options.has_soft_core else progress)
        if last < 0:
            return LambdaVector(*[progress] * WIDTH)
        place = progress * parameter(float(last))
        before, after = (self._of_state(to_int(floor(place)) + offset) for offset in (0, 1))
        return LambdaVector(*(between(a, b, place - floor(place)) for a, b in zip(before, after)))

    def of_state_or_own(self, state: Value) -> LambdaVector:
        """The lambdas of a state. The number one past the last state stands for the current ones."""
        listed = state < parameter(self._options.state_count)
        return LambdaVector(*(select(listed, *both) for both in zip(self._of_state(state), self.current())))

    def _of_state(self, state: Value) -> LambdaVector:
        return LambdaVector(*(self._states[WIDTH * state + index] for index in range(WIDTH)))

    def constrained(self, length: Number, stretch: Number) -> Number:
        """A constraint's length at the end of this step, from that in state A and its change to B."""
        return length + stretch * self.current(steps_ahead=1).bonded

    def add_slope(self, component: str, slope: Number) -> None:
        """In an observed step, add dH/dlambda of a part that is linear, so that its foreign energies follow."""
        self.derivatives.add(WIDTH + COMPONENTS.index(component), slope)
