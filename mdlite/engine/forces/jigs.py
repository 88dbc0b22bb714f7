"""The two launches of all jigs: one sums over their atoms, and one adds the forces that follow from the sums."""

from dataclasses import replace
from typing import Any

import numpy as np

from mdlite.backends.interface import Executor
from mdlite.engine.constraints.selection import free_axes
from mdlite.engine.diagnostics.failures import Breakdown
from mdlite.engine.diagnostics.input_checks import describe_atom
from mdlite.engine.diagnostics.jig_checks import motor_names
from mdlite.engine.forces.energy_sums import Tally
from mdlite.engine.forces.motors import LOAD, TRAVEL, WORK, Drive, LinearDrive, RotaryDrive
from mdlite.engine.forces.springs import Pull
from mdlite.engine.state import State
from mdlite.jigs import ConstantForce, Jig, Motor, RotaryMotor, Spring
from mdlite.plan import Accumulator, Launch, once, together
from mdlite.settings import Settings
from mdlite.system import System


class JigPlan:
    """Anchors are no part of it: their atoms are frozen."""

    def __init__(self, system: System, settings: Settings, state: State, forces: Accumulator, static: bool) -> None:
        self._jigs: tuple[Any, ...] = system.jigs
        self._static, self._names = static, motor_names(system.jigs)
        self._pulls: dict[int, Pull] = {}  # by their places among the jigs
        self._drives: dict[int, Drive] = {}
        for place, jig in enumerate(system.jigs):
            if isinstance(jig, Spring | ConstantForce):
                self._pulls[place] = Pull(f"jig{place}", jig, system, state, forces)
            elif isinstance(jig, Motor):
                _refuse_held_atoms(jig, system, settings)
                kind = RotaryDrive if isinstance(jig, RotaryMotor) else LinearDrive
                self._drives[place] = kind(f"jig{place}", jig, system, state, forces, settings.time_step)
        self._parts: dict[int, Pull | Drive] = {**self._pulls, **self._drives}
        self.energy_names = [part.energy_name for part in (self._parts if static else self._pulls).values()]
        self._gauge = together("gauge_jigs", [part.gauge() for part in self._parts.values()])
        self._look = [*self._gauge, once("record_motors", self._record)] if self._drives else []

    def launches(self, tally: Tally | None) -> list[Launch]:
        """After all other forces, which a motor at a set speed has to know. In dynamics, `end_step` must follow."""
        maps = [each for pull in self._pulls.values() for each in pull.push(tally)]
        maps += [each for drive in self._drives.values() for each in drive.push(tally, self._static)]
        ending = [once("end_jigs", lambda: self.end_step(False))] if self._static and maps else []
        return [*self._gauge, *together("jigs", maps), *ending]

    def end_step(self, observed: bool) -> None:
        """For a single item."""
        for drive in self._drives.values():
            drive.book(drive.progress)
            drive.continues[0] = 1.0
        if observed:
            self._record()
        else:
            self._clear()

    def _record(self) -> None:
        for drive in self._drives.values():
            drive.book(drive.record)
        self._clear()

    def _clear(self) -> None:
        for part in self._parts.values():
            part.sums.clear()

    # For the host.

    def write_settings(self, executor: Executor, jigs: tuple[Any, ...]) -> None:
        for place, part in self._parts.items():
            executor.write(part.settings, np.array(part.setting_values(jigs[place]), np.float32))

    def note_jump(self, executor: Executor) -> None:
        """The host has moved the atoms, which is no motor's work."""
        for drive in self._drives.values():
            executor.write(drive.continues, np.zeros(1, np.float32))

    def lost_grip(self, executor: Executor, step: int) -> Breakdown | None:
        for place, drive in self._drives.items():
            if drive.has_lost_grip(executor):
                return Breakdown(
                    f"by step {step}, the atoms of {self._names[place]} have tipped off its axis or lost their shape. "
                    "A motor does not hold its part: give it a bearing, or springs at both ends."
                )
        return None

    def columns(self, executor: Executor) -> tuple[dict[str, float], float]:
        """The motors' columns at the last observed step, and their work since the simulation was made."""
        columns, total = dict[str, float](), 0.0
        for place, name in self._names.items():
            readings = self._readings(executor, place)
            columns |= {f"{name} {field}": value for field, value in readings.items()}
            total += readings["work"] - self._jigs[place].work
        return columns, total

    def look(self, executor: Executor) -> None:
        """Record the motors' progress up to the current positions."""
        if self._look:
            executor.run(self._look)

    def advanced(self, executor: Executor, jigs: tuple[Jig, ...]) -> tuple[Jig, ...]:
        """`jigs`, with the motors' progress as it was last recorded."""
        advanced: list[Any] = list(jigs)
        for place in self._drives:
            readings = self._readings(executor, place)
            advanced[place] = replace(advanced[place], **{field: readings[field] for field in jigs[place].progress})
        return tuple(advanced)

    def _readings(self, executor: Executor, place: int) -> dict[str, float]:
        motor, record = self._jigs[place], executor.read(self._drives[place].record).tolist()
        return {
            motor.travel_field: getattr(motor, motor.travel_field) + record[TRAVEL] + record[TRAVEL + 1],
            motor.load_field: record[LOAD],
            "work": motor.work + record[WORK] + record[WORK + 1],
        }


def _refuse_held_atoms(motor: Motor, system: System, settings: Settings) -> None:
    held = ~free_axes(system, settings).all(axis=1) & (system.masses > 0)
    for atom in motor.atoms[held[motor.atoms]]:
        raise motor.error(
            f"the atom with index {atom} ({describe_atom(system, atom)}) is anchored or frozen. "
            "Leave it out of the motor, or set it free."
        )
