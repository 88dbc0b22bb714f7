"""The two launches of all jigs: one sums over their atoms, and one adds the forces that follow from the sums."""

from dataclasses import replace
from typing import Any

import numpy as np

from mdlite.backends.interface import Executor
from mdlite.engine.constraints.selection import free_axes
from mdlite.engine.diagnostics.diagnosis import describe_atom
from mdlite.engine.diagnostics.jig_checks import motor_names
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.interface import Force, ForceContext, Stage
from mdlite.engine.forces.motors import LOAD, TRAVEL, WORK, Drive, LinearDrive, RotaryDrive
from mdlite.engine.forces.per_atom import PerAtom, no_shares
from mdlite.engine.forces.springs import Load
from mdlite.jigs import ConstantForce, Jig, Motor, RotaryMotor, Spring
from mdlite.plan import Launch, once, together
from mdlite.settings import Settings
from mdlite.system import System


class Jigs(Force):
    """Springs, constant forces and motors. Anchored atoms are simply frozen, and axles are a force of their own."""

    stage = Stage.FEEDBACK  # a motor at a set speed has to know the other forces
    allows_any_origin = True

    @staticmethod
    def acts_on(system: System, settings: Settings) -> bool:
        return bool(system.jigs)

    def __init__(self, context: ForceContext) -> None:
        system, settings, static = context.system, context.settings, context.static
        self._jigs: tuple[Any, ...] = system.jigs
        self._static, self._names = static, motor_names(system.jigs)
        self._loads: dict[int, Load] = {}  # by their places among the jigs
        self._drives: dict[int, Drive] = {}
        for place, jig in enumerate(system.jigs):
            if isinstance(jig, Spring | ConstantForce):
                self._loads[place] = Load(f"jig{place}", jig, context)
            elif isinstance(jig, Motor):
                _refuse_held_atoms(jig, system, settings)
                kind = RotaryDrive if isinstance(jig, RotaryMotor) else LinearDrive
                self._drives[place] = kind(f"jig{place}", jig, context)
        self._parts: dict[int, Load | Drive] = {**self._loads, **self._drives}
        self.energy_names = [part.energy_name for part in (self._parts if static else self._loads).values()]
        self._measure = together("measure_jigs", [each for part in self._parts.values() for each in part.measure()])
        self._measure_progress = [*self._measure, once("record_motors", self._record)] if self._drives else []

    def launches(self, sums: EnergySums | None) -> list[Launch]:
        maps = [each for load in self._loads.values() for each in load.apply(sums)]
        maps += [each for drive in self._drives.values() for each in drive.apply(sums, self._static)]
        ending = [once("end_jigs", lambda: self.end_step(False))] if self._static and maps else []
        return [*self._measure, *together("jigs", maps), *ending]

    def end_step(self, observed: bool) -> None:
        for drive in self._drives.values():
            drive.write_progress(drive.progress)
            drive.continues[0] = 1.0
        if observed:
            self._record()
        else:
            self._clear()

    def _record(self) -> None:
        for drive in self._drives.values():
            drive.write_progress(drive.record)
        self._clear()

    def _clear(self) -> None:
        for part in self._parts.values():
            part.clear()

    # For the host.

    def write_parameters(self, executor: Executor, system: System, settings: Settings) -> None:
        jigs: tuple[Any, ...] = system.jigs
        for place, part in self._parts.items():
            executor.write(part.settings, np.array(part.setting_values(jigs[place]), np.float32))

    def note_new_positions(self, executor: Executor) -> None:
        """A move that the host makes does not count as a motor's work."""
        for drive in self._drives.values():
            executor.write(drive.continues, np.zeros(1, np.float32))

    def failure(self, executor: Executor, step: int) -> str | None:
        for place, drive in self._drives.items():
            if drive.has_lost_grip(executor):
                return (
                    f"by step {step}, the atoms of {self._names[place]} have tipped off its axis or lost their shape. "
                    "A motor does not hold its part: give it a bearing or an Axle."
                )
        return None

    def observables(self, executor: Executor) -> tuple[dict[str, float], float]:
        columns, total = dict[str, float](), 0.0
        for place, name in self._names.items():
            readings = self._readings(executor, place)
            columns |= {f"{name} {field}": value for field, value in readings.items()}
            total += readings["work"] - self._jigs[place].work
        return columns, total

    def per_atom(self, executor: Executor, system: System) -> PerAtom:
        """Jigs act from outside, so their energy is no atom's."""
        return no_shares(len(system))

    def measure_progress(self) -> list[Launch]:
        return self._measure_progress

    def with_progress(self, executor: Executor, system: System) -> System:
        jigs: list[Any] = list(system.jigs)
        for place in self._drives:
            readings = self._readings(executor, place)
            jigs[place] = replace(jigs[place], **{field: readings[field] for field in jigs[place].progress})
        return replace(system, jigs=tuple(jigs))

    def describe(self, system: System) -> dict[str, str]:
        return {"Jigs": ", ".join(map(_described, system.jigs))}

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


def _described(jig: Jig) -> str:
    chosen = (f", {name} {getattr(jig, name)}" for name in jig.adjustable if getattr(jig, name) is not None)
    return f"{type(jig).__name__} ({len(jig.atoms):,} atoms{''.join(chosen)})"
