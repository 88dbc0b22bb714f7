"""Checks on the device that set sticky flags if the run has failed, or is hotter than its pair list allows for."""

import math
from collections.abc import Sequence
from enum import IntEnum
from functools import reduce
from operator import or_

import numpy as np

from mdlite.backends.interface import Executor, Flag
from mdlite.engine.pair_list.policy import ListPolicy
from mdlite.formula import Number, Value, Vector, parameter, select
from mdlite.physics.constants import BOLTZMANN
from mdlite.plan import Array
from mdlite.settings import Settings

LONGEST_MOVE = 1.0  # nm in one step; anything faster has blown up
HOT_ATOM = 60.0  # m v^2 / kT that thermal motion reaches once in 10^12 draws
WARMING = 1.15  # of the whole system, beyond its fluctuations


class Fault(IntEnum):
    """The bits of a verdict that follow the backends' flags."""

    BROKEN_CONSTRAINT = len(Flag)
    UNSTABLE_BOX = len(Flag) + 1
    SMALL_BOX = len(Flag) + 2
    SHRUNK_BOX = len(Flag) + 3  # by more than the pair list allows for


class StepChecks:
    def __init__(self, flags: Array, settings: Settings, freedom: float) -> None:
        self._flags, self._time_step, self._freedom = flags, settings.time_step, freedom
        self._limits = Array("list_limits", 2)  # kJ/mol: of an atom's m v^2, and of the kinetic energy
        self._broken = Array("broken_constraint", 1, np.int32)
        # Steps of this batch before any flag was set, then the flags of that step as bits.
        self.verdict = Array("verdict", 2, np.int32).watch()

    def allow_for(self, executor: Executor, policy: ListPolicy) -> None:
        thermal = BOLTZMANN * policy.temperature if policy.can_go_stale else 1e30
        kinetic = thermal * (WARMING * self._freedom / 2 + 5 * math.sqrt(self._freedom / 2))
        executor.write(self._limits, np.array([HOT_ATOM * thermal, kinetic], np.float32))

    def temperature_for(self, masses: np.ndarray, velocities: np.ndarray) -> float:
        """A temperature (K) at which these velocities pass the checks with room to spare."""
        twice_kinetic = masses * (velocities**2).sum(axis=1)
        return float(max(twice_kinetic.sum() / self._freedom, 1.5 * twice_kinetic.max() / HOT_ATOM) / BOLTZMANN)

    def begin_batch(self) -> None:
        self.verdict[0] = 0

    def reset(self) -> None:
        """Clear the flags. Only the host asks for this, so a batch queued behind a flagged one skips its searches."""
        for flag in Flag:
            self._flags[flag] = 0
        self._broken[0] = self.verdict[0] = self.verdict[1] = 0

    def check_atoms(self, masses: Sequence[Value], velocities: Sequence[Vector]) -> None:
        squares, fastest = [velocity.dot(velocity) for velocity in velocities], LONGEST_MOVE / self._time_step
        self._flags.raise_flag(Flag.NOT_FINITE, ~(sum(squares) < parameter(fastest**2)))  # NaN compares false
        hot = (mass * square > self._limits[0] for mass, square in zip(masses, squares))
        self._flags.raise_flag(Flag.STALE_LIST, reduce(or_, hot))

    def check_constraints(self, broken: Sequence[Value]) -> None:
        self._broken.raise_flag(0, reduce(or_, broken))

    def end_step(self, kinetic: Number | None, conditions: dict[Fault, Number]) -> None:
        """`kinetic` is None if the step does not measure it. `conditions` holds further checks of this step."""
        bits = sum(self._flags[flag] << flag for flag in Flag) | self._broken[0] << Fault.BROKEN_CONSTRAINT
        warming = [] if kinetic is None else [(Flag.STALE_LIST, kinetic > self._limits[1])]
        for bit, holds in *warming, *conditions.items():
            bits = bits | select(holds, 1 << bit, 0)
        first = select(self.verdict[1].equals(0), bits, self.verdict[1])
        self.verdict[0], self.verdict[1] = self.verdict[0] + select(first.equals(0), 1, 0), first
