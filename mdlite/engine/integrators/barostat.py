"""Pressure coupling: the item that ends a step scales the box, and one more launch lets the atoms follow."""

from mdlite.engine.constraints.selection import Constraints
from mdlite.engine.diagnostics.step_checks import Fault
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.total import Forces
from mdlite.engine.integrators.thermostat import MOST_BATHS, Thermostat, default_interval
from mdlite.engine.pair_list.policy import SHRINKAGE
from mdlite.engine.state import State, load_box
from mdlite.formula import Number, Value, Vector, parameter, polynomial, select
from mdlite.physics import barostats
from mdlite.physics.box import Box
from mdlite.physics.constants import BAR
from mdlite.physics.precise import Precise
from mdlite.plan import Rows, Table, for_each, together
from mdlite.settings import Settings

LARGEST_GROWTH = 0.1  # of a box length's logarithm at one coupling; more has blown up
_RANDOM_USER = -1 - MOST_BATHS


def coupling_interval(settings: Settings, constrained: bool) -> int:
    """GROMACS's nstpcouple."""
    couplings = 200 if settings.barostat == "parrinello-rahman" else 25
    usual = default_interval(settings.barostat_time_constant, settings.time_step, couplings)
    interval = settings.barostat_interval or usual
    # Restoring scaled constraints lowers the next step's pressure, and raises that of the step after by as much.
    # A barostat that saw only the rise would be driven on by its own motion.
    return 1 if interval == 2 and constrained else interval


class Barostat:
    """Scales each axis on its own, so a triclinic box stays as little skewed as it was."""

    def __init__(
        self, settings: Settings, state: State, forces: Forces, thermostat: Thermostat, constraints: Constraints
    ) -> None:
        if settings.barostat == "c-rescale" and not thermostat.coupled:
            raise settings.error(
                "barostat", "C-rescale needs a temperature. Add a thermostat, or use another barostat."
            )
        self._settings, self._state, self._forces, self._thermostat = settings, state, forces, thermostat
        self.interval = coupling_interval(settings, constrained=len(constraints.waters) + len(constraints.bonds) > 0)
        self._modes = (
            [(0, 1, 2)] if settings.barostat_shape == "isotropic" else [(0, 1), (2,)]
        )  # axes that scale as one
        self._scales_velocities = settings.barostat != "berendsen"
        self._free = Table("free_axes", constraints.free * 1.0) if constraints.holds_atoms else None
        self._remainders = state.declare("box_remainders", 9, travels=True)  # what rounding took off the box
        # Parrinello-Rahman's velocity.
        self._last_growth = state.declare("box_growth", len(self._modes), travels=True, thermal=True)
        self._change = Rows("box_change", 4)  # of the three rounded box vectors; then each axis's scale factor less 1
        # The next step restores the constraints, as in GROMACS.
        self.scale_atoms = together(
            "follow_box", [for_each("scale_atoms", state.atoms, self._scale_atom), *forces.follow_box]
        )

    def scale_box(self, sums: EnergySums) -> tuple[Number, dict[Fault, Number]]:
        """For the item that ends a step. Returns the work done on the atoms, and whether each fault has occurred."""
        growths, work = zip(*(self._couple(mode, sums) for mode in range(len(self._modes))))
        stable = (abs(growths[0]) < LARGEST_GROWTH) & (abs(growths[-1]) < LARGEST_GROWTH)
        lateral, vertical = (
            select(stable, growth * polynomial(growth, [1.0, 1 / 2, 1 / 6, 1 / 24]), 0.0)  # exp(growth) - 1
            for growth in (growths[0], growths[-1])
        )
        box = self._stretch(Vector(lateral, lateral, vertical))
        shrunk = _has_shrunk(box, self._state.searched.box) | _has_shrunk(box, self._state.pruned.box)
        return sum(work), {
            **({Fault.SHRUNK_BOX: shrunk} if self._forces.pair_list.exists else {}),
            Fault.UNSTABLE_BOX: ~stable,
            Fault.SMALL_BOX: box.shortest_image_squared() < parameter((2.0 * self._settings.coulomb_cutoff) ** 2),
        }

    def _couple(self, mode: int, sums: EnergySums) -> tuple[Number, Number]:
        """The growth of the logarithm of these axes' lengths, and the work that it does."""
        settings, axes, volume = self._settings, self._modes[mode], self._state.box().volume()
        kinetic, vertical = self._thermostat.kinetic.at_step(), self._thermostat.kinetic.along_z_at_step()
        kinetic = {(0, 1, 2): kinetic, (0, 1): kinetic - vertical, (2,): vertical}[axes]
        # Energies, in kJ/mol, that are the volume times the sum of these axes' pressures.
        of_volume = parameter(float(len(axes) * self._forces.pressure_times_volume_squared)) / volume
        virial = sum(sums[axis] for axis in axes) + of_volume
        internal, external = virial + 2 * kinetic, volume * parameter(len(axes) * settings.pressure[mode] / BAR)

        excess, compressibility = (internal - external) / volume * (BAR / len(axes)), settings.compressibility[mode]
        share = self.interval * settings.time_step / settings.barostat_time_constant
        if settings.barostat == "berendsen":
            growth = barostats.berendsen(excess, compressibility, share)
            return growth, -growth * virial
        if settings.barostat == "c-rescale":
            temperature, normal = (
                self._thermostat.ensemble_temperature(),
                self._state.random(_RANDOM_USER - mode).normal(),
            )
            growth = barostats.c_rescale(excess, compressibility, share, temperature, volume, len(axes), normal)
            return growth, -growth * internal
        last = self._last_growth[mode]
        self._last_growth[mode] = growth = barostats.parrinello_rahman(excess, compressibility, share, last)
        # Minus the changes of the reference pressure's energy and of the box's kinetic energy.
        return growth, -growth * external - (last + growth) / 2 * (internal - external)

    def _stretch(self, strain: Vector) -> Box:
        rows, stretched = self._state.current.box, []
        for row, vector in enumerate(self._state.box()):
            slots = range(3 * row, 3 * row + 3)
            new = Precise(vector, Vector(*(self._remainders[slot] for slot in slots))).plus(vector.times(strain))
            rows.store(row, new.rounded)
            for slot, remainder in zip(slots, new.remainder):
                self._remainders[slot] = remainder
            self._change.store(row, new.rounded - vector)
            stretched.append(new.rounded)
        self._change.store(3, strain)
        return Box.from_rows(*stretched)

    def _scale_atom(self, atom: Value) -> None:
        state, strain = self._state, self._change[3]
        position = state.position(atom)
        move = position.rounded.times(strain)
        if self._free:  # what must stay put is the position before wrapping
            carried = sum((self._change[row] * count for row, count in enumerate(state.images[atom])), Vector())
            move = Vector(
                *(select(free > 0, own, -other) for free, own, other in zip(self._free.line(), move, carried))
            )
        state.set_position(atom, position.plus(move))
        if self._scales_velocities:
            velocity = state.velocities[atom]
            state.set_velocity(atom, velocity - velocity.times(Vector(*(each / (1 + each) for each in strain))))


def _has_shrunk(box: Box, earlier: Rows) -> Number:
    then = load_box(earlier)
    return (box.a.x < then.a.x * (1 - SHRINKAGE)) | (box.c.z < then.c.z * (1 - SHRINKAGE))
