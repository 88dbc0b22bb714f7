"""Metadynamics on the device: the bias acts at every step, and gets a new hill at fixed intervals."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from mdlite.backends.interface import Executor
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.interface import Force, ForceContext
from mdlite.engine.forces.variables import Reading, Variables
from mdlite.errors import InputError
from mdlite.formula import Number, Value, gradient
from mdlite.physics.constants import BOLTZMANN
from mdlite.physics.metadynamics import Axis, axes_of, bias_at, tempered_height
from mdlite.physics.precise import Precise
from mdlite.plan import Array, Launch, Table, for_each, once, together
from mdlite.settings import Settings
from mdlite.system import System

ENERGY = "Metadynamics"


class MetadynamicsBias(Force):
    allows_any_origin = True
    energy_names = (ENERGY,)

    @staticmethod
    def acts_on(system: System, settings: Settings) -> bool:
        return system.metadynamics is not None

    def __init__(self, context: ForceContext) -> None:
        assert context.system.metadynamics
        self._given = given = context.system.metadynamics
        self._axes, count, state = axes_of(given), len(given.variables), context.state
        self.update_interval = 0 if context.static else given.interval
        self._variables = Variables("metadynamics", given.variables, [0.0] * count, context)
        self._coefficients = state.declare("metadynamics_bias", given.coefficients.size)
        self._coefficients.initial = given.coefficients.astype(np.float32).ravel()
        self._work = state.declare("metadynamics_work", 2)  # kJ/mol, as a Precise: what the hills added where they fell
        self._parameters = Array("metadynamics_parameters", 2)  # the first hill's height, and kT
        self._now = Array("metadynamics_now", count + 1)  # the variables, then the bias
        # The variables at the last observed step, then the work.
        self._record = Array("metadynamics_record", count + 2).watch()

    def launches(self, sums: EnergySums | None) -> list[Launch]:
        return self._variables.launches(sums, partial(self._respond, sums))

    def _respond(self, sums: EnergySums | None, readings: list[Reading]) -> list[Number]:
        values = [reading.value for reading in readings]
        bias, slopes = gradient(lambda *point: bias_at(self._axes, self._coefficients.__getitem__, point), *values)
        for slot, number in enumerate([*map(Axis.within, self._axes, values), bias]):
            self._now[slot] = number
        if sums and sums.with_energies:
            sums.add_energy(ENERGY, bias)
            for slot, number in enumerate([*values, self._work[0], self._work[1]]):
                self._record[slot] = number
        return [-slope for slope in slopes]

    def update(self) -> list[Launch]:
        grid = np.meshgrid(*(axis.start + axis.spacing * np.arange(axis.size) for axis in self._axes), indexing="ij")
        points = Table("metadynamics_points", np.stack([each.ravel() for each in grid], axis=1))

        def height() -> Number:
            bias = self._now[len(self._axes)]
            return tempered_height(self._parameters[0], bias, self._parameters[1], self._given.bias_factor)

        def add_hill(index: Value) -> None:
            factors = (axis.hill(point, self._now[n]) for n, (axis, point) in enumerate(zip(self._axes, points.line())))
            self._coefficients[index] = self._coefficients[index] + math.prod(factors, start=height())

        def add_work() -> None:
            self._work[0], self._work[1] = Precise(self._work[0], self._work[1]).plus(height())

        return together("add_hill", [for_each("add_hill", grid[0].size, add_hill), once("add_work", add_work)])

    # For the host.

    def write_parameters(self, executor: Executor, system: System, settings: Settings) -> None:
        if self.update_interval:
            _check_temperature(settings)
            thermal_energy = BOLTZMANN * settings.baths[0].temperature
            executor.write(self._parameters, np.array([self._given.height, thermal_energy], np.float32))

    def note_new_positions(self, executor: Executor) -> None:
        self._variables.centers.forget(executor)

    def observables(self, executor: Executor) -> tuple[dict[str, float], float]:
        return {}, sum(executor.read(self._record)[-2:].tolist())

    def series(self, executor: Executor, box: np.ndarray) -> dict[str, np.ndarray]:
        return {"metadynamics": executor.read(self._record)[:-2].astype(np.float64)}

    def with_progress(self, executor: Executor, system: System) -> System:
        coefficients = executor.read(self._coefficients).reshape(self._given.coefficients.shape).copy()
        return replace(system, metadynamics=replace(self._given, coefficients=coefficients))

    def describe(self, system: System) -> dict[str, str]:
        given = self._given
        names = " and ".join(f"{each.name} (width {width:g})" for each, width in zip(given.variables, given.widths))
        hills = f"a hill of {given.height:g} kJ/mol every {given.interval} steps, bias factor {given.bias_factor:g}"
        return {"Metadynamics": f"on {names}; {hills}"}


def _check_temperature(settings: Settings) -> None:
    temperatures = {bath.temperature for bath in settings.baths}
    if len(temperatures) > 1 or 0 in temperatures or any(bath.annealing for bath in settings.baths):
        raise InputError("metadynamics needs one temperature above 0 K. Give it to every bath, without annealing.")
