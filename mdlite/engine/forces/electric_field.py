"""The force of an applied electric field. As in GROMACS, it has neither an energy nor a virial."""

import numpy as np

from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.interface import Force, ForceContext
from mdlite.formula import Value, Vector, parameter
from mdlite.physics.constants import ELECTRON_VOLT
from mdlite.physics.electric_field import field_strength
from mdlite.plan import Array, Launch, for_each
from mdlite.settings import Settings
from mdlite.system import System


class ElectricField(Force):
    allows_any_origin = True

    @staticmethod
    def acts_on(system: System, settings: Settings) -> bool:
        return any(amplitude for amplitude, *_ in settings.electric_field) and bool(system.charges.any())

    def __init__(self, context: ForceContext) -> None:
        self._settings = settings = context.settings
        charges = Array.of("field_charges", ELECTRON_VOLT * np.asarray(context.system.charges, float))

        def push(atom: Value) -> None:
            step = context.state.step()
            if context.static:
                step = parameter(settings.first_step % 2**32), parameter(settings.first_step >> 32)
            field = (
                field_strength(each, settings.start_time, settings.time_step, step) if each[0] else 0.0
                for each in settings.electric_field
            )
            context.forces.add(atom, Vector(*field) * charges[atom])

        self._launch = for_each("electric_field", len(context.system), push)

    def launches(self, sums: EnergySums | None) -> list[Launch]:
        return [self._launch]

    def describe(self, system: System) -> dict[str, str]:
        parts = (
            f"{amplitude:g} V/nm along {axis}, omega {omega:g}/ps"
            + (f", in a pulse of sigma {sigma:g} ps at {peak_time:g} ps" if sigma > 0 else "")
            for axis, (amplitude, omega, peak_time, sigma) in zip("xyz", self._settings.electric_field)
            if amplitude
        )
        return {"Field": "; ".join(parts)}
