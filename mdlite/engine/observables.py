"""The energies, temperatures and pressures of an observed step, by GROMACS's names and in its units."""

import itertools
import math

import numpy as np

from mdlite.backends.interface import VIRIAL_PAIRS, Executor
from mdlite.engine.forces.total import Forces
from mdlite.engine.integrators.energies import by_account
from mdlite.engine.integrators.thermostat import Thermostat
from mdlite.physics.constants import BAR, BOLTZMANN, KILOGRAMS_PER_CUBIC_METRE
from mdlite.physics.precise import Precise
from mdlite.physics.strain import shears_box, six_components
from mdlite.plan import Array
from mdlite.settings import Settings
from mdlite.system import System
from mdlite.units import SURFACE_TENSION

_LENGTHS = {"Box-X": (0, 0), "Box-Y": (1, 1), "Box-Z": (2, 2)}
_ELEMENTS = {"Box-XX": (0, 0), "Box-YY": (1, 1), "Box-ZZ": (2, 2), "Box-YX": (1, 0), "Box-ZX": (2, 0), "Box-ZY": (2, 1)}
_PRESSURES = {  # by their places in VIRIAL_PAIRS
    f"Pres-{'XYZ'[a]}{'XYZ'[b]}": VIRIAL_PAIRS.index((min(a, b), max(a, b)))
    for a, b in itertools.product(range(3), repeat=2)
}
_TENSOR, _GROUPS = 4, 4 + len(VIRIAL_PAIRS)  # where these begin in the record


class Observables:
    def __init__(self, system: System, settings: Settings, forces: Forces, thermostat: Thermostat) -> None:
        self._forces, self._thermostat, self._total_mass = forces, thermostat, float(system.masses.sum())
        self._box_columns = _ELEMENTS if shears_box(settings) else _LENGTHS
        self._pressure = None  # bar, that the barostat holds
        if settings.barostat != "no":
            diagonal = six_components(settings.pressure)[:3]
            self._pressure = diagonal[0] if settings.barostat_shape == "isotropic" else sum(diagonal) / 3
        self._kelvins_per_energy = [  # of each group
            (f"T-{name}", 2 / (freedom * BOLTZMANN) if freedom > 0 else 0.0) for name, freedom in thermostat.groups
        ]
        self.sums = forces.new_sums(with_energies=True).watch()
        # The kinetic energy, its thermal part, the energy added as a Precise, the tensor, each group's thermal energy.
        # If there are several groups, the heat of each follows as a Precise.
        count = len(thermostat.groups)
        self._heat_slots = {
            f"Heat-{thermostat.groups[bath][0]}": _GROUPS + count + 2 * bath for bath in thermostat.coupled if count > 1
        }
        self._record = Array("record", _GROUPS + (3 * count if count > 1 else 1)).watch()

    def record(self, added: list[Precise]) -> None:
        """For a single item, once the kinetic energy has been summed. `added` is as `AddedEnergy` has it."""
        thermostat, kinetic = self._thermostat, self._thermostat.kinetic
        total, *heats = (each.plus(ahead) for each, ahead in zip(added, by_account(thermostat.heats_ahead())))
        totals = kinetic.at_step(), thermostat.thermal_energy(), *total
        tensor = map(kinetic.component_at_step, range(len(VIRIAL_PAIRS)))
        for slot, value in enumerate([*totals, *tensor, *thermostat.thermal_energies(), *itertools.chain(*heats)]):
            self._record[slot] = value

    def read(self, executor: Executor, box: np.ndarray) -> dict[str, float]:
        """The columns of the last batch's observed step, which had this box. Programs count on their order."""
        record, forces = executor.read(self._record).tolist(), self._forces
        kinetic, thermal, *added = record[:_TENSOR]
        terms, virial = forces.results(self.sums, executor.read(self.sums), box)
        potential, volume = sum(terms.values()), math.prod(box.diagonal().tolist())
        for force in forces:
            columns, work = force.observables(executor)
            terms |= columns
            added.append(work)
        row = {
            "Potential": potential,
            "Kinetic En.": kinetic,
            "Total Energy": potential + kinetic,
            "Conserved En.": potential + kinetic - sum(added),
            "Temperature": 2 * thermal / (self._thermostat.thermal_freedom * BOLTZMANN),
            "Pressure": 2 * (kinetic - sum(virial.diagonal().tolist())) / (3 * volume) * BAR if volume else 0.0,
            "Volume": volume,
            "Density": self._total_mass / volume * KILOGRAMS_PER_CUBIC_METRE if volume else 0.0,
            **terms,
        }
        if volume:
            row |= self._of_the_box(box.tolist(), volume, potential + kinetic, record[_TENSOR:_GROUPS], virial.tolist())
        for (name, kelvins_per_energy), energy in zip(self._kelvins_per_energy, record[_GROUPS:]):
            row[name] = energy * kelvins_per_energy
        for name, slot in self._heat_slots.items():
            row[name] = record[slot] + record[slot + 1]
        return row | terms  # a user's term keeps its name, should it be one of the later columns'

    def _of_the_box(
        self, box: list[list[float]], volume: float, energy: float, kinetic: list[float], virial: list[list[float]]
    ) -> dict[str, float]:
        row = {name: box[a][b] for name, (a, b) in self._box_columns.items()}
        if self._pressure is not None:
            row["pV"] = self._pressure * volume / BAR
            row["Enthalpy"] = energy + row["pV"]
        pressures = [2 * BAR / volume * (own - virial[a][b]) for own, (a, b) in zip(kinetic, VIRIAL_PAIRS)]
        for name, component in _PRESSURES.items():
            row[name] = pressures[component]
        row[SURFACE_TENSION] = (pressures[2] - (pressures[0] + pressures[1]) / 2) * box[2][2]
        return row
